//! Reading and writing clips, stills, DICOM, volumes and OpenIGTLink.
//!
//! [`Reader`] opens any [`Input`], and [`Writer`] writes the format that a [`Destination`] names.
//! A module uses only those that are listed below it.
//!
//! | module | job |
//! | --- | --- |
//! | `input`, `output` | The reader and the writer, which choose among the formats. |
//! | `formats` | Stills, Y4M, uncompressed AVI, DICOM, and sweeps and volumes. |
//! | [`igtl`] | The OpenIGTLink protocol. |
//! | `gstreamer` | Decoding and encoding of compressed video, with the workarounds that it needs. |
//! | `structure` | The byte structure of containers, and the damage that shows in it. |
//! | `source`, `options` | What every format's reader provides, and what readers and writers are told. |
//! | `frame`, `samples` | Frames and their conversions, and samples that no frame holds as they are. |
//! | `error`, `file`, [`pipe`], `gaps` | Errors, access to files and pipes, and the description of lost frames. |

mod error;
mod file;
mod formats;
mod frame;
mod gaps;
mod gstreamer;
pub mod igtl;
mod input;
mod options;
mod output;
pub mod pipe;
mod samples;
mod source;
mod structure;

pub use error::NoPicture;
pub use formats::content::{Content, shows_pictures};
#[cfg(fuzzing)]
pub use formats::dicom::fuzz as fuzz_dicom;
pub use formats::origin::Origin;
pub use formats::{stack, still};
pub use frame::geometry::{Orientation, side_by_side};
pub use frame::rate::as_f64;
pub use frame::{ClipFrame, MappedFrame, begin_info, convert, from_packed, map, rate, write_packed};
pub use gstreamer::{container, encoding, pipeline};
pub use input::{Input, Reader};
pub use options::{Compression, Crf, ReadOptions, WriteOptions};
pub use output::{Destination, Preallocation, VolumeFile, Writer};
pub use samples::Units;
pub use source::{ClipMetadata, Span};
