//! What the stages need to know about the picture: where to work, and how noisy it is there.

mod noise;
mod overlay;
mod region;
mod screen;
mod tracker;

pub(crate) use noise::Noise;
pub(crate) use overlay::{Look, Overlays, RuleFinder};
pub(crate) use region::Area;
pub use region::Region;
pub(crate) use screen::{Change, ScanArea, ScreenTracker, View};
pub(crate) use tracker::NoiseTracker;

/// The estimates that go with one frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scene {
    /// All zero when no noise was found, or no stage asked.
    pub noise: Noise,
    /// Whether this frame continues the last one that the stage saw, with the same chain.
    pub follows: bool,
}

/// Place number `n` of any number that spread evenly below `len`. Steps of the golden ratio cannot
/// fall into step with a picture's rows.
fn scattered(n: usize, len: usize) -> usize {
    ((n as f64 * 0.618_033_988_75).fract() * len as f64) as usize
}
