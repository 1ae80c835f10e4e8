//! A running mean over past frames that follows their motion. A stage runs it on its plane before
//! its own filter. `reference` defines it; `docs/stages.md` explains it.
//!
//! It is a recursion that makes choices, so a difference in rounding would grow from frame to
//! frame. All of it is therefore in integers, and every device gives the same bits.

pub(super) mod cpu;
pub(super) mod cuda;
mod layout;
mod motion;
pub(super) mod reference;
mod sample;
#[cfg(test)]
mod tests;
mod trust;

use super::{Call, Param};
use crate::frame::Rect;
use crate::scene::Noise;

pub(super) const PARAM: Param = Param::number(
    "temporal",
    0.0..=1.0,
    0.0,
    "The weight of past frames, which are moved along with the tissue. It calms flicker, and keeps the stream on one lane.",
);

/// About how much memory it works in on the CPU.
pub(super) fn bytes_per_pixel(weight: f64) -> usize {
    if weight > 0.0 { 16 } else { 0 }
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// The most that the past may count for, from 0 to 1.
    pub weight: f32,
    /// The noise's standard deviation in one frame, in grey levels.
    pub spread: f32,
    /// As [`Noise::grain`].
    pub grain: [f32; 2],
}

impl Settings {
    pub fn new(weight: f32, noise: Noise) -> Self {
        Self { weight, spread: noise.spread, grain: noise.grain }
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
    /// The memory for this call, and whether it holds the frame just before. `None` when there is
    /// nothing to do.
    fn recall(&mut self, call: &Call<'_>, settings: Settings) -> Option<(&mut T, bool)> {
        let (rect, row_step) = (call.area.rect, call.area.row_step);
        if row_step == 1 {
            // In mixed video, the second field would otherwise outlast the progressive frames.
            self.0[1].0 = None;
        }
        let (last, memory) = &mut self.0[rect.y % row_step];
        let place = settings.changes_pixels().then_some((rect, row_step));
        let same_place = std::mem::replace(last, place) == place;
        place.map(|_| (memory, same_place && call.scene.follows))
    }
}
