//! Uncompressed AVI. GStreamer 1.22 turns its bitmaps upside down, or cannot read them, if they have a
//! palette, 16 bits or rows without padding.

mod bitmap;
mod reader;

pub(crate) use reader::Reader;
