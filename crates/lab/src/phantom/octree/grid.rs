//! The voxels, and the cubes that they are grouped in.

use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use crate::phantom::Anatomy;
use crate::phantom::shape::UNITS_PER_MM;

/// A voxel's side, in halves of a micrometre.
#[derive(Clone, Copy)]
pub struct Voxel(u32);

impl Voxel {
    const MICROMETRES: RangeInclusive<f64> = 12.5..=400.0;

    /// About as fine as the simulated scanner's pixels.
    pub const FINE: Self = Self(200);
    pub const COARSE: Self = Self(400);

    pub fn from_micrometres(side: f64) -> Result<Self, &'static str> {
        let is_valid = Self::MICROMETRES.contains(&side) && (2.0 * side).fract() == 0.0;
        is_valid.then_some(Self((2.0 * side) as u32)).ok_or("a voxel is 12.5 to 400 µm, in steps of 0.5")
    }

    pub fn micrometres(self) -> f64 {
        f64::from(self.0) / 2.0
    }

    pub fn millimetres(self) -> f64 {
        f64::from(2 * self.half()) / UNITS_PER_MM
    }

    /// Half the side, in the units of shapes.
    pub(super) fn half(self) -> i32 {
        self.0 as i32
    }
}

impl FromStr for Voxel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_micrometres(text.parse().unwrap_or(f64::NAN))
    }
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub size: [usize; 3],
    pub voxel: Voxel,
}

impl Grid {
    /// No breast's box is longer.
    pub(super) const LONGEST_MM: f64 = 300.0;

    pub fn around(anatomy: &Anatomy, voxel: Voxel) -> Self {
        Self { size: anatomy.extent.map(|mm| (mm / voxel.millimetres()).ceil() as usize), voxel }
    }

    pub fn slice_len(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// A root's side, in voxels. Up to 6.4 mm, few shapes reach into it; and up to 64 voxels, a
    /// layer of the finest phantom fits a small card.
    pub(super) fn side(&self) -> usize {
        1 << ((6400.0 / self.voxel.micrometres()) as usize).min(64).ilog2()
    }

    /// How many roots a layer has, along x and along y.
    pub(super) fn roots(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(self.side()))
    }

    pub(super) fn root_count(&self) -> usize {
        self.roots().iter().product()
    }

    /// The sides of the nodes that are split, level by level, down to 2.
    pub(super) fn levels(&self) -> impl Iterator<Item = usize> + use<> {
        (1..=self.side().ilog2()).rev().map(|power| 1 << power)
    }

    /// The layers that hold `slices`.
    pub fn layers(&self, slices: &Range<usize>) -> Range<usize> {
        slices.start / self.side()..slices.end.div_ceil(self.side())
    }

    /// Roughly how many bytes the octrees of `slices` take. They go by the area of the boundaries,
    /// which is close to proportional to the volume.
    pub fn octree_bytes(&self, slices: &Range<usize>) -> u64 {
        const BYTES_PER_VOXEL_AND_MM: f64 = 0.29;
        let voxels = self.layers(slices).len() * self.side() * self.slice_len();
        (BYTES_PER_VOXEL_AND_MM * self.voxel.millimetres() * voxels as f64) as u64
    }
}
