//! The page of one clip: its markup, a line for each frame, the pictures, and last a summary.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_engine::frame::{Frame, Rect};
use despeckle_engine::{Report, View};
use despeckle_media::{ClipFrame, Units};
use despeckle_system::pattern::folder_of;
use despeckle_system::{OutputFile, OverwriteGuard, Staging};
use serde_json::{Value, json};

use super::audit::Audit;
use super::html::{self, VERSION};
use super::links::{link, resolved};
use super::measures::{brief, measure};
use super::pictures::{self, JPEG_QUALITY};
use super::store::{self, FrameStore};
use super::{region, samples};

/// More than the summary can take: it holds numbers, a few warnings and one thumbnail.
const SUMMARY_BYTES: u64 = 128 << 10;

/// What a page says of its clip.
pub struct ClipDescription {
    pub input: String,
    pub output: String,
    pub settings: Vec<(&'static str, String)>,
    /// The index of its batch.
    pub index: Option<PathBuf>,
    /// The part of the reports' frame that the page shows, if not all.
    pub crop: Option<Rect>,
    /// Whether the output's encoder changes the frames further.
    pub is_lossy: bool,
    pub units: Units,
}

/// One frame, before and after.
pub struct Comparison {
    pub before: ClipFrame,
    /// The stages' result, with nothing drawn on it. It is what is measured.
    pub after: ClipFrame,
    /// With findings or the region drawn on it, if the output has those. It is then what is shown.
    pub drawn: Option<ClipFrame>,
}

/// The review of one clip.
pub struct Page {
    path: PathBuf,
    file: OutputFile,
    store: FrameStore,
    crop: Option<Rect>,
    frames: u64,
    /// When the first frame is shown, and when the last one ends.
    span: [gst::ClockTime; 2],
    /// The sum of the noise estimates, and their number.
    sigmas: (f64, u64),
    /// Of the first frame.
    size: [u32; 2],
    thumbnail: String,
    thumbnail_has_region: bool,
}

impl Page {
    pub fn create(path: &Path, guard: &OverwriteGuard, about: ClipDescription) -> Result<Self> {
        let mut file = OutputFile::create(path, guard)?;
        let store = FrameStore::new(file.builder()).with_context(|| path.display().to_string())?;
        let (index, own_link) = about.index.map(|index| links(path, &index)).transpose()?.unzip();
        let crop = about.crop;
        let about = json!({
            "version": VERSION, "despeckle": env!("CARGO_PKG_VERSION"),
            "input": about.input, "output": about.output, "settings": about.settings,
            "budget": store::BUDGET, "quality": JPEG_QUALITY, "index": index, "link": own_link,
            "crop": crop.map(|crop| [crop.x, crop.y, crop.width, crop.height]),
            "lossy": about.is_lossy, "units": samples::describe_units(&about.units),
        });
        file.write(format_args!(
            "{}{}{}\n",
            html::CLIP,
            html::block("about", &about),
            html::begin("frames")
        ))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            store,
            crop,
            frames: 0,
            span: Default::default(),
            sigmas: (0.0, 0),
            size: [0; 2],
            thumbnail: String::new(),
            thumbnail_has_region: false,
        })
    }

    pub fn add(&mut self, mut frames: Comparison, report: &Report) -> Result<()> {
        let Comparison { before, after, .. } = &mut frames;
        let mut line = measure(before.picture()?.input(), after.picture()?.input());
        line["time"] = after.time.seconds_f64().into();
        line["filtered"] = ((1e3 * report.region.share).round() / 10.0).into();
        if let Some(sigma) = report.sigma.map(f64::from) {
            line["sigma"] = brief(sigma).into();
            self.sigmas = (self.sigmas.0 + sigma, self.sigmas.1 + 1);
        }
        if !report.findings.is_empty() {
            line["findings"] = report.findings.clone().into();
        }
        if report.region.view == View::Idle {
            line["idle"] = true.into();
        }
        self.file.write(format_args!("{}\n", html::inert(&line)))?;

        if self.frames == 0 {
            (self.span[0], self.size) = (after.time, [after.info().width(), after.info().height()]);
        }
        self.span[1] = after.time.saturating_add(after.duration.unwrap_or_default());
        if self.store.wants(self.frames) {
            self.add_pictures(frames, report).with_context(|| self.path.display().to_string())?;
        }
        self.frames += 1;
        Ok(())
    }

    fn add_pictures(&mut self, frames: Comparison, report: &Report) -> Result<()> {
        let Comparison { mut before, mut after, drawn } = frames;
        let removed = pictures::removed(before.picture()?.input(), after.picture()?.input());
        let aspect = pictures::aspect(&after);
        let is_lossless = self.store.wants_lossless();
        let samples = samples::describe(&mut before, &mut after, is_lossless)?;
        let mask = region::mask(report, self.crop.unwrap_or(after.picture()?.input().format().bounds()));
        let encode = |mut frame: ClipFrame| {
            let picture = pictures::displayed(&mut frame)?;
            let url =
                if is_lossless { pictures::png(&picture) } else { pictures::jpeg(&picture, JPEG_QUALITY) };
            anyhow::Ok((url?, picture))
        };
        // Encoding takes longer than filtering, so the two sides go at once.
        let (before, after) = std::thread::scope(|scope| {
            let before = scope.spawn(|| encode(before));
            let after = encode(drawn.unwrap_or(after));
            (before.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), after)
        });
        let ((before, _), (after, result)) = (before?, after?);
        // Clips often open on a blank screen, so later frames take over, unless they lack a region.
        let (has_region, is_due) =
            (report.region.bounds.is_some(), self.frames == 0 || self.frames.is_power_of_two());
        if (has_region, is_due) > (self.thumbnail_has_region, false) {
            self.thumbnail = pictures::thumbnail(&result, &mask, aspect)?;
            self.thumbnail_has_region = has_region;
        }
        let pictures = json!({
            "frame": self.frames, "aspect": aspect,
            "before": before, "after": after, "removed": pictures::png(&removed)?,
            "region": pictures::png(&mask.into())?, "samples": samples,
        });
        Ok(self.store.add(self.frames, &html::block("pictures", &pictures))?)
    }

    pub fn close(mut self, audit: &Audit) -> Result<Staging> {
        self.file.write(format_args!("{}\n", html::END))?;
        for text in self.store.texts() {
            self.file.write(text.with_context(|| self.path.display().to_string())?)?;
        }
        let (sum, count) = self.sigmas;
        let mut summary = json!({
            "version": VERSION, "frames": self.frames, "width": self.size[0], "height": self.size[1],
            "seconds": self.span[1].saturating_sub(self.span[0]).seconds_f64(),
            "sigma": (count > 0).then(|| brief(sum / count as f64)),
            "step": self.store.step(), "lossless": self.store.lossless(), "thumbnail": self.thumbnail,
        });
        audit
            .to_json()
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, value)| summary[name] = value.clone());
        self.file.write(html::block("summary", &summary))?;
        self.file.close()
    }
}

/// The link from a page to its index, and the one back.
fn links(page: &Path, index: &Path) -> Result<(String, String)> {
    let (page, index) = (resolved(page)?, resolved(index)?);
    Ok((link(folder_of(&page), &index), link(folder_of(&index), &page)))
}

/// Reads only the end of a page, however large it is.
pub(super) fn read_summary(path: &Path) -> Result<Value> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SUMMARY_BYTES)))?;
    file.take(SUMMARY_BYTES).read_to_end(&mut tail)?;
    let summary =
        String::from_utf8_lossy(&tail).lines().last().and_then(|line| html::parse_block("summary", line));
    summary.filter(|summary| summary["version"] == VERSION).context("it is cut short, or not of this version")
}
