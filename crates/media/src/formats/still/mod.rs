//! PNG, JPEG, TIFF, BMP, GIF and WebP: one file, which may hold a clip, or numbered ones.

mod animation;
mod aspect;
mod decode;
mod picture;
mod reader;
mod tiff;
mod write;

pub(crate) use decode::recognises;
pub use decode::{holds_several, stored_picture};
pub(crate) use reader::Reader;
pub(crate) use write::Writer;
pub use write::{to_image, write_jpeg};
