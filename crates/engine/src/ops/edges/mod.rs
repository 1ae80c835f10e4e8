//! Canny's edges, which `canny` finds and the Hough transforms use.
//!
//! Levels are whole, and so are the blur's weights. Every sum is then exact in a float, and all
//! devices decide alike on every pixel.

pub mod cpu;
pub mod cuda;
pub mod reference;

use std::sync::LazyLock;

use super::window::Taps;
use crate::frame::{Bitmap, link};
use crate::scene::Area;

/// tan 22.5° and the unit that it is given in, as OpenCV has them. Mirrors `kernels/edges.cu`.
const TAN_22: f32 = 13_573.0;
const TAN_UNIT: f32 = 32_768.0;
/// The blur's weights sum to this along each axis.
const BLUR_UNIT: f32 = 256.0;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The squares of the two thresholds, the lower first.
    squares: [f32; 2],
    blur: Taps,
}

impl Settings {
    /// Low, high and sigma, for a chain with no `canny` of its own.
    pub(crate) const USUAL: [f64; 3] = [30.0, 70.0, 1.4];

    pub fn usual() -> Self {
        Self::new(Self::USUAL.map(|value| value as f32))
    }

    pub fn new([low, high, sigma]: [f32; 3]) -> Self {
        let bell = Taps::gaussian(sigma);
        // Rounding the tails' sums, and not each weight, keeps the whole exact.
        let tail = |from: usize| {
            ((from..=bell.reach).map(|at| bell.at(at as isize)).sum::<f32>() * BLUR_UNIT).round()
        };
        let weight = |at: usize| if at == 0 { BLUR_UNIT - 2.0 * tail(1) } else { tail(at) - tail(at + 1) };
        let reach = (1..=bell.reach).take_while(|&at| tail(at) > 0.0).count();
        Self {
            squares: [low.min(high), low.max(high)].map(|threshold| threshold * threshold),
            blur: Taps::new(reach, weight),
        }
    }

    /// No edge is found this near to a pixel outside the region, which therefore never counts.
    /// Beyond the frame, the nearest pixel is repeated.
    pub fn keep_off(&self) -> usize {
        self.blur.reach + 2
    }
}

/// A pixel of an edge. Mirrors `Point` in `kernels/edges.cuh`.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Point {
    /// From the area's corner. Rows are the frame's, also in one field.
    pub x: u16,
    pub y: u16,
    /// Of the gradient, in degrees from 0 to 179.
    pub angle: u32,
}

/// A crest of the gradient's magnitude, and whether it is above the high threshold.
pub(crate) type Crest = (Point, bool);

/// Degrees, for each 64th of a tangent up to 1.
static ARCTANGENTS: LazyLock<[u8; 65]> = LazyLock::new(|| {
    std::array::from_fn(|at| ((at as f64 + 0.5).min(64.0) / 64.0).atan().to_degrees().round() as u8)
});

impl Point {
    /// In its field.
    pub fn place(self, row_step: usize) -> [usize; 2] {
        [self.x.into(), usize::from(self.y) / row_step]
    }

    /// From a place in a field, and the gradient there, which must not be zero.
    #[inline(always)]
    fn new([x, y]: [usize; 2], [across, down]: [i32; 2], row_step: usize, arctangents: &[u8; 65]) -> Self {
        let (run, rise) = (across.unsigned_abs() * row_step as u32, down.unsigned_abs());
        let angle = u32::from(arctangents[(64 * run.min(rise) / run.max(rise)) as usize]);
        let angle = if rise > run { 90 - angle } else { angle };
        Self {
            x: x as u16,
            y: (y * row_step) as u16,
            angle: if across ^ down < 0 { (180 - angle) % 180 } else { angle },
        }
    }
}

/// Hysteresis on all of an area's crests, for when they were found in strips. Returns the edges, and
/// their pixels row after row.
pub(crate) fn link_crests(area: &Area, crests: &[Crest]) -> (Bitmap, Vec<Point>) {
    let [mut weak, mut strong] = [(); 2].map(|()| Bitmap::new([area.rect.width, area.rect.height]));
    for &(point, is_strong) in crests {
        let [x, y] = point.place(area.row_step);
        weak.set(x, y);
        if is_strong {
            strong.set(x, y);
        }
    }
    link(&weak, &mut strong, &mut Vec::new());
    let mut points = Vec::from_iter(
        crests.iter().map(|crest| crest.0).filter(|point| strong.get(point.place(area.row_step))),
    );
    points.sort_unstable_by_key(|point| point.y);
    (strong, points)
}
