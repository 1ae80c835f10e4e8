//! How strongly each place in a section of the breast echoes, under a flat probe.

use itertools::iproduct;

use super::Label;

/// By label: the echo in dB below white, how far that varies within the tissue, the acoustic
/// impedance above fat's, and the dB lost to each millimetre beyond what the scanner's gain restores.
const TISSUES: [[f32; 4]; Label::COUNT] = [
    [-50.0, 0.0, 0.0, 0.0],
    [-17.0, 2.0, 1.0, 0.0],
    [-33.0, 5.0, 0.0, 0.08],
    [-21.0, 8.0, 0.6, 0.16],
    [-19.0, 6.0, 0.9, 0.16],
    [-41.0, 3.0, 0.4, 1.0],
    [-58.0, 0.0, 0.3, -0.7],
];
/// The chest wall, behind the phantom.
const MUSCLE: [f32; 4] = [-30.0, 12.0, 0.8, 0.3];
/// The power from a boundary that faces the probe, for a unit step of impedance in a millimetre.
const MIRROR: f32 = 0.003;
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
        let at = |x: usize, y: usize| match self.labels.get(y * self.width + x.min(self.width - 1)) {
            Some(&label) => TISSUES[usize::from(label)],
            None => MUSCLE,
        };
        let (left, top) = (x as usize, y as usize);
        let [a, b, c, d] = [at(left, top), at(left + 1, top), at(left, top + 1), at(left + 1, top + 1)];
        let (across, down) = (x - left as f32, y - top as f32);
        std::array::from_fn(|i| mix(mix(a[i], b[i], across), mix(c[i], d[i], across), down))
    }

    /// The mean echo power at each of `size` pixels of `pixel` millimetres, of which the first
    /// `above` rows are in the probe. The section lies `along` millimetres into the sweep.
    pub fn power(&self, size: [usize; 2], above: usize, pixel: f32, along: f32) -> Vec<f32> {
        let ([width, height], surface) = (size, self.surface());
        let last = (self.width - 1) as f32;
        let mut beams = Vec::from_iter((0..width).map(|x| {
            let across = (x as f32 - width as f32 / 2.0) * pixel;
            let column = (last / 2.0 + across / self.pitch[0]).clamp(0.0, last);
            let top = mix(surface[column as usize], surface[column.ceil() as usize], column.fract());
            Beam { across, column, top, loss: 0.0, impedance: None }
        }));
        // A boundary is as bright whether it lies between two voxels or two pixels.
        let blur = (self.pitch[1] / pixel).max(1.0);
        let mut power = Vec::with_capacity(width * height);
        for (y, x) in iproduct!(0..height, 0..width) {
            let (beam, depth) = (&mut beams[x], (y as f32 - above as f32) * pixel);
            let row = (beam.top + depth / self.pitch[1]).clamp(0.0, self.rows() as f32);
            let [db, variation, impedance, loss] = self.tissue(beam.column, row);
            let step = (impedance - beam.impedance.replace(impedance).unwrap_or(impedance)) * blur;
            let mirrored = MIRROR * step * step / (blur * pixel).max(0.1).powi(2) / 4.0;
            beam.loss += loss * pixel;
            let scattered = from_db(db + variation * grain([beam.across, depth, along]));
            power.push(((scattered + mirrored) * from_db(-beam.loss.min(60.0))).min(1.0));
        }
        power
    }
}

/// One line of the picture, on its way down.
struct Beam {
    across: f32,
    column: f32,
    top: f32,
    loss: f32,
    impedance: Option<f32>,
}

fn from_db(db: f32) -> f32 {
    (db * (std::f32::consts::LN_10 / 10.0)).exp()
}

fn mix(a: f32, b: f32, share: f32) -> f32 {
    a + (b - a) * share
}

/// Structure too fine to have labels, from -1 to 1: wavy strands that lie along the skin.
fn grain([x, y, z]: [f32; 3]) -> f32 {
    let patches = noise([x / 5.0, y / 2.5, z / 5.0]);
    0.4 * patches + 0.6 * noise([x / 2.4, (y + 0.9 * patches) / 0.55, z / 2.4])
}

/// A smooth blend of hashes of the whole places around `place`.
fn noise(place: [f32; 3]) -> f32 {
    // Off the origin, so that truncating rounds down.
    let place = place.map(|at| at + 256.0);
    let [x, y, z] = place.map(|at| at as u32);
    let [u, v, w] = place.map(|at| at - (at as u32) as f32).map(|t| t * t * (3.0 - 2.0 * t));
    let hash = |x: u32, y: u32, z: u32| {
        let mixed = (x | y << 10 | z << 20).wrapping_mul(0x9E37_79B1);
        let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B);
        (mixed ^ mixed >> 13).wrapping_mul(0xC2B2_AE35) as i32 as f32 / i32::MAX as f32
    };
    let line = |y, z| mix(hash(x, y, z), hash(x + 1, y, z), u);
    let plane = |z| mix(line(y, z), line(y + 1, z), v);
    mix(plane(z), plane(z + 1), w)
}
