//! The frame types, and what is done to frames whatever file they come from.

mod clip_frame;
pub mod convert;
pub(crate) mod geometry;
mod mapped;
mod pool;
pub mod rate;

pub use clip_frame::ClipFrame;
pub(crate) use mapped::PlaneShape;
pub use mapped::{MappedFrame, begin_info, from_packed, map, write_packed};
pub(crate) use pool::FramePool;
