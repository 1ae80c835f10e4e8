//! Hysteresis on bitmaps, 64 pixels at a time.

use super::Bitmap;

/// The bits of `path` that are joined to one of `seeds` within the word. `seeds` lie on the path.
#[inline(always)]
fn flood(seeds: u64, path: u64) -> u64 {
    // A carry runs up through a row of ones. Downwards there is no such help.
    let mut found = (path.wrapping_add(seeds) ^ path) & path | seeds;
    loop {
        let more = found | found >> 1 & path;
        let more = more | more >> 2 & path & path >> 1;
        if std::mem::replace(&mut found, more) == more {
            return found;
        }
    }
}

/// Adds to `strong` every bit of `weak` that a chain of neighbours joins to it. `weak` includes
/// `strong`. Only words next to one that grew are looked at again, so the time is in proportion to
/// the pixels, however the edges wind. `pending` is memory to work in.
pub(crate) fn link(weak: &Bitmap, strong: &mut Bitmap, pending: &mut Vec<[u16; 2]>) {
    let (pitch, height) = (weak.pitch(), weak.size()[1]);
    let (weak, strong) = (&weak.words, &mut strong.words);
    let grow = |[column, y]: [u16; 2], strong: &mut [u64], pending: &mut Vec<[u16; 2]>| {
        let (column, y) = (usize::from(column), usize::from(y));
        let (at, rows) = (y * pitch + column, [y.saturating_sub(1), y, (y + 1).min(height - 1)]);
        let open = weak[at] & !strong[at];
        if open == 0 {
            return;
        }
        let around = |column: usize| rows.iter().fold(0, |bits, y| bits | strong[y * pitch + column]);
        let mut near = around(column);
        near |= near << 1 | near >> 1;
        near |= if column > 0 { around(column - 1) >> 63 } else { 0 };
        near |= if column + 1 < pitch { around(column + 1) << 63 } else { 0 };
        let new = flood(near & open, open);
        if new == 0 {
            return;
        }
        strong[at] |= new;
        let sides = [
            (column, new | new << 1 | new >> 1),
            (column.wrapping_sub(1), new << 63),
            (column + 1, new >> 63),
        ];
        for (column, touched) in sides.into_iter().filter(|&(column, touched)| touched != 0 && column < pitch)
        {
            for y in rows
                .into_iter()
                .filter(|y| weak[y * pitch + column] & !strong[y * pitch + column] & touched != 0)
            {
                pending.push([column as u16, y as u16]);
            }
        }
    };
    for y in 0..height as u16 {
        let row = usize::from(y) * pitch..usize::from(y + 1) * pitch;
        let is_done = weak[row.clone()] == strong[row];
        for column in (0..pitch as u16).take_while(|_| !is_done) {
            grow([column, y], strong, pending);
            // The sweep is about to reach those that come later.
            while let Some(place) = pending.pop() {
                if (place[1], place[0]) <= (y, column) {
                    grow(place, strong, pending);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_seed_lights_a_whole_spiral_and_nothing_beside_it() {
        let (mut spiral, mut at, mut lengths) = (Bitmap::new([300, 200]), [0_isize; 2], [298, 198]);
        for turn in 0..190 {
            for _ in 0..lengths[turn % 2] {
                spiral.set(at[0] as usize, at[1] as usize);
                at[turn % 2] += if turn % 4 < 2 { 1 } else { -1 };
            }
            lengths[turn % 2] -= if turn == 0 { 0 } else { 2 };
        }
        let (mut weak, mut strong) = (spiral.clone(), Bitmap::default());
        weak.set(150, 100);
        let last = (0..300).find(|&x| x > 90 && spiral.get([x, 100])).unwrap();
        strong.reset([300, 200]).set(last, 100);
        link(&weak, &mut strong, &mut Vec::new());
        assert!(strong == spiral && spiral.count() > 25_000 && !spiral.get([150, 100]));
    }
}
