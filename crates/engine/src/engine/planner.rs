//! All that carries over from frame to frame. It advances in frame order, on the caller's
//! thread, which is why the number of lanes cannot change the output.

use std::sync::Arc;

use super::follower::{Follower, Marking, Selection};
use super::{Lanes, Settings};
use crate::error::Result;
use crate::frame::{Format, Picture, Range};
use crate::scene::{Change, Noise, NoiseTracker};
use crate::stage::{Chain, Step};

/// What a lane needs to filter one frame, but for its noise.
pub(super) struct Order {
    pub chain: Arc<Chain>,
    pub selection: Selection,
    pub marking: Marking,
    pub range: Range,
    /// As in [`Scene`](crate::scene::Scene).
    pub follows: bool,
    pub draw_region: bool,
    pub blank_outside: bool,
    pub in_strips: bool,
}

pub(super) struct Planner {
    /// The settings' chain, in a form that orders can share.
    chain: Arc<Chain>,
    settings: Settings,
    lanes: Lanes,
    /// What was learnt from the frames since the format or the region last changed.
    history: Option<History>,
}

struct History {
    format: Format,
    range: Range,
    follower: Follower,
    noise: NoiseTracker,
    /// Whether the last frame went through this same chain, in the same rectangle.
    follows: bool,
}

impl Planner {
    pub fn new(settings: Settings, lanes: &Lanes) -> Self {
        let settings = settings.resolved();
        Self { chain: Arc::new(settings.chain.clone()), settings, lanes: lanes.clone(), history: None }
    }

    pub fn set(&mut self, settings: Settings) {
        let settings = settings.resolved();
        let place = |settings: &Settings| (settings.region.clone(), settings.marks_in_force());
        self.history.take_if(|_| place(&settings) != place(&self.settings));
        if let Some(history) = &mut self.history {
            history.follows &= settings.chain == *self.chain;
            // A chain that does not ask for the noise lets the estimate go stale.
            if !self.chain.needs_noise() {
                history.noise = NoiseTracker::default();
            }
        }
        (self.chain, self.settings) = (Arc::new(settings.chain.clone()), settings);
    }

    pub fn forget(&mut self) {
        self.history = None;
    }

    pub fn is_settled(&self) -> bool {
        self.history.as_ref().is_none_or(|history| history.follower.is_settled())
    }

    /// After an error, nothing is remembered.
    pub fn plan(&mut self, picture: &mut Picture<'_>) -> Result<Order> {
        let (settings, format) = (&self.settings, picture.input().format());
        // Mixed video changes its interlacing by the frame, and is still one scene.
        let known =
            self.history.take().filter(|history| history.format.interlaced(format.interlaced) == format);
        let mut history = known.unwrap_or_else(|| History {
            format,
            range: format.range,
            follower: Follower::new(&self.lanes),
            noise: NoiseTracker::default(),
            follows: false,
        });
        if format.range == Range::Used {
            history.range = history.range.union(picture.input().used_range());
        }
        let (range, before) = (history.range, history.follower.rect());
        let (change, selection, marking) =
            history.follower.follow(&picture.reborrow().with_range(range), settings)?;
        if change == Change::Layout {
            history.noise = NoiseTracker::default();
        }
        let follows = std::mem::replace(&mut history.follows, true)
            && change != Change::Layout
            && history.follower.rect() == before;
        self.history = Some(history);
        let in_strips = settings.split_strips && self.chain.0.iter().any(Step::uses_edges);
        let (chain, &Settings { draw_region, blank_outside, .. }) = (self.chain.clone(), settings);
        Ok(Order { chain, selection, marking, range, follows, draw_region, blank_outside, in_strips })
    }

    /// The noise of the picture that was just planned. Call it once for each.
    pub fn noise(&mut self, picture: &Picture<'_>) -> Noise {
        let Some(History { follower, range, noise, .. }) = &mut self.history else { return Noise::default() };
        let area = follower.areas().first().filter(|_| self.chain.needs_noise());
        area.map_or_else(Noise::default, |area| {
            noise.observe(picture.input().with_range(*range).part(area.rect, area.row_step), area)
        })
    }
}
