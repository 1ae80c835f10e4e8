//! Finds the frames of compressed pixel data, each under its own number even if others are lost.

use std::ops::Range;

use anyhow::{Result, ensure};
use despeckle_system::interrupt;

use super::codec;
use super::parser::next_fragment;
use super::stream::{Stream, Truncated};
use super::syntax::TransferSyntax;

const MAX_FRAGMENTS: usize = 2_000_000;
/// The tag and the length before each.
const HEAD: usize = 8;
const ITEM: &[u8] = b"\xFE\xFF\x00\xE0";
const SEQUENCE_END: &[u8] = b"\xFE\xFF\xDD\xE0\0\0\0\0";
/// How much of a corrupt span is searched at a time.
const STRIDE: usize = 1 << 16;

struct Fragment {
    /// In the file, with its head.
    place: Range<u64>,
    starts_frame: bool,
    /// With the end marker of JPEG and its kin.
    ends_frame: bool,
    precedes_hole: bool,
}

#[derive(Default)]
pub(super) struct Fragments {
    /// Where the offset table says that each frame starts.
    table: Vec<u64>,
    /// Those that are whole.
    list: Vec<Fragment>,
    /// Whether the first fragment lies in a corrupt span.
    starts_late: bool,
    /// Whether the list reaches the end of the pixel data.
    is_complete: bool,
}

impl Fragments {
    /// Passes over all fragments. After an error, those before the fault are known.
    pub fn scan(&mut self, stream: &mut Stream, syntax: TransferSyntax) -> Result<()> {
        let Some(len) = next_fragment(stream)? else { return Ok(()) };
        let (mut table, kept) = (Vec::new(), len.min(4 * MAX_FRAGMENTS as u64));
        stream.copy(kept, &mut table).and_then(|()| stream.skip(len - kept))?;
        let offsets = table.as_chunks().0.iter().map(|&offset| u64::from(u32::from_le_bytes(offset)));
        self.table = offsets.map(|offset| stream.position() + offset).collect();
        loop {
            let start = stream.position();
            match next_fragment(stream) {
                Ok(Some(len)) => self.pass(stream, syntax, start, len)?,
                Ok(None) => break,
                Err(error) => {
                    if error.is::<Truncated>() || !find_next_frame(stream, syntax)? {
                        return Err(error);
                    }
                    match self.list.last_mut() {
                        Some(last) => last.precedes_hole = true,
                        None => self.starts_late = true,
                    }
                }
            }
        }
        self.is_complete = true;
        Ok(())
    }

    fn pass(&mut self, stream: &mut Stream, syntax: TransferSyntax, start: u64, len: u64) -> Result<()> {
        ensure!(self.list.len() < MAX_FRAGMENTS, "its pixel data has more than {MAX_FRAGMENTS} fragments");
        let starts_frame = len > 0 && codec::starts_frame(syntax, &stream.peek(len.min(8) as usize)?);
        // A byte of padding may follow the marker.
        let (mut tail, tail_len) = (Vec::new(), len.min(3));
        if let Err(error) = stream.skip(len - tail_len).and_then(|()| stream.copy(tail_len, &mut tail)) {
            if !starts_frame {
                self.list.truncate(self.list.iter().rposition(|fragment| fragment.starts_frame).unwrap_or(0));
            }
            return Err(error);
        }
        let ends_frame = tail.windows(2).any(|pair| pair == b"\xFF\xD9");
        self.list.push(Fragment {
            place: start..stream.position(),
            starts_frame,
            ends_frame,
            precedes_hole: false,
        });
        Ok(())
    }

    pub fn is_corrupt(&self) -> bool {
        self.starts_late || self.list.iter().any(|fragment| fragment.precedes_hole)
    }

    /// The place of each frame, as far as its number is certain. A lost frame's holds no picture.
    ///
    /// The offset table is often empty and sometimes wrong, so frames are known by how they start.
    /// All else serves only if that finds fewer than are `due`.
    pub fn frames(&self, due: usize) -> Vec<Range<u64>> {
        let groups: Vec<_> = self.list.chunk_by(|_, next| !next.starts_frame).collect();
        let mut frames: Vec<_> =
            groups.iter().map(|group| group[0].place.start..group[group.len() - 1].place.end).collect();
        let Some(end) = frames.last().map(|last| last.end).filter(|_| frames.len() < due) else {
            return frames;
        };
        let is_listed = |frame: &Range<u64>| self.table.binary_search(&frame.start).is_ok();
        if self.table.len() == due && self.table.is_sorted_by(|a, b| a < b) && frames.iter().all(is_listed) {
            let ends = self.table[1..].iter().copied().chain(self.is_complete.then_some(end));
            let places = self.table.iter().zip(ends).map(|(&start, end)| start..end);
            return places.take_while(|place| self.is_complete || place.end <= end).collect();
        }
        if self.is_complete && !self.is_corrupt() && self.list.len() == due {
            return self.list.iter().map(|fragment| fragment.place.clone()).collect();
        }
        let may_hide_more = |group: &[Fragment]| {
            let (last, others) = (&group[group.len() - 1], &group[..group.len() - 1]);
            last.precedes_hole
                || !others.is_empty() && !last.ends_frame
                || others.iter().any(|other| other.ends_frame)
        };
        let after = (1..).zip(&groups).filter(|(_, group)| may_hide_more(group)).map(|(after, _)| after);
        let gaps: Vec<usize> = self.starts_late.then_some(0).into_iter().chain(after).collect();
        match gaps[..] {
            [] => {}
            [gap] if self.is_complete && due <= MAX_FRAGMENTS => {
                frames.splice(gap..gap, std::iter::repeat_n(0..0, due - frames.len()));
            }
            [first, ..] => frames.truncate(first),
        }
        frames
    }
}

/// Moves on to the next fragment that starts a frame, or to the end of the pixel data, if it can.
fn find_next_frame(stream: &mut Stream, syntax: TransferSyntax) -> Result<bool> {
    let is_found = |bytes: &[u8]| {
        let starts = |value: &[u8]| match syntax {
            TransferSyntax::Rle => matches!(value, [1..=15, 0, 0, 0, 64, 0, 0, 0, ..]),
            _ => codec::starts_frame(syntax, value),
        };
        bytes.starts_with(SEQUENCE_END) || bytes.starts_with(ITEM) && bytes.get(HEAD..).is_some_and(starts)
    };
    loop {
        interrupt::check()?;
        let ahead = stream.peek(STRIDE + 2 * HEAD)?;
        let found = (0..ahead.len().min(STRIDE)).find(|&at| is_found(&ahead[at..]));
        stream.skip(found.unwrap_or(ahead.len().min(STRIDE)) as u64)?;
        if found.is_some() || ahead.is_empty() {
            return Ok(found.is_some());
        }
    }
}
