//! What the tissue on this screen looks like, so that overlays can be told from it.

use super::rules::Rules;
use crate::frame::{NEUTRAL, Picture, PlaneRef};
use crate::scene::{ScanArea, scattered};

/// Places sampled in a measurement, and the pixels in a row at each.
const PLACES: usize = 160;
const RUN: usize = 12;
/// A stroke stands out from the tissue beside it by at least this much, and by this many times
/// the tissue's own roughness.
const LEAST_CONTRAST: usize = 30;
const ROUGHNESSES: f32 = 3.0;
/// Chroma within this of the tint is compression's doing.
const LEAST_SLACK: i32 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Look {
    /// By how many levels a thin mark must outshine its surroundings to be no echo.
    pub contrast: u8,
    /// The lowest and highest value of each chroma component in tissue.
    pub tint: [[u8; 2]; 2],
    /// Lines that are too faint to find in each frame.
    pub rules: Rules,
}

impl Look {
    pub fn measure(picture: &Picture<'_>, plane: PlaneRef<'_>, scan: &ScanArea) -> Self {
        let (mut steps, mut chroma, mut count) = ([0_u16; 256], [[NEUTRAL; PLACES]; 2], 0);
        for [x, y] in places(scan) {
            let run: [u8; RUN] = std::array::from_fn(|i| plane.level(x + i, y));
            // Black says nothing of the grain or the tint.
            if run.iter().all(|&level| level < 32) {
                continue;
            }
            run.iter().zip(&run[2..]).for_each(|(a, b)| steps[usize::from(a.abs_diff(*b))] += 1);
            if let Some([across, down]) = picture.chroma_shift() {
                picture.read_chroma(x >> across, y >> down, chroma.each_mut().map(|c| &mut c[count..=count]));
            }
            count += 1;
        }
        let mut below = 0;
        let roughness = steps.iter().position(|&found| {
            below += usize::from(found);
            10 * below >= 8 * count * (RUN - 2)
        });
        let contrast = LEAST_CONTRAST + (ROUGHNESSES * roughness.unwrap_or(0) as f32) as usize;
        Self {
            rules: Rules::default(),
            contrast: contrast.min(255) as u8,
            tint: tint(chroma.each_mut().map(|c| &mut c[..count])),
        }
    }

    /// This look, unless `fresh` clearly differs. A limit that wandered would make marks flicker.
    #[must_use]
    pub fn or_changed(self, fresh: Self) -> Self {
        let limits = self.tint.as_flattened().iter().zip(fresh.tint.as_flattened());
        let retinted = limits.map(|(old, new)| old.abs_diff(*new)).any(|shift| shift > 5);
        let regrained = self.contrast.abs_diff(fresh.contrast) > self.contrast / 6;
        Self {
            contrast: if regrained { fresh.contrast } else { self.contrast },
            tint: if retinted { fresh.tint } else { self.tint },
            rules: self.rules,
        }
    }
}

/// The starts of runs, spread evenly over the scan area's rows.
fn places(scan: &ScanArea) -> impl Iterator<Item = [usize; 2]> {
    (0..PLACES).filter_map(|n| {
        let row = n * scan.rect.height / PLACES;
        let room = scan.spans[row].len().checked_sub(RUN)?;
        Some([scan.spans[row].start + scattered(n, room), scan.rect.y + row])
    })
}

/// A tinted map colours all the tissue, and the more the brighter it is. Doppler leaves some grey.
fn tint([u, v]: [&mut [u8]; 2]) -> [[u8; 2]; 2] {
    let is_grey = |(u, v): (&u8, &u8)| u.abs_diff(NEUTRAL).max(v.abs_diff(NEUTRAL)) <= 1;
    let tinted = 4 * u.iter().zip(&*v).filter(|&pair| is_grey(pair)).count() < u.len();
    [u, v].map(|values| {
        values.sort_unstable();
        let quartile = |n: usize| i32::from(values[n * values.len() / 4]) - i32::from(NEUTRAL);
        let (cast, spread) = if tinted { (quartile(2), quartile(3) - quartile(1)) } else { (0, 0) };
        let slack = LEAST_SLACK + (spread - cast.abs() / 2).clamp(0, LEAST_SLACK);
        [5 * cast.min(0) / 2 - slack, 5 * cast.max(0) / 2 + slack]
            .map(|limit| (limit + 128).clamp(0, 255) as u8)
    })
}
