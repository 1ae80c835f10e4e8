//! What the stages need to know about the picture: where to work, and how noisy it is there.

mod area;
mod estimator;
pub mod marks;
mod noise;
mod polygon;
mod region;
mod screen;
mod spectrum;
mod tracker;

pub use area::Area;
pub(crate) use estimator::SceneEstimator;
pub use marks::Marks;
pub(crate) use noise::Noise;
pub(crate) use noise::cuda::NoiseMeter;
pub use region::Region;
pub(crate) use screen::{Change, Held, Judged, Reason, ScreenTracker, has_room_for_a_screen};
pub use screen::{Detector, Snapshot, View};
pub use spectrum::Spectrum;
pub(crate) use spectrum::{BASIS, BLOCK};
pub(crate) use tracker::NoiseTracker;

/// The estimates that go with one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scene {
    /// All zero when no noise was found, or no stage asked.
    pub noise: Noise,
    /// Of the plane that the stage is given. It is measured only for a stage that is for video.
    pub spectrum: Spectrum,
    /// Whether this frame continues the last one that the stage saw, with the same chain.
    pub follows: bool,
}

/// Place number `n` of the R2 sequence, any stretch of which covers a rectangle of `size` evenly.
#[inline(always)]
fn even_place(n: u64, size: [usize; 2]) -> [usize; 2] {
    const RATIOS: [u64; 2] = [0xC13F_A9A9_02A6_328F, 0x91E1_0DA5_C79E_7B1C];
    [0, 1].map(|side| (((n.wrapping_mul(RATIOS[side]) >> 32) * size[side] as u64) >> 32) as usize)
}

fn spread_evenly(size: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (0..).map(move |n| even_place(n, size))
}
