//! `--review`: feeds one clip's page.

use std::path::Path;

use anyhow::Result;
use despeckle_engine::frame::Rect;
use despeckle_engine::{Frame, Lanes, Report, Settings};
use despeckle_media::{ClipFrame, Destination, Reader};
use despeckle_review::{ClipDescription, Page};
use despeckle_system::{OverwriteGuard, Staging};

use super::summary::Summary;

/// Where a clip's page goes.
#[derive(Clone, Copy)]
pub(super) struct PagePlace<'a> {
    pub page: &'a Path,
    /// The batch's index, which the page links to.
    pub index: Option<&'a Path>,
}

/// What is being reviewed.
pub(super) struct Subject<'a> {
    pub summary: &'a Summary,
    pub reader: &'a Reader,
    pub destination: &'a Destination,
    /// As they apply to this input.
    pub settings: &'a Settings,
    pub lanes: &'a Lanes,
}

pub(super) struct ClipReview {
    page: Page,
    crop: Option<Rect>,
    is_blanked: bool,
}

impl ClipReview {
    pub fn create(place: PagePlace<'_>, guard: &OverwriteGuard, subject: &Subject<'_>) -> Result<Self> {
        let summary = subject.summary;
        let about = ClipDescription {
            input: summary.input.display().to_string(),
            output: summary.output.display().to_string(),
            settings: vec![
                ("chain", summary.chain.clone()),
                ("region", summary.region.clone()),
                ("device", summary.device.clone()),
            ],
        };
        let page = Page::create(place.page, guard, about)?;
        Ok(Self { page, crop: summary.crop, is_blanked: subject.settings.blank_outside })
    }

    /// Both frames are upright and not yet cropped, and `original` is not yet blanked.
    pub fn add(&mut self, original: &ClipFrame, result: &ClipFrame, report: &Report) -> Result<()> {
        let mut original = original.duplicate()?;
        if self.is_blanked {
            report.blank_outside(&mut original.picture()?);
        }
        self.page.add(&mut original.cropped(self.crop)?, &mut result.duplicate()?.cropped(self.crop)?, report)
    }

    /// `summary` is complete but for its time.
    pub fn close(self, _summary: &Summary) -> Result<Staging> {
        self.page.close()
    }
}
