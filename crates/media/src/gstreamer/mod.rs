//! The bridge to GStreamer, which decodes and encodes compressed video.

mod audio;
mod audio_cut;
mod bits;
pub mod container;
pub(crate) mod decode;
pub(crate) mod encode;
pub mod encoding;
mod frame_loss;
mod lossless;
pub mod pipeline;
mod vp9;
mod workarounds;
