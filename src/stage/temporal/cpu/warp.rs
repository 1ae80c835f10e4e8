//! Moves the past to where it is now.

use super::Past;
use super::picture::{Padded, run};
use crate::stage::temporal::motion::{BLOCK, Match};
use crate::stage::temporal::sample::{self, UNKNOWN};

type Run = [i16; BLOCK];

/// Fills one block of `differences` and `earned`, which are the bands that hold it.
#[inline(always)]
pub(super) fn block(
    input: &Padded<i16>,
    past: &Past,
    block: [usize; 2],
    Match { vector: [dx, dy], is_repeat, .. }: Match,
    differences: &mut [i16],
    earned: &mut [u8],
) {
    let (pitch, left) = (input.layout.pitch(), block[0] * BLOCK);
    let [x, y] = block.map(|index| (index * BLOCK) as i32);
    let from = past.result.samples.onward([x + (dx >> 3) - 1, y + (dy >> 3) - 1]);
    let mut rows = [Run::default(); BLOCK + 3];
    for (row, moved) in rows.iter_mut().enumerate() {
        let from = &from[row * pitch..][..BLOCK + 3];
        *moved = between([run(from, 0), run(from, 1), run(from, 2), run(from, 3)], dx);
    }
    let present = input.onward([x, y]);
    // For a repeat, the last frame's change is made again.
    let base = if is_repeat { past.input.samples.onward([x, y]) } else { present };
    let nearest = past.earned.onward([x + ((dx + 4) >> 3), y + ((dy + 4) >> 3)]);
    for row in 0..BLOCK {
        let warped = between([rows[row], rows[row + 1], rows[row + 2], rows[row + 3]], dy);
        let (present, base, mut line) = (run(present, row * pitch), run(base, row * pitch), Run::default());
        for i in 0..BLOCK {
            line[i] = if present[i] == UNKNOWN { 0 } else { sample::difference(warped[i], base[i]) };
        }
        differences[row * pitch + left..][..BLOCK].copy_from_slice(&line);
        earned[row * pitch + left..][..BLOCK].copy_from_slice(&run(nearest, row * pitch));
    }
}

#[inline(always)]
fn between([a, b, c, d]: [Run; 4], eighths: i32) -> Run {
    let (mut line, eighths) = (b, (eighths & 7) as usize);
    if eighths > 0 {
        for i in 0..BLOCK {
            line[i] = sample::between([a[i], b[i], c[i], d[i]], eighths);
        }
    }
    line
}
