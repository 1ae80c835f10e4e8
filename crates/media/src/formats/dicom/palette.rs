//! The colour tables of PALETTE COLOR, plain or segmented.

use anyhow::{Context, Result, bail, ensure};
use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::data_set::{DataSet, Values};
use super::layout::Layout;

const MAX_ENTRIES: usize = 1 << 16;

/// The descriptor, the plain table and the segmented table of red, green and blue.
pub(super) const TABLES: [[Tag; 3]; 3] = [
    [
        tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_RED_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
    [
        tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
    [
        tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
];

pub(super) struct Palette {
    /// For every pattern of the bits that a sample uses.
    pub colours: Vec<[u16; 3]>,
    /// Whether the colours have 16 bits. Writers are careless of that, so the entries decide.
    pub is_deep: bool,
}

impl Palette {
    pub fn read(data: &DataSet, layout: &Layout) -> Result<Self> {
        let (mut colours, mut is_deep) = (vec![[0; 3]; 1 << layout.bits], false);
        for (channel, tags) in TABLES.into_iter().enumerate() {
            let (first, entries) = table(data, tags).context("its palette cannot be read")?;
            let first = if layout.signed { i32::from(first as i16) } else { first.into() };
            for (pattern, colour) in (0..=layout.mask()).zip(&mut colours) {
                let index = (layout.value(pattern) - first).max(0) as usize;
                colour[channel] = entries[index.min(entries.len() - 1)];
            }
            is_deep |= entries.iter().any(|&entry| entry > 255);
        }
        Ok(Self { colours, is_deep })
    }
}

/// The first value that is mapped, and at least one entry.
fn table(data: &DataSet, [descriptor, plain, segmented]: [Tag; 3]) -> Result<(u16, Vec<u16>)> {
    let [count, first, bits, ..] = words(data.bytes(descriptor))[..] else {
        bail!("a descriptor is missing")
    };
    let count = if count == 0 { MAX_ENTRIES } else { count.into() };
    let widened = |bytes: &[u8]| bytes.iter().map(|&byte| byte.into()).collect::<Vec<_>>();
    let mut entries = match (data.bytes(plain), data.bytes(segmented)) {
        ([], segments) if bits == 8 => expand(&widened(segments), 1, count)?,
        ([], segments) => expand(&words(segments), 2, count)?,
        (bytes, _) if bytes.len() == count.next_multiple_of(2) && (bits == 8 || count > 1) => widened(bytes),
        (bytes, _) => words(bytes),
    };
    ensure!(entries.len() >= count, "a table has {} of its {count} entries", entries.len());
    entries.truncate(count);
    Ok((first, entries))
}

/// As many as the longest table could need.
fn words(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().take(4 * MAX_ENTRIES).map(|&pair| u16::from_le_bytes(pair)).collect()
}

/// Unfolds segments whose units have `unit_bytes` each, up to `count` entries (PS3.3 C.7.9.2).
pub(super) fn expand(units: &[u16], unit_bytes: usize, count: usize) -> Result<Vec<u16>> {
    const INDIRECT: u16 = 2;
    let (mut entries, mut rest) = (Vec::new(), units);
    while entries.len() < count && rest.len() > 1 {
        let [INDIRECT, copies, ref after @ ..] = *rest else {
            rest = unfold(rest, &mut entries)?;
            continue;
        };
        let (offset, after) = after.split_at_checked(4 / unit_bytes).context("a segment is cut short")?;
        let offset = offset.iter().rev().fold(0, |sum, &unit| sum << (8 * unit_bytes) | usize::from(unit));
        let mut copied = units.get(offset / unit_bytes..).unwrap_or_default();
        for _ in 0..copies {
            if entries.len() < count {
                let before = entries.len();
                copied = unfold(copied, &mut entries)?;
                // Copies of nothing could keep a hostile file going for a long time.
                ensure!(entries.len() > before, "an empty segment is copied");
            }
        }
        rest = after;
    }
    Ok(entries)
}

/// Adds the discrete or linear segment at the start of `units`, and returns what follows it.
fn unfold<'a>(units: &'a [u16], entries: &mut Vec<u16>) -> Result<&'a [u16]> {
    match *units {
        [0, len, ref rest @ ..] if rest.len() >= usize::from(len) => {
            entries.extend(&rest[..len.into()]);
            Ok(&rest[len.into()..])
        }
        [1, len, end, ref rest @ ..] => {
            let start = f64::from(*entries.last().context("it starts with a linear segment")?);
            let step = (f64::from(end) - start) / f64::from(len);
            entries.extend((1..=len).map(|n| (start + step * f64::from(n)).round_ties_even() as u16));
            Ok(rest)
        }
        _ => bail!("a segment is cut short or of an unknown kind"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_indirect_segment_copies_others_by_their_offset_in_bytes() {
        let units = [0, 1, 10, 1, 2, 30, 0, 1, 50, 2, 1, 6, 0];
        assert_eq!(expand(&units, 2, 6).unwrap(), [10, 20, 30, 50, 40, 30]);
        assert!(expand(&[0, 1, 10, 2, 1, 6, 0], 2, 6).is_err(), "it copies itself");
    }
}
