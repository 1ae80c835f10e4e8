//! What the engine says of a finished frame.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::painting;
use super::region::{MarkPlan, RegionLayout};
use crate::chain::Findings;
use crate::frame::{Bitmap, Format, Picture, Rect};
use crate::scene::{Area, Region, Scene, View};
use crate::stage::{Circle, Class, Finding, Line, Statistics};

/// What the engine found in a frame.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The estimate of the noise, if a stage asked for one.
    pub sigma: Option<f32>,
    /// The results of measuring stages as JSON, under their names. Methods such as [`Report::lines`] give
    /// them typed.
    pub findings: Map<String, Value>,
    /// Where it worked.
    pub region: RegionReport,
    /// Whether blanking found no scan to keep, and so made the whole frame black.
    pub is_black: bool,
    #[doc(hidden)]
    pub scene: Scene,
    typed: Findings,
    pub(super) layout: RegionLayout,
    /// For each area, its pixels that are no mark. It is empty if marks were not looked for.
    pub(super) unmarked: Vec<Arc<Bitmap>>,
}

/// The region in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RegionReport {
    /// What the frame was taken for.
    pub view: View,
    /// The region's bounding box, if there is a region.
    pub bounds: Option<Rect>,
    /// The part of the frame that was filtered, from 0 to 1.
    pub share: f64,
    /// Whether `auto` hesitated over the view or the scan area.
    pub is_doubtful: bool,
}

impl RegionReport {
    /// One that is not doubtful.
    pub fn new(view: View, bounds: Option<Rect>, share: f64) -> Self {
        Self { view, bounds, share, is_doubtful: false }
    }

    /// The bounding box as x, y, width and height. They are all 0 if there is no region.
    pub fn xywh(&self) -> [usize; 4] {
        self.bounds.map_or([0; 4], |rect| [rect.x, rect.y, rect.width, rect.height])
    }

    /// As results, messages and the daemon give it: `view`, `box` and `share`.
    pub fn to_json(&self) -> Value {
        json!({ "view": self.view.name(), "box": self.xywh(), "share": (self.share * 1e4).round() / 1e4 })
    }
}

impl Report {
    pub(super) fn of(layout: &RegionLayout, marks: &MarkPlan) -> Self {
        let unmarked = if let MarkPlan::Found(unmarked) = marks { unmarked.clone() } else { Vec::new() };
        Self { region: layout.region, layout: layout.clone(), unmarked, ..Self::default() }
    }

    /// For a frame that is filtered whole.
    pub(super) fn of_whole(format: Format) -> Self {
        let areas = vec![Area { rect: format.bounds(), row_step: 1, mask: None }];
        Self::of(&RegionLayout::new(View::Picture, areas, format), &MarkPlan::None)
    }

    pub(super) fn add(&mut self, findings: Findings) {
        self.findings.extend(findings.iter().map(|(name, finding)| ((*name).to_owned(), finding.to_json())));
        self.typed.extend(findings);
    }

    /// Adds what a later part of the chain found.
    pub(super) fn absorb(&mut self, later: &Self) {
        self.sigma = self.sigma.or(later.sigma);
        self.add(later.typed.clone());
    }

    fn last<'a, T>(&'a self, pick: impl Fn(&'a Finding) -> Option<T>) -> Option<T> {
        self.typed.iter().rev().find_map(|(_, finding)| pick(finding))
    }

    /// How many pixels the edges have, if the chain has `canny`.
    pub fn edge_pixels(&self) -> Option<u64> {
        self.last(|finding| if let Finding::Edges(edge_pixels) = finding { Some(*edge_pixels) } else { None })
    }

    /// The strongest first, if the chain has `lines`.
    pub fn lines(&self) -> Option<&[Line]> {
        self.last(|finding| if let Finding::Lines(lines) = finding { Some(&lines[..]) } else { None })
    }

    /// The strongest first, if the chain has `circles`.
    pub fn circles(&self) -> Option<&[Circle]> {
        self.last(|finding| if let Finding::Circles(circles) = finding { Some(&circles[..]) } else { None })
    }

    /// If the chain has `features`, and the region has a pixel.
    pub fn statistics(&self) -> Option<Statistics> {
        self.last(
            |finding| if let Finding::Statistics(statistics) = finding { Some(*statistics) } else { None },
        )
    }

    /// The darkest first, if the chain has `kmeans`.
    pub fn classes(&self) -> Option<&[Class]> {
        self.last(|finding| if let Finding::Classes(classes) = finding { Some(&classes[..]) } else { None })
    }

    /// For each pixel of the frame, row after row, whether it is in the region. Marks count as inside.
    pub fn region_mask(&self) -> Vec<bool> {
        self.mask_of(self.areas())
    }

    /// As [`Report::region_mask`], but without the marks that were kept: exactly what was filtered.
    pub fn filtered_mask(&self) -> Vec<bool> {
        self.mask_of(&self.filtered_areas())
    }

    fn mask_of(&self, areas: &[Area]) -> Vec<bool> {
        let [width, height] = self.layout.size;
        let mut flags = vec![0; width * height];
        (0..height).for_each(|y| Area::flag_row(areas, y, &mut flags[y * width..][..width]));
        flags.into_iter().map(|flag| flag != 0).collect()
    }

    /// What a user should be told about this frame's region, if anything.
    pub fn warning(&self) -> Option<&'static str> {
        match self.region.view {
            View::Picture if self.is_black => {
                Some("no ultrasound scan is found, so blanking makes it all black")
            }
            View::Idle if self.is_black => Some("the screen shows no scan, so blanking makes it all black"),
            View::Idle => Some("the screen shows no scan, so no stage runs"),
            View::Scan if self.region.is_doubtful => Some("the scan area is doubtful"),
            View::Picture if self.region.is_doubtful => {
                Some("it is filtered whole, but may be an ultrasound scan")
            }
            View::Scan | View::Picture => None,
        }
    }

    /// What `auto` stands for in each parameter that has it, if the noise was estimated.
    #[doc(hidden)]
    pub fn automatic_values(&self) -> Option<[(&'static str, f32); 3]> {
        self.sigma.map(|_| crate::stages::automatic_values(self.scene))
    }

    /// The region with its marks, for each field.
    #[doc(hidden)]
    pub fn areas(&self) -> &Arc<[Area]> {
        &self.layout.areas
    }

    /// The region less the marks that are known so far.
    pub(super) fn filtered_area(&self, field: usize) -> Area {
        let whole = &self.areas()[field];
        self.unmarked.get(field).map_or_else(|| whole.clone(), |unmarked| whole.narrowed_to(unmarked))
    }

    #[doc(hidden)]
    pub fn filtered_areas(&self) -> Vec<Area> {
        (0..self.areas().len()).map(|field| self.filtered_area(field)).collect()
    }

    /// Exactly the pixels that were filtered.
    #[doc(hidden)]
    pub fn filtered_region(&self) -> Region {
        Region::found(&self.filtered_areas())
    }

    pub(super) fn count_filtered(&mut self, format: Format) {
        if !self.unmarked.is_empty() {
            let count: u64 = self.unmarked.iter().map(|unmarked| unmarked.count()).sum();
            self.region.share = count as f64 / (format.width * format.height) as f64;
        }
    }

    /// Makes black all of `picture` that is outside this frame's region.
    #[doc(hidden)]
    pub fn blank_outside(&self, picture: &mut Picture<'_>) {
        painting::blank_outside(picture, self.areas());
    }
}
