//! Uncompressed and run-length coded frames.

use anyhow::{Context, Result, ensure};

use super::Raster;
use crate::formats::dicom::layout::{Layout, Order};

/// The number of segments, and the offsets of up to 15.
const RLE_HEADER: usize = 64;

/// `bytes` are one whole frame, little endian.
pub(super) fn native(bytes: &[u8], layout: &Layout) -> Vec<u16> {
    let values: Vec<u16> = match layout.sample_bytes {
        1 => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
    };
    let pixels = layout.pixels();
    match layout.order {
        Order::Interleaved => values,
        Order::Planes => {
            (0..pixels).flat_map(|at| [0, 1, 2].map(|plane| values[plane * pixels + at])).collect()
        }
        Order::Pairs => {
            values.as_chunks().0.iter().flat_map(|&[y0, y1, b, r]| [y0, b, r, y1, b, r]).collect()
        }
    }
}

/// Each segment holds one byte of one sample of every pixel, the high byte first (PS3.5 annex G).
pub(super) fn rle(bytes: &[u8], layout: &Layout) -> Result<Vec<u16>> {
    let header = bytes.first_chunk::<RLE_HEADER>().context("the RLE header is cut short")?;
    let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]) as usize;
    let (count, due) = (word(0), layout.samples * layout.sample_bytes);
    ensure!(count == due, "there are {count} RLE segments, and the tags call for {due}");
    let (mut values, mut plane) = (Vec::new(), Vec::new());
    for index in 0..count {
        let (start, end) = (word(1 + index), if index + 1 < count { word(2 + index) } else { bytes.len() });
        let segment = bytes.get(start..end).filter(|_| start >= RLE_HEADER);
        unpack(segment.context("an RLE segment lies outside its frame")?, layout.pixels(), &mut plane)?;
        values.resize(layout.pixels() * layout.samples, 0);
        let samples = values[index / layout.sample_bytes..].iter_mut().step_by(layout.samples);
        samples.zip(&plane).for_each(|(value, &byte)| *value = *value << 8 | u16::from(byte));
    }
    Ok(values)
}

/// PackBits, to `len` bytes.
fn unpack(mut segment: &[u8], len: usize, plane: &mut Vec<u8>) -> Result<()> {
    plane.clear();
    // A lone byte at the end is padding.
    while let [code, ref rest @ ..] = *segment
        && !rest.is_empty()
    {
        let taken = match code {
            0..128 => rest.len().min(usize::from(code) + 1),
            128 => 0,
            _ => 1,
        };
        match code {
            0..=128 => plane.extend(&rest[..taken]),
            _ => plane.resize(plane.len() + 257 - usize::from(code), rest[0]),
        }
        // Some writers pad the pixels to an even number.
        ensure!(plane.len() <= len + 1, "an RLE segment swells past the {len} pixels of the picture");
        segment = &rest[taken..];
    }
    ensure!(plane.len() >= len, "an RLE segment holds {} of the {len} pixels of the picture", plane.len());
    Ok(())
}

/// The inverse of [`rle`].
pub(super) fn encode_rle(raster: &Raster<'_>) -> Vec<u8> {
    let count = raster.samples * raster.sample_bytes;
    let mut bytes = vec![0; RLE_HEADER];
    bytes[0] = count as u8;
    for index in 0..count {
        let start = (bytes.len() as u32).to_le_bytes();
        bytes.as_chunks_mut().0[1 + index] = start;
        // The high byte comes first.
        let offset = index ^ (raster.sample_bytes - 1);
        let plane = Vec::from_iter(raster.bytes[offset..].iter().step_by(count).copied());
        plane.chunks(raster.width).for_each(|row| pack(row, &mut bytes));
        bytes.resize(bytes.len().next_multiple_of(2), 0);
    }
    bytes
}

fn pack(mut row: &[u8], bytes: &mut Vec<u8>) {
    const LONGEST: usize = 128;
    while let [first, ..] = *row {
        let run = row.iter().take(LONGEST).take_while(|&&byte| byte == first).count();
        if run > 1 {
            bytes.extend([(257 - run) as u8, first]);
            row = &row[run..];
            continue;
        }
        let next_run = row.windows(3).take(LONGEST).position(|three| three[1..] == [three[0]; 2]);
        let literal;
        (literal, row) = row.split_at(next_run.unwrap_or(row.len().min(LONGEST)));
        bytes.push(literal.len() as u8 - 1);
        bytes.extend(literal);
    }
}
