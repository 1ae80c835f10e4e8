//! One input on its way through the engine to its outputs.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use gst_video::prelude::*;
use indicatif::ProgressBar;
use serde_json::json;

use super::Args;
use super::filter::Filter;
use crate::cli::{note, print, progress};
use crate::media::{
    Destination, Guard, Input, Orientation, OutputFile, ReadOptions, Reader, Shot, Staging, WriteOptions,
    Writer, side_by_side,
};
use crate::review::{About, Page};
use crate::stage::Step;
use crate::{Error, Lanes, Report, Settings};

pub(super) struct Outputs<'a> {
    pub destination: Destination,
    pub review: Option<&'a Path>,
    pub guard: &'a Guard,
}

/// Takes inputs one after another.
pub(super) struct Worker<'a> {
    args: &'a Args,
    settings: &'a Settings,
    /// A batch's lanes. Without them, they are opened when the input proves readable.
    shared: Option<&'a Lanes>,
    /// Left by the last input.
    filter: Option<Filter>,
}

impl<'a> Worker<'a> {
    pub fn new(args: &'a Args, settings: &'a Settings, shared: Option<&'a Lanes>) -> Self {
        Self { args, settings, shared, filter: None }
    }

    /// Returns the outputs, whole but not yet in their places.
    pub fn process(&mut self, input: &Input, outputs: Outputs<'_>) -> Result<(Vec<Staging>, Summary)> {
        let (args, settings, Outputs { destination, review, guard }) = (self.args, self.settings, outputs);
        let results = args.results.as_deref().map(|path| OutputFile::create(path, guard)).transpose()?;
        let mut reader = Reader::open(
            input,
            ReadOptions { fps: args.fps, salvage: args.salvage, as_volume: args.volume },
        )?;
        let lanes = self.shared.cloned().map_or_else(|| args.device.open(), Ok)?;
        let summary = Summary {
            input: input.path.clone(),
            output: destination.path().to_owned(),
            chain: settings.chain.to_string(),
            region: settings.region.to_string(),
            device: lanes.to_string(),
            ..Summary::default()
        };

        // Regions, findings and a comparison are meant as the viewer sees them, so upright.
        let stored = reader.facts.orientation;
        let as_stored = destination.can_record(stored)
            && !args.compare
            && review.is_none()
            && !settings.chain.0.iter().any(Step::uses_edges)
            && !settings.region.is_placed();
        let (recorded, turn) =
            if as_stored { (stored, Orientation::default()) } else { (Orientation::default(), stored) };
        let options = WriteOptions {
            comment: format!("despeckle {} {}", env!("CARGO_PKG_VERSION"), args.recipe(settings)),
            orientation: recorded,
            audio: WriteOptions::audio_of(input, reader.facts.audio_streams).filter(|_| !args.no_audio),
            origin: reader.facts.origin.clone(),
        };
        let start = Instant::now();
        let length = reader.facts.duration.map(|duration| duration.mseconds());
        let mut job = Job {
            compare: args.compare,
            originals: VecDeque::new(),
            review: review.map(|path| Page::create(path, guard, summary.about())).transpose()?,
            writer: Writer::create(destination, options)?,
            bar: if self.shared.is_some() {
                ProgressBar::hidden()
            } else {
                progress::bar(&input.path, length)
            },
            results,
            summary,
        };
        let mut filter = Filter::new(args, settings, &lanes, &reader.facts, self.filter.take());
        while let Some(shot) = reader.next()? {
            job.push(&mut filter, Shot { pixels: turn.apply(shot.pixels)?, ..shot })?;
        }
        while let Some(finished) = filter.pop(true) {
            job.write(finished)?;
        }
        self.filter = Some(filter);
        let (stagings, summary) = job.close(reader.warnings)?;
        Ok((stagings, Summary { seconds: start.elapsed().as_secs_f64(), ..summary }))
    }
}

#[derive(Default)]
pub(super) struct Summary {
    input: PathBuf,
    output: PathBuf,
    chain: String,
    region: String,
    device: String,
    frames: u64,
    /// Those that showed no scan.
    idle: u64,
    size: (u32, u32),
    /// The sum of the frames' noise estimates.
    sigmas: Option<f64>,
    seconds: f64,
    warnings: Vec<String>,
}

impl Summary {
    fn about(&self) -> About {
        About {
            input: self.input.display().to_string(),
            output: self.output.display().to_string(),
            settings: vec![
                ("chain", self.chain.clone()),
                ("region", self.region.clone()),
                ("device", self.device.clone()),
            ],
        }
    }

    pub fn announce(&self, as_json: bool) -> Result<()> {
        let Self { frames, size: (width, height), seconds, device, warnings, .. } = self;
        warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        let (fps, sigma) = (*frames as f64 / seconds, self.sigmas.map(|sum| sum / *frames as f64));
        if as_json {
            return print(json!({
                "version": 1, "status": "done",
                "input": self.input.to_string_lossy(), "output": self.output.to_string_lossy(),
                "frames": frames, "width": width, "height": height, "seconds": seconds, "fps": fps,
                "device": device, "chain": self.chain, "region": self.region, "sigma": sigma,
                "warnings": warnings,
            }));
        }
        let noise = sigma.map(|sigma| format!(", sigma {sigma:.2}")).unwrap_or_default();
        let plural = if *frames == 1 { "" } else { "s" };
        note(format_args!(
            "wrote {}: {frames} frame{plural} of {width}x{height} in {seconds:.2} s ({fps:.1} a second) on {device}{noise}",
            self.output.display()
        ));
        Ok(())
    }
}

struct Job {
    compare: bool,
    /// For a comparison or a review, a copy of each frame in flight.
    originals: VecDeque<Shot>,
    writer: Writer,
    results: Option<OutputFile>,
    review: Option<Page>,
    bar: ProgressBar,
    summary: Summary,
}

impl Job {
    fn push(&mut self, filter: &mut Filter, shot: Shot) -> Result<()> {
        if self.compare || self.review.is_some() {
            self.originals.push_back(shot.duplicate()?);
        }
        filter.push(shot).with_context(|| self.summary.input.display().to_string())?;
        while let Some(finished) = filter.pop(false) {
            self.write(finished)?;
        }
        Ok(())
    }

    fn write(&mut self, finished: Result<(Shot, Report), Error>) -> Result<()> {
        let summary = &mut self.summary;
        let (mut shot, report) = finished.with_context(|| summary.input.display().to_string())?;
        if let Some(results) = &mut self.results {
            let mut line = json!({ "version": 1, "frame": summary.frames, "time": shot.time.seconds_f64() });
            report.findings.iter().for_each(|(name, finding)| line[name] = finding.clone());
            results.write(format_args!("{line}\n"))?;
        }
        summary.frames += 1;
        summary.idle += u64::from(report.is_idle);
        summary.size = (shot.pixels.width(), shot.pixels.height());
        summary.sigmas = report.sigma.map(|sigma| summary.sigmas.unwrap_or(0.0) + f64::from(sigma));
        self.bar.set_position(shot.time.mseconds());
        self.bar.set_message(format!("frame {}", summary.frames));
        if let Some(mut original) = self.originals.pop_front() {
            if let Some(review) = &mut self.review {
                review.add(&mut original, &mut shot, &report)?;
            }
            if self.compare {
                shot.pixels = side_by_side(original.pixels, shot.pixels)?;
            }
        }
        self.writer.write(shot)
    }

    /// `doubts` are the reader's warnings.
    fn close(self, mut doubts: Vec<String>) -> Result<(Vec<Staging>, Summary)> {
        let mut summary = self.summary;
        if summary.idle == summary.frames {
            doubts.push(
                "it looks like a screen with no scan on it, so no stage ran; --region full takes all of it"
                    .into(),
            );
        }
        let (output, losses) = self.writer.close()?;
        for (path, warnings) in [(&summary.input, doubts), (&summary.output, losses)] {
            summary.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
        }
        let others = self.results.map(OutputFile::close).into_iter().chain(self.review.map(Page::close));
        Ok(([Ok(output)].into_iter().chain(others).collect::<Result<_>>()?, summary))
    }
}
