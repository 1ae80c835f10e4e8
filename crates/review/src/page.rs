//! The page of one clip: its markup, a line for each frame, the pictures, and last a summary.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_engine::frame::Frame;
use despeckle_engine::{Report, View};
use despeckle_media::ClipFrame;
use despeckle_system::{OutputFile, OverwriteGuard, Staging};
use serde_json::{Value, json};

use super::html::{self, VERSION};
use super::measures::{brief, measure};
use super::pictures::{self, JPEG_QUALITY};
use super::store::{self, FrameStore};

/// More than the summary can take: it holds numbers and one thumbnail.
const SUMMARY_BYTES: u64 = 128 << 10;

/// What a page says of its clip.
pub struct ClipDescription {
    pub input: String,
    pub output: String,
    pub settings: Vec<(&'static str, String)>,
}

/// The review of one clip.
pub struct Page {
    path: PathBuf,
    file: OutputFile,
    store: FrameStore,
    frames: u64,
    /// When the first frame is shown, and when the last one ends.
    span: [gst::ClockTime; 2],
    /// The sum of the noise estimates, and their number.
    sigmas: (f64, u64),
    /// Of the first frame.
    size: [u32; 2],
    thumbnail: String,
}

impl Page {
    pub fn create(path: &Path, guard: &OverwriteGuard, about: ClipDescription) -> Result<Self> {
        let mut file = OutputFile::create(path, guard)?;
        let store = FrameStore::new(file.builder()).with_context(|| path.display().to_string())?;
        let about = json!({
            "version": VERSION, "despeckle": env!("CARGO_PKG_VERSION"),
            "input": about.input, "output": about.output, "settings": about.settings,
            "budget": store::BUDGET, "quality": JPEG_QUALITY,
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
            frames: 0,
            span: Default::default(),
            sigmas: (0.0, 0),
            size: [0; 2],
            thumbnail: String::new(),
        })
    }

    /// Leaves both frames as they are.
    pub fn add(&mut self, before: &mut ClipFrame, after: &mut ClipFrame, report: &Report) -> Result<()> {
        let mut line = measure(before.picture()?.input(), after.picture()?.input());
        line["time"] = after.time.seconds_f64().into();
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
            self.add_pictures(before, after).with_context(|| self.path.display().to_string())?;
        }
        self.frames += 1;
        Ok(())
    }

    fn add_pictures(&mut self, before: &mut ClipFrame, after: &mut ClipFrame) -> Result<()> {
        let removed = pictures::removed(before.picture()?.input(), after.picture()?.input());
        let aspect = pictures::aspect(after);
        let is_lossless = self.store.wants_lossless();
        let encode = |frame: &mut ClipFrame| {
            let picture = pictures::displayed(frame)?;
            let url =
                if is_lossless { pictures::png(&picture) } else { pictures::jpeg(&picture, JPEG_QUALITY) };
            anyhow::Ok((url?, picture))
        };
        // Encoding takes longer than filtering, so the two sides go at once.
        let (before, after) = std::thread::scope(|scope| {
            let before = scope.spawn(|| encode(before));
            let after = encode(after);
            (before.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), after)
        });
        let ((before, _), (after, result)) = (before?, after?);
        // Clips often open on a blank screen, so later frames take over.
        if self.frames == 0 || self.frames.is_power_of_two() {
            self.thumbnail = pictures::thumbnail(&result, aspect)?;
        }
        let pictures = json!({
            "frame": self.frames, "aspect": aspect,
            "before": before, "after": after, "removed": pictures::png(&removed)?,
        });
        Ok(self.store.add(self.frames, &html::block("pictures", &pictures))?)
    }

    pub fn close(mut self) -> Result<Staging> {
        self.file.write(format_args!("{}\n", html::END))?;
        for text in self.store.texts() {
            self.file.write(text.with_context(|| self.path.display().to_string())?)?;
        }
        let (sum, count) = self.sigmas;
        let summary = json!({
            "version": VERSION, "frames": self.frames, "width": self.size[0], "height": self.size[1],
            "seconds": self.span[1].saturating_sub(self.span[0]).seconds_f64(),
            "sigma": (count > 0).then(|| brief(sum / count as f64)),
            "step": self.store.step(), "lossless": self.store.lossless(), "thumbnail": self.thumbnail,
        });
        self.file.write(html::block("summary", &summary))?;
        self.file.close()
    }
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
