//! How strongly each place in a section of the breast echoes, under a flat probe.

use super::Label;

/// By label: the echo in dB below white, how far that varies within the tissue, the acoustic
/// impedance above fat's, and the dB lost to each millimetre beyond what the scanner's gain restores.
const TISSUES: [[f32; 4]; Label::COUNT] = [
    [-50.0, 0.0, 0.0, 0.0],
    [-19.0, 3.0, 1.0, 0.0],
    [-36.0, 8.0, 0.0, 0.1],
    [-22.0, 12.0, 0.5, 0.25],
    [-24.0, 9.0, 1.0, 0.25],
    [-41.0, 4.0, 0.4, 1.6],
    [-56.0, 0.0, 0.3, -0.8],
];
/// The chest wall, behind the phantom.
const MUSCLE: [f32; 4] = [-29.0, 18.0, 2.0, 0.4];
/// The power from a boundary that faces the probe, for a unit step of impedance, and the depth
/// over which it rings.
const MIRROR: f32 = 0.09;
const PULSE_MM: f32 = 0.15;
/// The probe presses the breast to this share of its thickness.
const PRESSED: f32 = 0.62;
/// Not evenly: tissue gives by up to so much, and by less where it is this near the probe.
const KNEADED_MM: f32 = 1.4;
const FIRM_MM: f32 = 6.0;
/// The probe presses flat any bump that is narrower.
const FLATTENED_MM: f32 = 4.0;

/// Labels across the probe, in rows that run from the front towards the chest wall.
pub(super) struct Section {
    pub labels: Vec<u8>,
    pub width: usize,
    /// Millimetres to a column, and to a row.
    pub pitch: [f32; 2],
}

impl Section {
    fn rows(&self) -> usize {
        self.labels.len() / self.width
    }

    /// For each column, the row at which the probe lies.
    fn surface(&self) -> Vec<f32> {
        let air = |x: usize| self.labels[x..].iter().step_by(self.width).take_while(|&&it| it == 0).count();
        let mut rows: Vec<f32> = (0..self.width).map(|x| air(x) as f32).collect();
        for _ in 0..2 {
            let mean = |x: usize| {
                let reach = ((FLATTENED_MM / 2.0 / self.pitch[0]) as usize).min(x).min(self.width - 1 - x);
                rows[x - reach..=x + reach].iter().sum::<f32>() / (2 * reach + 1) as f32
            };
            rows = (0..self.width).map(mean).collect();
        }
        rows
    }

    /// Interpolated, so that coarse voxels do not show as steps.
    fn tissue(&self, x: f32, y: f32) -> [f32; 4] {
        let at = |x: usize, y: usize| self.labels.get(y * self.width + x.min(self.width - 1));
        let tissue = |label: Option<&u8>| label.map_or(MUSCLE, |&label| TISSUES[usize::from(label)]);
        let [(left, across), (top, down)] = [x, y].map(split);
        let corners = [at(left, top), at(left + 1, top), at(left, top + 1), at(left + 1, top + 1)];
        if corners == [corners[0]; 4] {
            return tissue(corners[0]);
        }
        let [a, b, c, d] = corners.map(tissue);
        std::array::from_fn(|i| mix(mix(a[i], b[i], across), mix(c[i], d[i], across), down))
    }

    /// The mean echo power at each of `size` pixels of `pixel` millimetres, of which the first
    /// `above` rows are in the probe. The section lies `along` millimetres into the sweep.
    pub fn power(&self, size: [usize; 2], above: usize, pixel: f32, along: f32) -> Vec<f32> {
        let ([width, height], surface) = (size, self.surface());
        let (last, bottom) = ((self.width - 1) as f32, self.rows() as f32);
        let [columns_per_mm, rows_per_mm] = self.pitch.map(f32::recip);
        let column = |across: f32| (last / 2.0 + across * columns_per_mm).clamp(0.0, last);
        let depths = Vec::from_iter((0..height).map(|y| y.saturating_sub(above) as f32 * pixel));
        let deepest = height as f32 * pixel + KNEADED_MM;
        // Against a running mean of the impedance, a boundary is as bright however fine the pixels are.
        let fading = pixel / (pixel + PULSE_MM);
        let mut power = vec![0.0; width * height];
        let (mut places, mut echoes) = (Vec::new(), Vec::new());
        // Each line of the picture takes three short loops, which run faster than one long one.
        for x in 0..width {
            let across = (x as f32 - width as f32 / 2.0) * pixel;
            let (left, share) = split(column(across));
            let top = mix(surface[left], surface[(left + 1).min(self.width - 1)], share);
            let [aside, down, patches, strands] =
                std::array::from_fn(|kind| Noise::new(kind, [across, along], deepest));
            places.clear();
            places.extend(depths.iter().map(|&depth| {
                let give = KNEADED_MM * (depth / FIRM_MM).min(1.0);
                let (aside, down) = (give * aside.at(depth), give * down.at(depth));
                let row = (top + (depth / PRESSED + down) * rows_per_mm).min(bottom);
                (column(across + aside), row, depth + down)
            }));
            let (mut lost, mut passed) = (0.0, self.tissue(column(across), top)[2]);
            echoes.clear();
            echoes.extend(places.iter().map(|&(column, row, depth)| {
                let [db, variation, impedance, loss] = self.tissue(column, row);
                let grain = 0.35 * patches.at(depth) + 0.65 * strands.at(depth);
                (lost, passed) = (lost + loss * pixel, mix(passed, impedance, fading));
                (db, MIRROR * (impedance - passed).powi(2), variation * grain - lost)
            }));
            for (power, &(db, mirrored, gain)) in power[x..].iter_mut().step_by(width).zip(&echoes) {
                *power = ((from_db(db) + mirrored) * from_db(gain)).min(1.0);
            }
        }
        power
    }
}

/// The whole part of a place that is not negative, and the rest.
fn split(at: f32) -> (usize, f32) {
    let whole = at as i32;
    (whole as usize, at - whole as f32)
}

fn from_db(db: f32) -> f32 {
    (db * (std::f32::consts::LN_10 / 10.0)).exp()
}

fn mix(a: f32, b: f32, share: f32) -> f32 {
    a + (b - a) * share
}

/// One line down a smooth field from -1 to 1, which blends hashes of the points of a lattice.
struct Noise {
    knots: Vec<f32>,
    per_mm: f32,
}

impl Noise {
    /// The lattices' cells in millimetres, along the skin and in depth: for the kneading aside and
    /// down, and for the patches and strands that are too fine to have labels.
    const CELLS: [[f32; 2]; 4] = [[7.0, 4.0], [6.0, 4.0], [4.0, 1.8], [2.0, 0.45]];

    fn new(kind: usize, place: [f32; 2], deepest: f32) -> Self {
        let [wide, deep] = Self::CELLS[kind];
        // Off the origin, so that places are positive, and each kind in a part of its own.
        let [(x, u), (z, w)] = place.map(|mm| Self::cell(mm / wide + 100.0 * (kind + 1) as f32));
        let hash = |x: usize, y: usize, z: usize| {
            let mixed = ((x | y << 10 | z << 20) as u32).wrapping_mul(0x9E37_79B1);
            let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B);
            (mixed ^ mixed >> 13).wrapping_mul(0xC2B2_AE35) as i32 as f32 / i32::MAX as f32
        };
        let edge = |y, z| mix(hash(x, y, z), hash(x + 1, y, z), u);
        let knots = (0..(deepest / deep) as usize + 3).map(|y| mix(edge(y, z), edge(y, z + 1), w)).collect();
        Self { knots, per_mm: 1.0 / deep }
    }

    fn at(&self, depth: f32) -> f32 {
        let (y, share) = Self::cell(depth * self.per_mm);
        mix(self.knots[y], self.knots[y + 1], share)
    }

    /// The cell that a place is in, and the eased share of the way through it.
    fn cell(at: f32) -> (usize, f32) {
        let (cell, share) = split(at);
        (cell, share * share * (3.0 - 2.0 * share))
    }
}
