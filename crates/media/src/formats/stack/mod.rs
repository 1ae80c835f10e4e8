//! Files that hold a stack of slices under one header: tracked sweeps and volumes.

mod clip;
#[cfg(fuzzing)]
pub mod fuzz;
mod geometry;
mod header;
mod interleaved;
mod kind;
mod live_sequence;
mod meta;
mod nifti;
mod nifti_header;
mod nrrd;
mod origin;
mod series;
mod slice_writer;
mod slices;
mod sweep;

pub(crate) use clip::{Reader, Writer};
pub use geometry::Geometry;
pub use header::Header;
pub(crate) use kind::{Kind, data_file};
pub use live_sequence::{FrameShape, LiveSequence, SequenceFormat};
pub(crate) use origin::{Origin, SliceRestorer};
pub(crate) use slice_writer::SliceWriter;
pub(crate) use slices::recognises;
pub use slices::{SliceReader, sources};

pub use crate::samples::Scalar;
