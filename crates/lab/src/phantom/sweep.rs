//! A probe that slides over a volume of labels, at right angles to its slices.
//!
//! Scatterers are fixed in the tissue, in planes one frame's travel apart, and the beam is several
//! planes thick. So speckle changes only because the probe moves, and returns when the probe does.

use std::collections::BTreeMap;
use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use itertools::izip;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::Label;
use super::echo::Section;
use super::octree::{Grid, Layer};

/// The picture is the largest of its shape that fits in this, across and down.
const FIELD_MM: [f32; 2] = [52.0, 39.0];
const STEP_MM: f64 = 0.15;
/// Steps from the middle to where the probe turns back.
const TRAVEL: i32 = 80;
/// The standard deviation of the beam's amplitude across the planes, and its reach, in steps.
const THICKNESS: f32 = 1.6;
const REACH: i32 = 4;
/// Finer voxels are skipped, since the beam cannot resolve them.
const FINEST_MM: f64 = 0.08;
/// Bounds the memory that a file can ask for.
const DEEPEST_MM: f64 = 400.0;

/// The plane under the probe: up from the middle, down to the other end, and back.
fn position(frame: usize) -> i32 {
    let phase = ((frame + TRAVEL as usize) % (4 * TRAVEL as usize)) as i32;
    TRAVEL - (phase - 2 * TRAVEL).abs()
}

/// The parts of a volume that the probe passes over.
pub struct Track {
    size: [usize; 3],
    spacing: [f64; 3],
    /// Whether each slice's first row is the one at the chest wall.
    wall_first: bool,
    planes: RangeInclusive<i32>,
    /// By slice.
    sections: BTreeMap<usize, Section>,
}

impl Track {
    /// For the first `frames` of a sweep. It must then be given each slice that it wants.
    pub fn new(size: [usize; 3], spacing: [f64; 3], wall_first: bool, frames: u64) -> Result<Self> {
        ensure!(
            spacing.iter().all(|mm| (0.001..=10.0).contains(mm)),
            "its voxels are not 1 µm to 10 mm wide"
        );
        ensure!(
            size[1] as f64 * spacing[1] <= DEEPEST_MM,
            "it is more than {DEEPEST_MM} mm from front to back"
        );
        let positions = (0..frames.min(4 * TRAVEL as u64) as usize).map(position);
        let (low, high) = positions.fold((0, 0), |(low, high), at| (at.min(low), at.max(high)));
        Ok(Self { size, spacing, wall_first, planes: low - REACH..=high + REACH, sections: BTreeMap::new() })
    }

    /// Over the slices `held` of an octree. It asks `layer` only for those that it needs.
    pub fn over_octree(
        grid: &Grid,
        held: &Range<usize>,
        frames: u64,
        mut layer: impl FnMut(usize) -> Result<Layer>,
    ) -> Result<Self> {
        let size = [grid.size[0], grid.size[1], held.len()];
        let mut track = Self::new(size, [grid.voxel.millimetres(); 3], true, frames)?;
        let index = |z: usize| grid.layers(&(held.start + z..held.end)).start;
        for slices in track.slices().chunk_by(|&a, &b| index(a) == index(b)) {
            let layer = layer(index(slices[0]))?;
            slices.iter().try_for_each(|&z| track.add(z, |x, y| layer.label_at([x, y, held.start + z])))?;
        }
        Ok(track)
    }

    /// The slices that it wants, in order.
    pub fn slices(&self) -> Vec<usize> {
        itertools::Itertools::dedup(self.planes.clone().map(|plane| self.slice_of(plane))).collect()
    }

    /// Beyond the volume's ends, the last slice goes on.
    fn slice_of(&self, plane: i32) -> usize {
        let slice = (self.size[2] / 2) as f64 + (f64::from(plane) * STEP_MM / self.spacing[2]).round();
        (slice as usize).min(self.size[2] - 1)
    }

    /// Keeps what the probe sees of slice `z`, whose labels `label_at` gives by column and row.
    pub fn add(&mut self, z: usize, label_at: impl Fn(usize, usize) -> u8) -> Result<()> {
        let [width, height, _] = self.size;
        let strides = [0, 1].map(|axis| (FINEST_MM / self.spacing[axis]).ceil() as usize);
        let seen = ((1.2 * f64::from(FIELD_MM[0]) / self.spacing[0]) as usize).min(width);
        // The patient's right is on the left, as in the phantom's preview.
        let columns = ((width - seen) / 2..(width + seen) / 2).rev().step_by(strides[0]);
        let rows = (0..height).step_by(strides[1]).map(|y| if self.wall_first { height - 1 - y } else { y });
        let labels = Vec::from_iter(itertools::iproduct!(rows, columns.clone()).map(|(y, x)| label_at(x, y)));
        let highest = usize::from(labels.iter().copied().max().unwrap_or(0));
        ensure!(
            highest < Label::COUNT,
            "it holds {highest}, and a phantom's labels end at {}",
            Label::COUNT - 1
        );
        let pitch = [0, 1].map(|axis| (strides[axis] as f64 * self.spacing[axis]) as f32);
        self.sections.insert(z, Section { labels, width: columns.len(), pitch });
        Ok(())
    }

    pub fn meets_tissue(&self) -> bool {
        self.sections.values().any(|section| section.labels.iter().any(|&label| label != Label::Air as u8))
    }
}

/// The mean power of a plane's scatterers, and their real and imaginary parts.
type Plane = [Vec<f32>; 3];

pub(super) struct Sweep {
    track: Track,
    /// Of a plane, with its margins.
    size: [usize; 2],
    above: usize,
    pixel: f32,
    seed: u64,
    /// Those in the beam.
    planes: BTreeMap<i32, Plane>,
}

impl Sweep {
    pub fn new(track: Track, picture: [usize; 2], margins: [usize; 2], seed: u64) -> Self {
        let pixel = (FIELD_MM[0] / picture[0] as f32).min(FIELD_MM[1] / picture[1] as f32);
        let size = [0, 1].map(|axis| picture[axis] + 2 * margins[axis]);
        Self { track, size, above: margins[1], pixel, seed, planes: BTreeMap::new() }
    }

    /// Sums the planes across the beam, for one of the track's frames. They are independent, so
    /// their powers add, and the truth stays exact.
    pub fn look(&mut self, frame: usize, power: &mut [f32], scatterers: &mut [Vec<f32>; 2]) {
        let middle = position(frame);
        let profile = |plane: i32| (-0.5 * ((plane - middle) as f32 / THICKNESS).powi(2)).exp();
        let beam = middle - REACH..=middle + REACH;
        let energy: f32 = beam.clone().map(|plane| profile(plane).powi(2)).sum();
        self.planes.retain(|plane, _| beam.contains(plane));
        let [real, imaginary] = scatterers;
        let mut sums = [power, real, imaginary];
        sums.iter_mut().for_each(|sum| sum.fill(0.0));
        for plane in beam {
            if !self.planes.contains_key(&plane) {
                self.planes.insert(plane, self.scatter(plane));
            }
            let weight = profile(plane) / energy.sqrt();
            for (sums, values, weight) in
                izip!(&mut sums, &self.planes[&plane], [weight * weight, weight, weight])
            {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }

    fn scatter(&self, plane: i32) -> Plane {
        let section = &self.track.sections[&self.track.slice_of(plane)];
        let power = section.power(self.size, self.above, self.pixel, plane as f32 * STEP_MM as f32);
        // The seed's first stream draws the anatomy.
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream((plane + TRAVEL + REACH + 1) as u64);
        let mut draw = |power: &f32| FRAC_1_SQRT_2 * power.sqrt() * random.sample::<f32, _>(StandardNormal);
        let [real, imaginary] = [(); 2].map(|()| power.iter().map(&mut draw).collect());
        [power, real, imaginary]
    }
}
