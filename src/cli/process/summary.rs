//! What `process` says of one input when it is done.

use std::path::PathBuf;

use anyhow::Result;
use despeckle_engine::frame::Rect;
use despeckle_engine::{RegionReport, Report, View};
use despeckle_review::FrameCounts;
use serde_json::json;

use super::records::Diagnostics;
use crate::cli::{note, print};

#[derive(Default)]
pub(super) struct Summary {
    pub input: PathBuf,
    pub output: PathBuf,
    pub chain: String,
    /// The option, as text.
    pub region: String,
    pub device: String,
    pub frames: u64,
    pub size: (u32, u32),
    pub crop: Option<Rect>,
    pub seconds: f64,
    pub diagnostics: Diagnostics,
    pub totals: ReportTotals,
}

/// What the frames' reports add up to.
#[derive(Default)]
pub(super) struct ReportTotals {
    /// The frames of each view: scan, picture and idle.
    views: [u64; 3],
    black: u64,
    whole: u64,
    unsure: u64,
    bounds: Option<Rect>,
    shares: f64,
    sigmas: Option<f64>,
    /// Each of the reports' warnings, and how many frames had it.
    warning_counts: Vec<(&'static str, u64)>,
}

impl ReportTotals {
    pub fn add(&mut self, report: &Report) {
        self.views[report.region.view as usize] += 1;
        self.black += u64::from(report.is_black);
        self.whole += u64::from(report.region.view == View::Picture && report.region.share >= 1.0);
        self.unsure += u64::from(report.region.is_doubtful && report.region.bounds.is_some());
        self.bounds = self.bounds.into_iter().chain(report.region.bounds).reduce(Rect::union);
        self.shares += report.region.share;
        self.sigmas = report.sigma.map(|sigma| self.sigmas.unwrap_or(0.0) + f64::from(sigma));
        if let Some(warning) = report.warning() {
            match self.warning_counts.iter_mut().find(|counted| counted.0 == warning) {
                Some(counted) => counted.1 += 1,
                None => self.warning_counts.push((warning, 1)),
            }
        }
    }

    /// The bounding box of every frame's region.
    pub fn bounds(&self) -> Option<Rect> {
        self.bounds
    }

    fn frames(&self) -> u64 {
        self.views.iter().sum()
    }

    pub fn counts(&self) -> FrameCounts {
        let idle = self.views[View::Idle as usize];
        FrameCounts { idle, blanked: self.black, whole: self.whole, unsure: self.unsure }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warning_counts.iter().map(|&(warning, count)| {
            let advice = if self.black > 0 {
                "--region can say what to keep"
            } else {
                "--draw-region shows what is filtered, and --region full takes all of it"
            };
            let all = self.frames();
            let frames = if all == 1 { String::new() } else { format!("in {count} of {all} frames, ") };
            format!("{frames}{warning}; {advice}")
        })
    }

    /// The view of most frames, the box of all, and the mean share.
    pub fn region(&self) -> RegionReport {
        let views = [View::Idle, View::Picture, View::Scan];
        let view = views.into_iter().max_by_key(|&view| self.views[view as usize]).unwrap_or_default();
        let share = self.shares / self.frames().max(1) as f64;
        RegionReport::new(view, self.bounds, share)
    }
}

impl Summary {
    /// A crop's box stands for the region's.
    pub fn reported_region(&self) -> RegionReport {
        let mut region = self.totals.region();
        region.bounds = self.crop.or(region.bounds);
        region
    }

    pub fn announce(&self, as_json: bool) -> Result<()> {
        let Self { frames, size: (width, height), seconds, device, diagnostics, totals, .. } = self;
        let Diagnostics { warnings, salvaged, .. } = diagnostics;
        warnings.iter().for_each(|warning| tracing::warn!("warning: {warning}"));
        let (fps, sigma) = (*frames as f64 / seconds, totals.sigmas.map(|sum| sum / *frames as f64));
        let region = self.reported_region();
        if as_json {
            return print(json!({
                "version": 1, "status": "done",
                "input": self.input.to_string_lossy(), "output": self.output.to_string_lossy(),
                "frames": frames, "width": width, "height": height, "seconds": seconds, "fps": fps,
                "device": device, "chain": self.chain, "region": region.to_json(),
                "crop": self.crop.map(|_| region.xywh()), "idle": totals.views[View::Idle as usize],
                "blanked": totals.black, "sigma": sigma, "salvaged": salvaged, "warnings": warnings,
            }));
        }
        let noise = sigma.map(|sigma| format!(", sigma {sigma:.2}")).unwrap_or_default();
        let plural = if *frames == 1 { "" } else { "s" };
        let ([x, y, across, down], view) = (region.xywh(), region.view.name());
        let cut = if self.crop.is_some() { "cropped to" } else { "in" };
        note(format_args!(
            "wrote {}: {frames} frame{plural} of {width}x{height} in {seconds:.2} s ({fps:.1} a second) on {device}{noise}; \
             {view} {cut} {x},{y},{across},{down}, {:.0}% of the frame filtered",
            self.output.display(),
            100.0 * region.share
        ));
        Ok(())
    }
}
