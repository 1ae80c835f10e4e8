//! From the network's rough answer to an outline that is clean, and exact where the picture shows an edge.
//!
//! Near the rough outline, the pixels that differ from a flat surround are tissue. Each pane is the
//! convex hull of those and of its inside, which carries straight sides through the dark. A hollow, as
//! under a curved probe, stays where the network is sure of it, and from there up to any crisp edge.

use std::array::from_fn;
use std::cell::LazyCell;

use itertools::{iproduct, izip};

use super::detection::SURE;
use super::thumbnail::{SIZE, Snapshot};
use crate::frame::{Bitmap, link, packed};

/// A surround is flat if three quarters of it are within this many levels of its median.
const FLAT: u8 = 5;
/// Tissue that differs from its surround by this many levels more than the noise does has a crisp edge.
const CRISP: u8 = 12;
/// Fewer pixels than this tell nothing of a surround.
const LEAST_SAMPLES: usize = 12;

/// How many pixels the rough outline may be off, in a frame of this size.
pub(super) fn reach(size: [usize; 2]) -> usize {
    let coarseness = (size[0] as f32 / SIZE[0] as f32).max(size[1] as f32 / SIZE[1] as f32);
    ((1.3 * coarseness).ceil() as usize).clamp(2, 48)
}

/// `odds` are the thumbnail's, and `seeds` has a pixel of each pane.
pub(super) fn trace(snapshot: &Snapshot, odds: &[f32], seeds: &[[usize; 2]]) -> Bitmap {
    let (size, reach, pending) = (snapshot.size, reach(snapshot.size), &mut Vec::new());
    if seeds.is_empty() {
        return Bitmap::new(size);
    }
    let [rough, possible] = enlarge(odds, size, [0.0, -SURE]);
    let [core, crisp] = snap(snapshot, &rough, reach);
    let core = core.eroded(1).dilated(1);
    let mut hulls = Bitmap::new(size);
    for &[x, y] in seeds.iter().filter(|&&seed| core.get(seed)) {
        let mut pane = Bitmap::new(size);
        pane.set(x, y);
        link(&core, &mut pane, pending);
        hulls = hulls.or(&pane.hull());
    }
    let gaps = hulls.clone().less(&core);
    let mut hollows = gaps.clone().less(&possible);
    link(&gaps.and(&crisp.and(&core).dilated(reach)).or(&hollows), &mut hollows, pending);
    with_small_holes_filled(hulls.clone().less(&hollows), hulls.inverted())
}

/// A dialog over the scan is a hole in it. A patch of flow or a label's plate is only a mark.
fn with_small_holes_filled(area: Bitmap, outside: Bitmap) -> Bitmap {
    let ([width, height], gaps) = (area.size(), area.inverted());
    let mut open = gaps.eroded((width.min(height) / 24).min(63)).or(&outside);
    link(&gaps, &mut open, &mut Vec::new());
    open.inverted()
}

/// For each threshold, the pixels at which the interpolated `odds` are above it.
fn enlarge(odds: &[f32], size: [usize; 2], thresholds: [f32; 2]) -> [Bitmap; 2] {
    // The places before and after a pixel, and the share of the second.
    let between = |pixel: usize, side: usize| {
        let place = ((pixel as f32 + 0.5) * SIZE[side] as f32 / size[side] as f32 - 0.5).max(0.0);
        (place as usize, (place as usize + 1).min(SIZE[side] - 1), place.fract())
    };
    let columns = Vec::from_iter((0..size[0]).map(|x| between(x, 0)));
    let mut above = thresholds.map(|_| Bitmap::new(size));
    let rows = Vec::from_iter((0..size[1]).map(|y| (y, between(y, 1))));
    for (rows, (word, columns)) in
        iproduct!(rows.chunk_by(|a, b| a.1.0 == b.1.0), columns.chunks(64).enumerate())
    {
        let (_, (first, second, _)) = rows[0];
        let lines = [first, second].map(|row| &odds[row * SIZE[0]..][..SIZE[0]]);
        let near = lines.iter().flat_map(|line| &line[columns[0].0..=columns[columns.len() - 1].1]);
        let (least, most) =
            near.fold((f32::MAX, f32::MIN), |(least, most), &odds| (least.min(odds), most.max(odds)));
        let widened = LazyCell::new(|| {
            lines.map(|line| {
                let mut wide = [f32::MIN; 64];
                izip!(&mut wide, columns)
                    .for_each(|(odds, &(a, b, share))| *odds = line[a] + share * (line[b] - line[a]));
                wide
            })
        });
        // Only the few words that an outline crosses are worked out pixel by pixel.
        for (above, threshold) in above.iter_mut().zip(thresholds).filter(|&(_, threshold)| most > threshold)
        {
            for &(y, (.., share)) in rows {
                let bits = if least > threshold {
                    u64::MAX >> (64 - columns.len())
                } else {
                    let [a, b] = &*widened;
                    packed(&from_fn(|i| (a[i] + share * (b[i] - a[i]) > threshold).into()))
                };
                above.set_run(64 * word, y, bits);
            }
        }
    }
    above
}

/// `rough`, with the pixels within `reach` of its outline decided by the picture wherever the surround is flat.
/// Also returns those of them that stand out crisply.
fn snap(snapshot: &Snapshot, rough: &Bitmap, reach: usize) -> [Bitmap; 2] {
    let ([width, height], side) = (snapshot.size, (4 * reach).max(16));
    let (mut core, outer) = (rough.eroded(reach), rough.dilated(reach));
    let (ring, band) = (outer.dilated(reach).less(&outer), outer.less(&core));
    let (columns, rows) = (width.div_ceil(side), height.div_ceil(side));
    let mut samples = vec![Vec::new(); columns * rows];
    for (y, levels) in snapshot.levels.chunks(width).enumerate() {
        ring.visit(y, |x| samples[y / side * columns + x / side].push(levels[x]));
    }
    let overall = Surround::of(&mut samples.concat());
    let own = Vec::from_iter(samples.iter_mut().map(|samples| Surround::of(samples)));
    // The ring can miss a block that the band crosses, and all of a narrow gap between two panes.
    let of_block = |block: usize| {
        let (x, y) = (block % columns, block / columns);
        let near = iproduct!([y, y.wrapping_sub(1), y + 1], [x, x.wrapping_sub(1), x + 1]);
        near.filter(|&(y, x)| x < columns && y < rows).find_map(|(y, x)| own[y * columns + x]).or(overall)
    };
    let surrounds = Vec::from_iter((0..own.len()).map(of_block));
    let level = |x: usize, y: usize| snapshot.levels[y.min(height - 1) * width + x.min(width - 1)];
    let mut crisp = Bitmap::new(snapshot.size);
    for y in 0..height {
        band.visit(y, |x| {
            let flat = surrounds[y / side * columns + x / side].filter(|surround| surround.spread <= FLAT);
            let excess = flat.map(|flat| {
                // A codec smears a bright edge into the surround.
                let near = [(x.saturating_sub(2), y), (x + 2, y), (x, y.saturating_sub(2)), (x, y + 2)];
                let smear =
                    near.into_iter().fold(0, |most, (x, y)| level(x, y).abs_diff(flat.level).max(most)) / 3;
                level(x, y).abs_diff(flat.level).saturating_sub(smear.max(1 + 5 * flat.spread / 2))
            });
            core.set_run(x, y, excess.map_or(rough.get([x, y]), |excess| excess > 0).into());
            crisp.set_run(x, y, (excess > Some(CRISP)).into());
        });
    }
    [core, crisp]
}

#[derive(Clone, Copy)]
struct Surround {
    level: u8,
    /// Three quarters of it are within this of `level`.
    spread: u8,
}

impl Surround {
    /// It overwrites `samples`.
    fn of(samples: &mut [u8]) -> Option<Self> {
        let count = Some(samples.len()).filter(|&count| count >= LEAST_SAMPLES)?;
        let level = *samples.select_nth_unstable(count / 2).1;
        samples.iter_mut().for_each(|sample| *sample = sample.abs_diff(level));
        Some(Self { level, spread: *samples.select_nth_unstable(3 * count / 4).1 })
    }
}
