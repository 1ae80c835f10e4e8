//! JPEG 2000, lossless and lossy.

use anyhow::{Context, Result, anyhow, ensure};
use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

use crate::media::dicom::layout::Layout;

/// The start of a codestream, and of its size segment.
pub(super) const START: &[u8] = b"\xFF\x4F\xFF\x51";
/// The start of a JP2 file. DICOM forbids that wrapping, yet it is met.
pub(super) const BOXED: &[u8] = b"\0\0\0\x0CjP  ";
const END: &[u8] = b"\xFF\xD9";

const CUT_SHORT: &str = "the JPEG 2000 data is cut short";
/// A codestream numbers its tiles in 16 bits.
const MOST_TILES: usize = 65_535;

pub(super) fn decode(bytes: &[u8], layout: &Layout) -> Result<Vec<u16>> {
    let start = bytes.windows(START.len()).position(|window| window == START);
    let stream = &bytes[start.context("the data is not JPEG 2000")?..];
    let is_signed = check_header(stream, layout)?;
    // The decoder would make a blurred picture of part of the data, and say nothing.
    ensure!(stream.windows(END.len()).rev().any(|window| window == END), CUT_SHORT);

    let explain = |error| anyhow!("the JPEG 2000 data is malformed: {error}");
    let settings = DecodeSettings { strict: true, ..DecodeSettings::default() };
    let image = Image::new(stream, &settings).map_err(explain)?;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(explain)?;
    let mut values = vec![0; layout.pixels() * layout.samples];
    for (index, component) in decoded.components().iter().enumerate().take(layout.samples) {
        ensure!(component.samples().len() == layout.pixels(), "a JPEG 2000 component has the wrong size");
        // The decoder takes all data for unsigned, and so adds half the range.
        let coded_bits = u32::from(component.bit_depth());
        let offset = i32::from(is_signed) << (coded_bits - 1);
        // Lossy data overshoots, and must not wrap round in the bits that are stored.
        let bits = if is_signed == layout.signed { coded_bits.min(layout.bits) } else { coded_bits };
        let least = -(i32::from(is_signed) << (bits - 1));
        for (value, sample) in values[index..].iter_mut().step_by(layout.samples).zip(component.samples()) {
            let sample = (sample.round_ties_even() as i32).saturating_sub(offset);
            *value = sample.clamp(least, least + (1 << bits) - 1) as u16;
        }
    }
    Ok(values)
}

/// Checks the size segment against the tags. Returns whether the samples are signed.
fn check_header(stream: &[u8], layout: &Layout) -> Result<bool> {
    let (header, components) = stream.split_first_chunk::<42>().context(CUT_SHORT)?;
    let [right, bottom, left, top, tile_width, tile_height, tile_left, tile_top] =
        std::array::from_fn(|index| u32::from_be_bytes(header[8..].as_chunks().0[index]) as usize);
    super::check_sides(right.saturating_sub(left), bottom.saturating_sub(top), layout)?;
    let tiles = |end: usize, start, size: usize| end.saturating_sub(start).div_ceil(size.max(1));
    let tiles = tiles(right, tile_left, tile_width).saturating_mul(tiles(bottom, tile_top, tile_height));
    ensure!(tiles <= MOST_TILES, "the JPEG 2000 data claims {tiles} tiles");
    let count = u16::from_be_bytes([header[40], header[41]]).into();
    let components = components.as_chunks::<3>().0.get(..usize::max(count, 1)).context(CUT_SHORT)?;
    for &[depth, ..] in components {
        super::check_samples(count, u32::from(depth & 0x7F) + 1, layout)?;
    }
    Ok(components[0][0] & 0x80 != 0)
}
