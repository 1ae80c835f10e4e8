//! The bridge to GStreamer, which decodes and encodes compressed video.

mod audio;
pub mod container;
pub(crate) mod decode;
pub(crate) mod encode;
mod frame_loss;
pub mod pipeline;
mod workarounds;
