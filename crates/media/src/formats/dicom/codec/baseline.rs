//! Lossy JPEG of 8 bits.

use anyhow::{Context, Result, anyhow, ensure};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::markers::{CUT_SHORT, Picture};
use crate::formats::dicom::layout::Layout;

pub(super) fn decode(picture: &Picture<'_>, layout: &Layout) -> Result<Vec<u16>> {
    ensure!(picture.bits == 8, "lossy JPEG of {} bits is not supported, only of 8", picture.bits);
    let values = components(picture.bare(&[]))?;
    ensure!(values.len() == layout.pixels() * layout.samples, "the JPEG data is of an unknown colour space");
    // The decoder makes up what a scan lacks. If it lacks nothing, what follows makes no difference.
    let ignores = |filler| components(picture.bare(&[filler; 64])).is_ok_and(|again| again == values);
    ensure!(picture.has_end || ignores(0x55) && ignores(0xA6), CUT_SHORT);
    Ok(values.into_iter().map(u16::from).collect())
}

fn components(jpeg: Vec<u8>) -> Result<Vec<u8>> {
    let explain = |error| anyhow!("the JPEG data is malformed: {}", format!("{error}").trim());
    // Strictness catches damaged scans. It would also refuse sloppy notes, so those are left out.
    let options = DecoderOptions::default().set_strict_mode(true);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
    decoder.decode_headers().map_err(explain)?;
    // The components are wanted as they are. The decoder's guess at their meaning ignores the tags.
    let stored = decoder.input_colorspace().context("the JPEG data has no header")?;
    decoder.set_options(options.jpeg_set_out_colorspace(stored));
    decoder.decode().map_err(explain)
}
