//! JPEG-LS (ITU-T T.87). It is decoded in all its forms, and encoded without loss.
//!
//! Single letters are the standard's own: a sample's neighbours are `a` to the left, `b` above,
//! `c` above left and `d` above right.

mod decode;
mod encode;
mod model;

pub(super) use decode::decode;
pub(super) use encode::encode;

const PRESETS: u8 = 0xF8;
const MALFORMED: &str = "the JPEG-LS data is malformed";
