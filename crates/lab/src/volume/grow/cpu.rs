//! A flood fill that takes all the runs that it has reached in a word at once.

use super::{Mask, WORD};

/// The runs of ones in `open` that hold a bit of `seeds`.
fn spread(open: u64, seeds: u64) -> u64 {
    // Adding a seed sends a carry to the top of its run.
    let upward = |open: u64, seeds: u64| (open.wrapping_add(seeds) ^ open) & open | seeds;
    let seeds = seeds & open;
    upward(open, seeds) | upward(open.reverse_bits(), seeds.reverse_bits()).reverse_bits()
}

/// `seeds` are numbers of bits. One thread does it: this is far quicker than reading the volume.
pub(super) fn grow(mut open: Mask, seeds: &[usize]) -> Mask {
    let (row, slice, len) = (open.row_words(), open.slice_words(), open.words.len());
    let mut grown = vec![0; len];
    // Words, and the bits in them that the region touches. Bits leave `open` as they are taken, so
    // each run is taken once.
    let mut pending = Vec::from_iter(seeds.iter().map(|seed| (seed / WORD, 1 << (seed % WORD))));
    while let Some((at, touched)) = pending.pop() {
        let taken = spread(open.words[at], touched);
        if taken == 0 {
            continue;
        }
        open.words[at] ^= taken;
        grown[at] |= taken;
        let (in_row, in_slice) = (at % row, at % slice);
        let neighbours = [
            (at >= slice).then(|| (at - slice, taken)),
            (at + slice < len).then(|| (at + slice, taken)),
            (in_slice >= row).then(|| (at - row, taken)),
            (in_slice + row < slice).then(|| (at + row, taken)),
            (in_row > 0).then(|| (at - 1, taken << (WORD - 1))),
            (in_row + 1 < row).then(|| (at + 1, taken >> (WORD - 1))),
        ];
        pending.extend(neighbours.into_iter().flatten().filter(|&(at, bits)| open.words[at] & bits != 0));
    }
    Mask { words: grown, ..open }
}
