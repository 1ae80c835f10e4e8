//! All that carries over from frame to frame. It advances in frame order, on the caller's
//! thread, which is why the number of lanes cannot change the output.

use std::sync::Arc;

use crate::error::Result;
use crate::frame::{Format, Picture, Range};
use crate::scene::{
    Area, Change, Look, Noise, NoiseTracker, Region, RuleFinder, ScanArea, ScreenTracker, View,
};
use crate::stage::{Chain, Step};

/// Frames between measurements of the tissue's look, which follow a change of its tint or grain.
const LOOK_GAP: u64 = 10;

/// What to do to each frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The stages to run.
    pub chain: Chain,
    /// Where to run them.
    pub region: Region,
    /// Whether to draw the outline of the pixels that are filtered.
    pub draw_region: bool,
    /// Whether to make all that is outside the region black. It does not de-identify a picture:
    /// text inside the scan area stays.
    pub blank_outside: bool,
    /// Whether the lanes share each frame's edges and Hough transforms in strips of rows, in place
    /// of taking a frame each. The result is the same.
    pub split_strips: bool,
}

impl Settings {
    /// Runs `chain` in `region`.
    pub fn new(chain: Chain, region: Region) -> Self {
        Self { chain, region, ..Self::default() }
    }
}

/// What a lane needs to filter one frame, but for its noise.
pub(super) struct Order {
    pub chain: Arc<Chain>,
    pub areas: Arc<[Area]>,
    /// On a scanner's screen, what the lane needs to take the overlays out of `areas`.
    pub screen: Option<(Arc<ScanArea>, Look)>,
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
    /// What was learnt from the frames since the format or the region last changed.
    history: Option<History>,
}

struct History {
    format: Format,
    areas: Arc<[Area]>,
    range: Range,
    noise: NoiseTracker,
    screen: ScreenTracker,
    /// The screen's view, within the region's guides.
    view: View,
    look: Option<Look>,
    rules: RuleFinder,
    frames: u64,
    /// Whether the last frame went through this same chain, in the same rectangle.
    follows: bool,
}

impl Planner {
    pub fn new(settings: Settings) -> Self {
        Self { chain: Arc::new(settings.chain.clone()), settings, history: None }
    }

    pub fn set(&mut self, settings: Settings) {
        let mut history = self.history.take().filter(|_| settings.region == self.settings.region);
        if let Some(history) = &mut history {
            history.follows &= settings.chain == *self.chain;
            // A chain that does not ask for the noise lets the estimate go stale.
            if !self.chain.needs_noise() {
                history.noise = NoiseTracker::default();
            }
        }
        *self = Self { history, ..Self::new(settings) };
    }

    pub fn forget(&mut self) {
        self.history = None;
    }

    pub fn plan(&mut self, picture: &Picture<'_>) -> Result<Order> {
        let Settings { ref region, draw_region, blank_outside, .. } = self.settings;
        let format = picture.input().format();
        let history = match self.history.take() {
            Some(history) if history.format == format => history,
            // Mixed video changes its interlacing by the frame, and is still one scene.
            Some(mut history) if history.format.interlaced(format.interlaced) == format => {
                history.format = format;
                history.screen.reweave(format);
                history.lay_out(region)?;
                history
            }
            _ => History::new(format, region)?,
        };
        let history = self.history.insert(history);
        let has_work = !self.chain.0.is_empty() || draw_region || blank_outside;
        if format.range == Range::Used && has_work {
            history.range = history.range.union(picture.input().used_range());
        }
        let screen = if region.is_auto() && has_work { history.watch(picture, region)? } else { None };
        let follows = std::mem::replace(&mut history.follows, true);
        let (chain, areas, range) = (self.chain.clone(), history.areas.clone(), history.range);
        let in_strips = self.settings.split_strips && chain.0.iter().any(Step::uses_edges);
        Ok(Order { chain, areas, screen, range, follows, draw_region, blank_outside, in_strips })
    }

    /// The noise of the picture that was just planned. Call it once for each.
    pub fn noise(&mut self, picture: &Picture<'_>) -> Noise {
        let Some(History { areas, range, noise, .. }) = &mut self.history else { return Noise::default() };
        let area = areas.first().filter(|_| self.chain.needs_noise());
        area.map_or_else(Noise::default, |area| {
            noise.observe(picture.input().with_range(*range).part(area.rect, area.row_step), area)
        })
    }
}

impl History {
    fn new(format: Format, region: &Region) -> Result<Self> {
        Ok(Self {
            format,
            areas: region.areas(format)?.into(),
            range: format.range,
            noise: NoiseTracker::default(),
            screen: ScreenTracker::default(),
            view: View::default(),
            look: None,
            rules: RuleFinder::default(),
            frames: 0,
            follows: false,
        })
    }

    fn lay_out(&mut self, region: &Region) -> Result<()> {
        self.view = self.screen.view().within(region.guides(self.format), self.format);
        self.areas = match &self.view {
            View::Picture => region.areas(self.format)?.into(),
            View::Idle => Arc::default(),
            View::Scan(scan) => scan.areas.clone(),
        };
        Ok(())
    }

    /// Follows the screen's layout, and returns the scan area if there is one.
    fn watch(&mut self, picture: &Picture<'_>, region: &Region) -> Result<Option<(Arc<ScanArea>, Look)>> {
        let plane = picture.input().with_range(self.range);
        let change = self.screen.observe(plane);
        // Guides make a scan area even of a picture in which the tracker never finds one.
        if change != Change::None || self.frames == 0 {
            let rect = |areas: &[Area]| areas.first().map(|area| area.rect);
            let before = rect(&self.areas);
            self.lay_out(region)?;
            self.follows &= change != Change::Layout && rect(&self.areas) == before;
        }
        if change == Change::Layout {
            (self.noise, self.look) = (NoiseTracker::default(), None);
        }
        self.frames += 1;
        let View::Scan(scan) = &self.view else { return Ok(None) };
        let look = match self.look {
            Some(look) if change == Change::None && !self.frames.is_multiple_of(LOOK_GAP) => look,
            old => {
                let fresh = Look::measure(picture, plane, scan);
                let mut look = old.map_or(fresh, |old| old.or_changed(fresh));
                // Only a picture in colour can have a colour box.
                if picture.chroma_shift().is_some() {
                    self.rules.update(&mut look.rules, plane, scan);
                }
                look
            }
        };
        self.look = Some(look);
        Ok(Some((scan.clone(), look)))
    }
}
