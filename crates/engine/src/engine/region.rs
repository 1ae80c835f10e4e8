//! Follows the region through a video: the scan area, and the marks on it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::detections::DetectionScheduler;
use super::{RegionReport, Settings};
use crate::device::cuda::{Handover, Remote};
use crate::device::sequence::Sequence;
use crate::device::{Device, Lane, Lanes};
use crate::error::Result;
use crate::frame::{Bitmap, Format, Picture, Rect};
use crate::scene::marks::{Tint, cpu, cuda};
use crate::scene::{Area, Change, Detector, Marks, Region, ScreenTracker, View, has_room_for_a_screen};

/// Frames between measurements of the tissue's tint.
const TINT_GAP: u64 = 10;

/// The region, marks included, for as long as a layout lasts.
#[derive(Clone, Debug, Default)]
pub(super) struct RegionLayout {
    /// One for each field.
    pub areas: Arc<[Area]>,
    pub region: RegionReport,
    /// The frame's width and height.
    pub size: [usize; 2],
}

impl RegionLayout {
    pub fn new(view: View, areas: Vec<Area>, format: Format) -> Self {
        let (bounds, count) = Area::measure(&areas);
        let share = count as f64 / (format.width * format.height) as f64;
        Self {
            areas: areas.into(),
            region: RegionReport::new(view, bounds, share),
            size: [format.width, format.height],
        }
    }
}

/// What is known of one frame's marks.
pub(super) enum MarkPlan {
    /// They are filtered with the rest.
    None,
    /// For each area, its pixels that are no mark.
    Found(Vec<Arc<Bitmap>>),
    /// The frame's own GPU is to find them, in each area.
    OnCard(Vec<cuda::Search>),
}

pub(super) struct RegionTracker {
    tracker: ScreenTracker,
    detections: DetectionScheduler,
    layout: RegionLayout,
    /// The interlacing and the blanking that the layout was made for.
    made_for: Option<(bool, bool)>,
    /// A CPU among the lanes. It finds the marks for all of them, so that every frame has the same kind.
    cpu: Option<Arc<Lane>>,
    finders: Vec<cpu::Finder>,
    sequences: Vec<Sequence<Handover>>,
    tint: Option<Tint>,
    frames: u64,
}

impl RegionTracker {
    pub fn new(lanes: &Lanes, detector: Arc<Mutex<Detector>>) -> Self {
        Self {
            tracker: ScreenTracker::default(),
            detections: DetectionScheduler::new(lanes.lanes[0].clone(), detector),
            layout: RegionLayout::default(),
            made_for: None,
            cpu: lanes.lanes.iter().find(|lane| matches!(lane.device, Device::Cpu(_))).cloned(),
            finders: Vec::new(),
            sequences: Vec::new(),
            tint: None,
            frames: 0,
        }
    }

    /// Whether the last frame, if it came again and again, would keep its area.
    pub fn is_settled(&self) -> bool {
        !self.tracker.is_drifting() && !self.detections.is_following_drift()
    }

    /// The pixels that every frame is watched at.
    pub fn runs(&self, frame: Format) -> impl Iterator<Item = Rect> {
        self.tracker.sample_points(frame).map(|[x, y]| Rect { x, y, width: 3, height: 1 })
    }

    pub fn first_area(&self) -> Option<&Area> {
        self.layout.areas.first()
    }

    /// What the stages lay their grids on.
    pub fn rect(&self) -> Option<Rect> {
        self.first_area().map(|area| area.rect)
    }

    /// Takes the next frame. The region and the marks of `settings` must stay the same.
    pub fn follow(
        &mut self,
        picture: &mut Picture<'_>,
        remote: &mut Remote<'_>,
        settings: &Settings,
    ) -> Result<(Change, RegionLayout, MarkPlan)> {
        let (format, keeps_marks) = (picture.input().format(), settings.marks_in_force() == Marks::Keep);
        // In a region that was given, the view still decides whether colour can be Doppler.
        let mut change = Change::None;
        if settings.region.is_auto() || keeps_marks {
            change = self.detections.advance(&mut self.tracker, picture, remote, settings)?;
        }
        let wanted = Some((format.interlaced, settings.blank_outside));
        if change != Change::None || self.made_for != wanted {
            (self.layout, self.made_for) = (self.lay_out(settings, format)?, wanted);
            tracing::debug!("the region is now {}", self.layout.region.to_json());
            // The places that were fetched were those of the old layout.
            remote.fetch_all(picture)?;
            self.forget_marks();
            self.tint.take_if(|_| change == Change::Layout);
        }
        let is_taken_whole = settings.region.is_auto() && self.layout.region.view == View::Picture;
        let has_use_for_marks = !settings.chain.steps().is_empty() || settings.draw_region;
        let marks = if keeps_marks && has_use_for_marks && !is_taken_whole && has_room_for_a_screen(format) {
            if self.is_tint_due() && picture.chroma_shift().is_some() {
                remote.fetch_all(picture)?;
            }
            self.mark(picture)
        } else {
            self.forget_marks();
            MarkPlan::None
        };
        self.frames += 1;
        Ok((if settings.region.is_auto() { change } else { Change::None }, self.layout.clone(), marks))
    }

    fn is_tint_due(&self) -> bool {
        self.tint.is_none() || self.frames.is_multiple_of(TINT_GAP)
    }

    fn forget_marks(&mut self) {
        self.finders.clear();
        self.sequences.clear();
    }

    fn lay_out(&self, settings: &Settings, format: Format) -> Result<RegionLayout> {
        let region = &settings.region;
        if !region.is_auto() {
            let is_picture = match settings.marks_in_force() {
                Marks::Keep => self.tracker.view() == View::Picture,
                Marks::Filter => *region == Region::full(),
            };
            let view = if is_picture { View::Picture } else { View::Scan };
            return Ok(RegionLayout::new(view, region.areas(format)?, format));
        }
        let mut layout = match self.tracker.lay_out(region.guides(format), format) {
            (View::Picture, _) if !settings.blank_outside => {
                RegionLayout::new(View::Picture, region.areas(format)?, format)
            }
            (view, areas) => RegionLayout::new(view, areas, format),
        };
        layout.region.is_doubtful = self.tracker.is_doubtful() && region.guides(format).is_empty();
        Ok(layout)
    }

    fn mark(&mut self, picture: &Picture<'_>) -> MarkPlan {
        let RegionLayout { areas, region, .. } = &self.layout;
        let Some(first) = areas.first() else { return MarkPlan::None };
        let tint = *self.tint.insert(match self.tint {
            Some(tint) if !self.is_tint_due() => tint,
            old => {
                let fresh = Tint::measure(picture, first, region.view == View::Picture);
                old.map_or(fresh, |old| old.or_changed(fresh))
            }
        });
        let Some(Lane { device: Device::Cpu(cpu), .. }) = self.cpu.as_deref() else {
            self.sequences.resize_with(areas.len(), Default::default);
            return MarkPlan::OnCard(
                self.sequences.iter_mut().map(|frames| cuda::Search { tint, past: frames.next() }).collect(),
            );
        };
        if self.finders.is_empty() {
            self.finders.extend(areas.iter().map(|area| cpu::Finder::new(area, picture.input().format())));
        }
        MarkPlan::Found(
            self.finders.iter_mut().map(|finder| finder.unmarked(cpu, picture, tint).into()).collect(),
        )
    }
}
