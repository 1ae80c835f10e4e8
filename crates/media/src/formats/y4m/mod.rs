//! YUV4MPEG2, in files and pipes. GStreamer 1.22's own elements know neither grey nor deep frames nor the
//! colour range, and take a cut-off frame for the end.

mod header;
mod reader;
mod writer;

pub(crate) use header::{MAGIC, formats};
pub(crate) use reader::Reader;
pub(crate) use writer::Writer;
