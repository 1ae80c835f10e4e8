//! JPEG 2000, lossless and lossy.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, ensure};
use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

use super::checks::{ends_in_zeros, fit};
use crate::formats::dicom::layout::Layout;

/// The start of a codestream, and of its size segment.
pub(super) const START: &[u8] = b"\xFF\x4F\xFF\x51";
/// The start of a JP2 file. DICOM forbids that wrapping, yet it is met.
pub(super) const BOXED: &[u8] = b"\0\0\0\x0CjP  ";
const CODING_STYLE: &[u8] = b"\xFF\x52";
const TILE_PART: &[u8] = b"\xFF\x90";
const END: &[u8] = b"\xFF\xD9";

const CUT_SHORT: &str = "the JPEG 2000 data is cut short";
/// A codestream numbers its tiles in 16 bits.
const MAX_TILES: usize = 65_535;

/// Also returns the picture's own layout, and whether its wavelet is the one that loses detail.
pub(super) fn decode(bytes: &[u8], layout: &Layout) -> Result<(Vec<u16>, Layout, bool)> {
    let start = bytes.windows(START.len()).position(|window| window == START);
    let stream = &bytes[start.context("the data is not JPEG 2000")?..];
    let (layout, tiles, is_signed) = check_header(stream, layout)?;
    // The decoder would make a blurred picture of part of the data, and say nothing.
    let stream = match stream.windows(END.len()).rev().any(|window| window == END) {
        true => Cow::from(stream),
        false => [whole_tiles(stream, tiles).context(CUT_SHORT)?, END].concat().into(),
    };
    let is_irreversible = |segment: &[u8]| segment.starts_with(CODING_STYLE) && segment.get(13) == Some(&0);
    let is_lossy = segments(&stream).any(is_irreversible);

    let explain = |error| anyhow!("the JPEG 2000 data is malformed: {error}");
    let settings = DecodeSettings { strict: true, ..DecodeSettings::default() };
    let image = Image::new(&stream, &settings).map_err(explain)?;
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
    Ok((values, layout, is_lossy))
}

/// Those of the main header, and then each tile-part as one, as far as they are whole.
fn segments(stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = &stream[2..];
    std::iter::from_fn(move || {
        let len = match *rest {
            [_, _, _, _, _, _, a, b, c, d, ..] if rest.starts_with(TILE_PART) => {
                u32::from_be_bytes([a, b, c, d]) as usize
            }
            [0xFF, _, high, low, ..] => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => return None,
        };
        rest.split_off(..len).filter(|_| len >= 4)
    })
}

/// A codestream that has no end marker, less its padding, if it lacks nothing else.
fn whole_tiles(stream: &[u8], tiles: usize) -> Option<&[u8]> {
    let len = 2 + segments(stream).map(<[u8]>::len).sum::<usize>();
    let parts = || segments(stream).filter(|segment| segment.starts_with(TILE_PART));
    // Each part says which it is of how many, unless the encoder did not know.
    let is_last = |part: &&[u8]| matches!(part.get(10..12), Some(&[index, count]) if index.checked_add(1) == Some(count));
    let is_whole = parts().filter(is_last).count() == tiles && stream.len() - len <= 1;
    (is_whole && !ends_in_zeros(stream)).then(|| &stream[..len])
}

/// Checks the size segment against the tags. Returns the picture's own layout, its number of
/// tiles, and whether the samples are signed.
fn check_header(stream: &[u8], layout: &Layout) -> Result<(Layout, usize, bool)> {
    let (header, components) = stream.split_first_chunk::<42>().context(CUT_SHORT)?;
    let [right, bottom, left, top, tile_width, tile_height, tile_left, tile_top] =
        std::array::from_fn(|index| u32::from_be_bytes(header[8..].as_chunks().0[index]) as usize);
    let tiles = |end: usize, start, size: usize| end.saturating_sub(start).div_ceil(size.max(1));
    let tiles = tiles(right, tile_left, tile_width).saturating_mul(tiles(bottom, tile_top, tile_height));
    let count = u16::from_be_bytes([header[40], header[41]]).into();
    let components = components.as_chunks::<3>().0.get(..usize::max(count, 1)).context(CUT_SHORT)?;
    let bits = components.iter().map(|[depth, ..]| u32::from(depth & 0x7F) + 1).fold(0, u32::max);
    let layout = fit([right.saturating_sub(left), bottom.saturating_sub(top)], count, bits, layout)?;
    ensure!(tiles <= MAX_TILES, "the JPEG 2000 data claims {tiles} tiles");
    Ok((layout, tiles, components[0][0] & 0x80 != 0))
}
