//! DICOM stills and cines. Frames are streamed both ways, so memory does not grow with a cine.

mod calibration;
mod codec;
mod crop;
mod data_set;
mod derived;
mod file;
mod fragments;
mod frames;
#[cfg(fuzzing)]
pub(crate) mod fuzz;
mod layout;
#[cfg(test)]
mod mutations;
mod originals;
mod palette;
mod pictures;
mod reader;
mod slice;
mod stream;
mod tone;
mod walker;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) use codec::contained;
pub(crate) use file::recognises;
pub(super) use reader::Reader;
pub(super) use slice::Slice;
pub(super) use writer::Writer;

/// What a derived image keeps of its source.
pub struct Origin {
    /// Every element but the pixel data.
    data: data_set::DataSet,
    layout: layout::Layout,
    /// Whether the transfer syntax, or any frame that has been read, is one that loses detail.
    lossy: Arc<AtomicBool>,
    surveyed: Option<originals::Surveyed>,
    /// What could not be read into `data`, as warnings for whoever writes it out.
    losses: Vec<String>,
}
