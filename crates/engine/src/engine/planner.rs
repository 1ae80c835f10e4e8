//! All that carries over from frame to frame. It advances in frame order, on the caller's
//! thread, which is why the number of lanes cannot change the output.

use std::sync::Arc;

use parking_lot::Mutex;

use super::region::{MarkPlan, RegionLayout, RegionTracker};
use super::{Batching, Settings};
use crate::chain::{Chain, Step};
use crate::device::Lanes;
use crate::device::cpu::Group;
use crate::device::cuda::{Carrier, Remote, Rows};
use crate::error::Result;
use crate::frame::{Format, Picture, Range};
use crate::scene::{Area, Change, Detector, NoiseTracker, Scene, SceneEstimator};
use crate::strips::Strips;

/// What a lane needs to filter one frame.
pub(super) struct FramePlan {
    pub chain: Arc<Chain>,
    pub layout: RegionLayout,
    pub marks: MarkPlan,
    pub range: Range,
    /// On the CPU, the part of the threads that the frame is to run on, if not all.
    pub group: Option<Group>,
    /// The frame's planes on a card, if they stand in for the picture's.
    pub on_card: Vec<Rows>,
    pub carrier: Carrier,
    /// As far as it is known.
    pub scene: Scene,
    pub draw_region: bool,
    pub blank_outside: bool,
    pub in_strips: bool,
}

impl FramePlan {
    /// About how long its stages take, in iterations of `tv` on one pixel.
    pub fn work(&self) -> usize {
        self.layout.areas.iter().map(|area| area.rect.width * area.rect.height).sum::<usize>()
            * self.chain.cost() as usize
    }

    /// What a stage remembers is several times the size of a frame, so handing it from card to card would
    /// cost more than the other lanes could save. Such frames all go to one processor. So do frames that
    /// are split into strips, since each needs every lane.
    pub fn stays_home(&self) -> bool {
        self.chain.remembers() || self.in_strips
    }

    /// Whether the host reads or writes pixels once the frame is planned.
    pub fn needs_host(&self) -> bool {
        let is_drawn_on =
            self.draw_region || self.blank_outside || self.chain.steps().iter().any(Step::is_detector);
        is_drawn_on || self.chain.is_for_video()
    }

    /// Where the noise is measured, if a stage asks for it.
    pub fn noise_area(&self) -> Option<&Area> {
        self.layout.areas.first().filter(|_| self.chain.needs_noise())
    }
}

pub(super) struct Planner {
    /// The settings' chain, in a form that plans can share.
    chain: Arc<Chain>,
    settings: Settings,
    lanes: Lanes,
    /// What was learnt from the frames since the format or the region last changed.
    history: Option<History>,
    /// Its memory outlasts the history, since unrelated pictures would each have to set it up.
    detector: Arc<Mutex<Detector>>,
}

struct History {
    format: Format,
    range: Range,
    region: RegionTracker,
    noise: NoiseTracker,
    /// Whether the last frame went through this same chain, in the same rectangle.
    follows: bool,
}

impl Planner {
    pub fn new(settings: Settings, lanes: &Lanes) -> Self {
        Self {
            chain: Arc::new(settings.chain.clone()),
            settings,
            lanes: lanes.clone(),
            history: None,
            detector: Arc::default(),
        }
    }

    pub fn set(&mut self, settings: Settings) {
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
        self.history.as_ref().is_none_or(|history| history.region.is_settled())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The plan lacks the noise, which must then be measured with [`Planner::noise_tracker`]. After an error,
    /// nothing is remembered.
    pub fn plan(&mut self, picture: &mut Picture<'_>, remote: &mut Remote<'_>) -> Result<FramePlan> {
        let (settings, format) = (&self.settings, picture.input().format());
        self.history.take_if(|_| settings.batching == Batching::Unrelated);
        // Mixed video changes its interlacing by the frame, and is still one scene.
        let known =
            self.history.take().filter(|history| history.format.interlaced(format.interlaced) == format);
        let mut history = known.unwrap_or_else(|| History {
            format,
            range: format.range,
            region: RegionTracker::new(&self.lanes, self.detector.clone()),
            noise: NoiseTracker::default(),
            follows: false,
        });
        remote.fetch(picture, || {
            let area = history.region.first_area().filter(|_| self.chain.needs_noise());
            history.region.runs(format).chain(area.into_iter().flat_map(|area| history.noise.runs(area)))
        })?;
        if format.range == Range::Used {
            remote.fetch_all(picture)?;
            history.range = history.range.union(picture.input().used_range());
        }
        let (range, before) = (history.range, history.region.rect());
        let (change, layout, marks) =
            history.region.follow(&mut picture.reborrow().with_range(range), remote, settings)?;
        if change == Change::Layout {
            history.noise = NoiseTracker::default();
        }
        let follows = std::mem::replace(&mut history.follows, true)
            && change != Change::Layout
            && history.region.rect() == before;
        self.history = Some(history);
        let in_strips = settings.split_strips && Strips::suit(self.chain.steps());
        let (chain, &Settings { draw_region, blank_outside, .. }) = (self.chain.clone(), settings);
        let scene = Scene { follows, ..Scene::default() };
        Ok(FramePlan {
            chain,
            layout,
            marks,
            range,
            group: None,
            on_card: Vec::new(),
            carrier: Carrier::default(),
            scene,
            draw_region,
            blank_outside,
            in_strips,
        })
    }

    pub fn noise_tracker(&mut self) -> Option<&mut NoiseTracker> {
        self.history.as_mut().map(|history| &mut history.noise)
    }

    /// For a frame that runs on another thread, or that is on a card.
    pub fn plan_with_noise(
        &mut self,
        picture: &mut Picture<'_>,
        remote: &mut Remote<'_>,
    ) -> Result<FramePlan> {
        let plan = self.plan(picture, remote)?;
        if let Some((noise, area)) = self.noise_tracker().zip(plan.noise_area())
            && remote.is_partial()
        {
            let input = picture.input().with_range(plan.range);
            if let Some(noise) = noise.observe_runs(input.part(area.rect, area.row_step), area) {
                return Ok(FramePlan { scene: Scene { noise, ..plan.scene }, ..plan });
            }
            remote.fetch_all(picture)?;
        }
        let scene = SceneEstimator::new(plan.scene)
            .measuring_noise(self.noise_tracker(), plan.noise_area())
            .scene(picture.input().with_range(plan.range));
        Ok(FramePlan { scene, ..plan })
    }
}
