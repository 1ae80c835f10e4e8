//! DICOM stills and cines. Frames are streamed both ways, so memory does not grow with a cine.

mod calibration;
mod codec;
mod crop;
mod data_set;
mod derived;
mod display;
mod file;
mod fragments;
mod frame_decoder;
mod frame_lists;
mod frames;
#[cfg(fuzzing)]
pub mod fuzz;
mod layout;
#[cfg(test)]
mod mutations;
mod origin;
mod originals;
mod palette;
mod parser;
mod pixel_data;
mod reader;
mod slice;
mod stream;
mod syntax;
mod units;
mod writer;

pub(crate) use file::{is_dicom, recognises};
pub(crate) use origin::Origin;
pub(crate) use reader::Reader;
pub(crate) use slice::Slice;
pub(crate) use writer::Writer;
