//! A running mean over past frames that follows their motion. A stage runs it on its plane before
//! its own filter. `reference` defines it; `docs/stages.md` explains it.
//!
//! It is a recursion that makes choices, so a difference in rounding would grow from frame to
//! frame. All of it is therefore in integers, and every device gives the same bits.

pub(crate) mod cpu;
pub(crate) mod cuda;
mod layout;
mod motion;
pub(crate) mod reference;
mod sample;
#[cfg(test)]
mod tests;
mod trust;

use crate::frame::Rect;
use crate::scene::{Area, Scene};

/// About how long it takes, in iterations of `tv`.
pub(crate) const COST: f32 = 24.0;
/// About how much memory it works in on the CPU.
pub(crate) const BYTES_PER_PIXEL: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The most that the past may count for, from 0 to 1.
    pub weight: f32,
    /// The noise's standard deviation in one frame, in grey levels.
    pub spread: f32,
    /// The speckle's size in pixels, across and down.
    pub grain: [f32; 2],
    /// As [`Scene::follows`].
    pub follows: bool,
}

impl Settings {
    pub fn new(weight: f32, scene: Scene) -> Self {
        Self { weight, spread: scene.noise.spread, grain: scene.noise.grain, follows: scene.follows }
    }

    fn changes_pixels(self) -> bool {
        /// Less noise than this is rounding.
        const LEAST_SPREAD: f32 = 0.25;
        self.weight > 0.0 && self.spread >= LEAST_SPREAD
    }
}

/// What is remembered of each field, and the rectangle that it is of.
#[derive(Default)]
struct Fields<T>([(Option<(Rect, usize)>, T); 2]);

impl<T> Fields<T> {
    /// The memory for this area, and whether it holds the frame just before. `None` when there is
    /// nothing to do.
    fn recall(&mut self, area: &Area, settings: Settings) -> Option<(&mut T, bool)> {
        let (rect, row_step) = (area.rect, area.row_step);
        if row_step == 1 {
            // In mixed video, the second field would otherwise outlast the progressive frames.
            self.0[1].0 = None;
        }
        let (last, memory) = &mut self.0[rect.y % row_step];
        let place = settings.changes_pixels().then_some((rect, row_step));
        let same_place = std::mem::replace(last, place) == place;
        place.map(|_| (memory, same_place && settings.follows))
    }
}
