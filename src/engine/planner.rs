//! All that carries over from frame to frame. It advances in frame order, before a frame is dealt
//! to a lane, which is why the number of lanes cannot change the output.

use std::sync::Arc;

use crate::error::Result;
use crate::frame::{Format, PlaneRef, Range};
use crate::scene::{Area, NoiseTracker, Region, Scene};
use crate::stage::{Call, Chain};

/// What to do to each frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The stages to run.
    pub chain: Chain,
    /// Where to run them.
    pub region: Region,
}

impl Settings {
    /// Runs `chain` in `region`.
    pub fn new(chain: Chain, region: Region) -> Self {
        Self { chain, region }
    }
}

/// Everything that a lane needs to filter one frame.
pub(super) struct Order {
    pub chain: Arc<Chain>,
    pub areas: Arc<[Area]>,
    pub range: Range,
    pub scene: Scene,
}

impl Order {
    /// One for each step of the chain.
    pub fn calls<'a>(&'a self, area: &'a Area) -> impl Iterator<Item = Call<'a>> + Send {
        self.chain.0.iter().map(move |step| Call { values: &step.values, scene: self.scene, area })
    }
}

pub(super) struct Planner {
    chain: Arc<Chain>,
    region: Region,
    /// What was learnt from the frames since the format or the region last changed.
    history: Option<History>,
}

struct History {
    format: Format,
    areas: Arc<[Area]>,
    range: Range,
    noise: NoiseTracker,
    /// Whether the last frame went through this same chain.
    follows: bool,
}

impl Planner {
    pub fn new(settings: Settings) -> Self {
        Self { chain: Arc::new(settings.chain), region: settings.region, history: None }
    }

    pub fn set(&mut self, settings: Settings) {
        // A chain that does not ask for the noise lets the estimate go stale.
        let history =
            self.history.take().filter(|_| settings.region == self.region && self.chain.needs_noise());
        let same_chain = settings.chain == *self.chain;
        let history = history.map(|history| History { follows: history.follows && same_chain, ..history });
        *self = Self { history, ..Self::new(settings) };
    }

    pub fn forget(&mut self) {
        self.history = None;
    }

    pub fn plan(&mut self, plane: PlaneRef<'_>) -> Result<Order> {
        let format = plane.format();
        let history = match self.history.take() {
            Some(history) if history.format == format => history,
            // Mixed video changes its interlacing by the frame, and is still one scene.
            Some(history) if history.format.interlaced(format.interlaced) == format => {
                History { format, areas: self.region.areas(format)?.into(), ..history }
            }
            _ => {
                let areas = self.region.areas(format)?.into();
                History { format, areas, range: format.range, noise: NoiseTracker::default(), follows: false }
            }
        };
        let history = self.history.insert(history);
        if format.range == Range::Used && !self.chain.0.is_empty() {
            history.range = history.range.union(plane.used_range());
        }
        let mut scene = Scene { follows: std::mem::replace(&mut history.follows, true), ..Scene::default() };
        if let Some(area) = history.areas.first().filter(|_| self.chain.needs_noise()) {
            let part = plane.part(area.rect, area.row_step).with_range(history.range);
            scene.noise = history.noise.observe(part, area);
        }
        Ok(Order { chain: self.chain.clone(), areas: history.areas.clone(), range: history.range, scene })
    }
}
