//! A blind estimate of the noise in one plane of ordinary video, by bands of frequency.
//!
//! After Ponomarenko et al.: blocks that have little energy in the other bands of their DCT are flat,
//! so what they have in this one is noise. Nothing carries over, so it is right at once after a cut.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use super::{Area, spread_evenly};
use crate::frame::{PlaneRef, with_codec};

/// A block's side in pixels.
pub(crate) const BLOCK: usize = 8;
const BANDS: usize = 3;
/// Blocks that are sampled. The flattest quarter of them counts, and must be at least this many.
const SAMPLES: usize = 640;
const LEAST_COUNTED: usize = 4;
/// A block with this many runs of three like pixels is drawn, and one with this many pixels at the
/// end of the range is clipped.
const DRAWN: usize = 12;
const CLIPPED: usize = 2;
/// So much variance is left alone: a clean picture has it from rounding and fine texture.
const HARMLESS: f32 = 1.0;
/// Codecs and scaling make noise coarser, but a band that stands further above the next is texture.
const STEEPEST: f32 = 2.0;

/// The orthonormal DCT-II, by frequency and then place.
pub(crate) static BASIS: LazyLock<[[f32; BLOCK]; BLOCK]> = LazyLock::new(|| {
    from_fn(|u| {
        let gain = (if u == 0 { 1.0 } else { 2.0 } / BLOCK as f64).sqrt();
        from_fn(|x| (gain * (PI * (u * (2 * x + 1)) as f64 / (2 * BLOCK) as f64).cos()) as f32)
    })
});

/// The noise's standard deviation in grey levels, in each band from the lowest. All 0 for none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spectrum(pub [f32; BANDS]);

/// Of one block: the mean energy in each band, and that of all its other coefficients but the DC.
struct Energies {
    within: [f32; BANDS],
    without: [f32; BANDS],
    content: Content,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Photographed,
    /// All of one level, or clipped.
    Blank,
    /// Strokes on an even ground.
    Drawn,
}

impl Spectrum {
    /// The band of a coefficient. Mirrors `kernels/dct.cu`.
    pub const fn band(u: usize, v: usize) -> usize {
        (u + v > 4) as usize + (u + v > 7) as usize
    }

    /// `whole` is the plane that `area` lies in.
    pub fn measure(whole: PlaneRef<'_>, area: &Area) -> Self {
        let plane = whole.part(area.rect, area.row_step);
        let corners = [plane.width(), plane.height()].map(|side| (side + 1).saturating_sub(BLOCK));
        let places = spread_evenly(corners).take(SAMPLES.min(corners[0] * corners[1] / BLOCK));
        let is_inside = |&[x, y]: &[usize; 2]| {
            (y..y + BLOCK).all(|y| area.mask_row(y).is_none_or(|mask| !mask[x..x + BLOCK].contains(&0)))
        };
        let mut blocks: Vec<_> = with_codec!(plane.format(), codec => {
            let block = |[x, y]: [usize; 2]| from_fn(|row| {
                let row = plane.row(y + row);
                from_fn(|column| codec.grey(row, x + column))
            });
            places.filter(is_inside).map(|place| Energies::of(block(place))).collect()
        });
        drop_blanks_among_noise(&mut blocks);
        let counted = blocks.len() / 4;
        if counted < LEAST_COUNTED {
            return Self::default();
        }
        let mut variances: [f32; BANDS] = from_fn(|band| {
            let flattest =
                blocks.select_nth_unstable_by(counted, |a, b| a.without[band].total_cmp(&b.without[band])).0;
            flattest
                .select_nth_unstable_by(counted / 2, |a, b| a.within[band].total_cmp(&b.within[band]))
                .1
                .within[band]
        });
        for band in (0..BANDS - 1).rev() {
            variances[band] = variances[band].min(STEEPEST.powi(2) * (variances[band + 1] + HARMLESS));
        }
        Self(variances.map(|variance| (variance - HARMLESS).max(0.0).sqrt()))
    }
}

/// Black bars and a burnt-out sky say nothing of the noise elsewhere, but the blank parts of a drawing
/// do. A noisy picture has few strokes, and the flatter of its other blocks have about the same energy.
fn drop_blanks_among_noise(blocks: &mut Vec<Energies>) {
    let those = |content| blocks.iter().filter(move |block| block.content == content);
    let mut others = Vec::from_iter(those(Content::Photographed).map(Energies::detail));
    let is_drawing = others.len() <= (blocks.len() / 4).max(4 * those(Content::Drawn).count());
    if is_drawing || others.len() == blocks.len() {
        return;
    }
    others.sort_unstable_by(f32::total_cmp);
    if others[others.len() * 4 / 10] < 2.0 * others[others.len() / 10] {
        blocks.retain(|block| block.content == Content::Photographed);
    }
}

impl Energies {
    fn of(block: [[f32; BLOCK]; BLOCK]) -> Self {
        let runs = |row: &[f32; BLOCK]| {
            (2..BLOCK).filter(|&x| (row[x - 2] == row[x]) & (row[x - 1] == row[x])).count()
        };
        if block.iter().map(runs).sum::<usize>() >= DRAWN {
            let content =
                if block == [[block[0][0]; BLOCK]; BLOCK] { Content::Blank } else { Content::Drawn };
            return Self { within: [0.0; BANDS], without: [0.0; BANDS], content };
        }
        let clipped = block.as_flattened().iter().filter(|&&level| (level == 0.0) | (level == 255.0)).count();
        let coefficients = transformed(transformed(block));
        // Shading is strong in the two lowest diagonals, so they only help to choose the blocks.
        let (mut sums, mut counts, mut total) = ([0.0; BANDS], [0.0; BANDS], 0.0);
        for (v, row) in coefficients.iter().enumerate() {
            for (u, coefficient) in row.iter().enumerate() {
                total += if u + v > 0 { coefficient * coefficient } else { 0.0 };
                if u + v > 2 {
                    sums[Spectrum::band(u, v)] += coefficient * coefficient;
                    counts[Spectrum::band(u, v)] += 1.0;
                }
            }
        }
        Self {
            within: from_fn(|band| sums[band] / counts[band]),
            without: sums.map(|sum| total - sum),
            content: if clipped < CLIPPED { Content::Photographed } else { Content::Blank },
        }
    }

    fn detail(&self) -> f32 {
        (self.within[1] + self.within[2]) / 2.0
    }
}

/// The DCT of each column, as a row.
fn transformed(block: [[f32; BLOCK]; BLOCK]) -> [[f32; BLOCK]; BLOCK] {
    let mut rows = [[0.0; BLOCK]; BLOCK];
    for (sums, wave) in rows.iter_mut().zip(&*BASIS) {
        for (weight, row) in wave.iter().zip(&block) {
            (0..BLOCK).for_each(|x| sums[x] += weight * row[x]);
        }
    }
    from_fn(|x| from_fn(|v| rows[v][x]))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::frame::{Format, Layout, Plane, Range};

    fn measure(mut level: impl FnMut(usize, usize) -> f32) -> [f32; BANDS] {
        let format = Format::new(320, 240, Layout::GRAY8, Range::Full).unwrap();
        let pixels = Vec::from_iter((0..320 * 240).map(|at| level(at % 320, at / 320).round() as u8));
        let area = Area { rect: format.bounds(), row_step: 1, mask: None };
        Spectrum::measure(Plane::new(&pixels[..], 320, format).unwrap(), &area).0
    }

    #[test]
    fn noise_is_found_beside_stripes_and_between_black_bars() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let found = measure(|x, y| {
            let clean = if x < 100 { 60.0 + (x / 3 % 2 * 90) as f32 } else { 40.0 + y as f32 / 2.0 };
            let noisy = clean + 10.0 * random.sample::<f32, _>(rand_distr::StandardNormal);
            if (40..200).contains(&y) { noisy } else { 0.0 }
        });
        assert!(found.iter().all(|sigma| (9.0..11.0).contains(sigma)), "{found:?}");
    }

    #[test]
    fn dense_strokes_are_no_noise() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let found = measure(|_, y| if y % 12 < 9 && random.random_bool(0.3) { 16.0 } else { 235.0 });
        assert_eq!(found, [0.0; BANDS]);
    }
}
