//! Planes, pixel formats and range; bitmaps, and painting them. Knows no device and no file.

mod bitmap;
mod colour;
mod components;
mod format;
mod levels;
mod link;
mod luma;
mod morphology;
mod paint;
mod picture;
mod plane;
mod size;
#[cfg(feature = "gstreamer")]
mod video;

pub use bitmap::Bitmap;
pub(crate) use bitmap::{dilated, packed};
pub use colour::{NEUTRAL, Subsampling};
pub use components::Components;
pub(crate) use format::Scale;
pub use format::{Format, Layout, Range, Sample};
pub(crate) use link::link;
pub(crate) use luma::{Codec, round, with_codec};
pub(crate) use paint::Paint;
pub use picture::{Frame, Picture, PictureRef, SharedFrame};
pub use plane::{Plane, PlaneMut, PlaneRef, Rect};
pub use size::{MAX_SIDE, Size, check_size};
#[cfg(feature = "gstreamer")]
pub use video::{describe, native_formats, video_info};
