//! PNG, JPEG, TIFF, BMP, GIF and WebP: one file, which may hold a clip, or numbered ones.

mod animation;
mod aspect;
mod decode;
mod indexed;
mod picture;
mod png_file;
mod reader;
mod tiff;
mod unchanged;
mod write;

pub(crate) use decode::recognises;
pub use decode::{holds_several, stored_picture};
pub(crate) use reader::Reader;
pub(crate) use unchanged::Files;
pub(crate) use write::Writer;
pub use write::{to_image, write_jpeg, write_png};
