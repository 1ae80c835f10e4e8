//! DICOM stills and cines. Frames are streamed both ways, so memory does not grow with a cine.

mod calibration;
mod codec;
mod crop;
mod data_set;
mod derived;
mod file;
mod frames;
#[cfg(test)]
mod fuzz;
mod layout;
mod palette;
mod reader;
mod slice;
mod stream;
mod tone;
mod walker;
mod writer;

pub(crate) use file::recognises;
pub(super) use reader::Reader;
pub(super) use slice::Slice;
pub(super) use writer::Writer;

/// What a derived image keeps of its source.
pub(crate) struct Origin {
    /// Every element but the pixel data.
    data: data_set::DataSet,
    layout: layout::Layout,
    /// Whether the transfer syntax is one that always loses detail.
    lossy: bool,
    /// What could not be read into `data`, as warnings for whoever writes it out.
    losses: Vec<String>,
}
