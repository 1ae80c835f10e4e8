//! Workarounds for places where GStreamer would lose or garble part of a valid file, and say nothing.
//!
//! Each fault was seen on the version given. None is known to be fixed in a later one, so all the
//! workarounds apply on every version. They act on our own pipelines, and never on the registry.
//!
//! | module | element | fault | seen on |
//! | --- | --- | --- | --- |
//! | [`duration`] | `qtdemux` | Cuts a clip that has an edit list short, and skips short tracks. | 1.22.0 |
//! | [`range`] | `qtdemux`, `matroskademux`, `jpegdec` | Report the wrong colour range. | 1.22.0 |
//! | `bitstream` | VP9's and AV1's decoding | Drops a range that comes without a matrix. | 1.22.0 |
//! | [`jpeg`] | `jpegdec` | Reduces all chroma to 4:2:0. | 1.22.0 |
//! | [`raw_video`] | demuxers | Lose a palette, and misstate pixel aspect and row padding. | 1.22.0 |
//! | [`muxing`] | `mp4mux`, `matroskamux` | Garble audio headers and tags. | 1.22.0 |
//! | [`ffv1`] | `avimux`, `qtmux`, `qtdemux` | Refuse FFV1, or lose its header and pixel aspect. | 1.22.0 |
//! | [`rotation`] | `mp4mux` | Cannot record a rotation. | 1.22.0 |
//!
//! Where an element of 1.22.0 cannot be worked round, this crate does its job: see `formats::y4m`,
//! `formats::avi`, and the conversion from YUV to RGB in `frame::convert`.

mod bitstream;
pub(super) mod duration;
pub(super) mod ffv1;
pub(super) mod jpeg;
pub(super) mod muxing;
pub(super) mod range;
pub(super) mod raw_video;
pub(super) mod rotation;
