//! One input on its way through the engine to its outputs.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use despeckle_engine::chain::Step;
use despeckle_engine::frame::Rect;
use despeckle_engine::{Batching, Chain, Engine, Frame, Lanes, Marks, Region, Report, Settings};
use despeckle_media::{
    ClipFrame, Destination, Input, Orientation, Preallocation, Reader, WriteOptions, Writer, side_by_side,
};
use despeckle_system::memory::Reservation;
use despeckle_system::{OutputFile, OverwriteGuard, Staging, interrupt};
use gst_video::prelude::*;
use indicatif::ProgressBar;
use serde_json::json;

use super::Args;
use super::mask::MaskOutput;
use super::pipeline::{FramePair, Pipeline};
use super::review::{ClipReview, PagePlace, Subject};
use super::startup::open_with_lanes;
use super::summary::{ReportTotals, Summary};
use crate::cli::options::with_fallback;
use crate::cli::progress;

#[derive(Clone)]
pub(super) struct Outputs<'a> {
    pub destination: Destination,
    pub mask: Option<Destination>,
    pub results: Option<&'a Path>,
    pub review: Option<PagePlace<'a>>,
    pub guard: &'a OverwriteGuard,
}

/// Takes inputs one after another.
pub(super) struct Worker<'a> {
    args: &'a Args,
    settings: &'a Settings,
    /// A batch's lanes. Without them, they are opened with the input, and stay open until the process ends.
    shared: Option<&'a Lanes>,
    /// Left by the last input, with its threads and its memory on the devices.
    engine: Option<Engine<ClipFrame>>,
}

impl<'a> Worker<'a> {
    pub fn new(args: &'a Args, settings: &'a Settings, shared: Option<&'a Lanes>) -> Self {
        Self { args, settings, shared, engine: None }
    }

    /// Returns the outputs, whole but not yet in their places.
    pub fn process(&mut self, input: &Input, outputs: Outputs<'_>) -> Result<(Vec<Staging>, Summary)> {
        let open =
            || self.open(input).map(|reader| (self.preallocate(&reader, &outputs.destination), reader));
        let (opened, usual) = match self.shared {
            Some(lanes) => (open()?, lanes.clone()),
            None => {
                let (opened, lanes) = open_with_lanes(&self.args.device, open)?;
                // The system frees a CUDA context when the process ends, so closing it first only adds a wait.
                std::mem::forget(lanes.clone());
                (opened, lanes)
            }
        };
        if input.is_pipe() || outputs.destination.is_pipe() {
            // What has gone through a pipe cannot be done again on the CPU.
            return self.process_on(&usual, input, opened.1, opened.0, outputs);
        }
        let mut opened = Some(opened);
        with_fallback(&usual, |lanes| {
            let (space, reader) =
                opened.take().map_or_else(|| self.open(input).map(|reader| (None, reader)), Ok)?;
            if lanes.has_gpu() == usual.has_gpu() {
                return self.process_on(lanes, input, reader, space, outputs.clone());
            }
            // The next input tries the GPU again, so it must not be left an engine on the CPU.
            Self::new(self.args, self.settings, self.shared).process_on(
                lanes,
                input,
                reader,
                space,
                outputs.clone(),
            )
        })
    }

    fn process_on(
        &mut self,
        lanes: &Lanes,
        input: &Input,
        mut reader: Reader,
        space: Option<Preallocation>,
        outputs: Outputs<'_>,
    ) -> Result<(Vec<Staging>, Summary)> {
        let (args, settings) = (self.args, self.settings);
        let Outputs { destination, mask, results, review, guard } = outputs;
        let results = results.map(|path| OutputFile::create(path, guard)).transpose()?;
        let pipeline =
            Pipeline::new(reader.estimated_frames(), reader.first_info().map_or(0, |info| info.size()));
        let memory = self
            .reserve(&reader, &pipeline, lanes, &destination)
            .with_context(|| input.path.display().to_string())?;
        let start = Instant::now();
        let crop = if args.crop { self.find_crop(input, lanes, &destination)? } else { None };
        let summary = Summary {
            input: input.path.clone(),
            output: destination.path().to_owned(),
            chain: settings.chain.to_string(),
            region: settings.region.to_string(),
            device: lanes.to_string(),
            crop,
            ..Summary::default()
        };

        // Frames are filtered upright, as a screen is meant to be read. They are turned back only if
        // nothing else speaks of places in them.
        let stored = reader.metadata.orientation;
        let as_stored = destination.can_record(stored)
            && !args.compare
            && !args.crop
            && mask.is_none()
            && !settings.chain.steps().iter().any(Step::is_detector)
            && !settings.region.is_placed();
        let recorded = if as_stored { stored } else { Orientation::default() };
        let options = WriteOptions {
            comment: format!("despeckle {} {}", env!("CARGO_PKG_VERSION"), args.settings_text(settings)),
            orientation: recorded,
            crop,
            is_blanked: args.blank_outside,
            ..args.media.write_options(input, &reader)
        };
        let settings = self.settings_for(&reader);
        let subject = Subject {
            summary: &summary,
            reader: &reader,
            destination: &destination,
            settings: &settings,
            lanes,
        };
        let review = review.map(|place| ClipReview::create(place, guard, &subject)).transpose()?;
        let keeps_original = args.compare || review.is_some();
        let length = reader.metadata.duration.map(|duration| duration.mseconds());
        let mut job = Job {
            args,
            recorded,
            review,
            mask: mask.map(|mask| MaskOutput::create(mask, crop)).transpose()?,
            writer: Writer::derived_from(reader.origin.clone(), destination, options)?
                .with_preallocation(space),
            bar: if self.shared.is_some() {
                ProgressBar::hidden()
            } else {
                progress::bar(&input.path, length)
            },
            results,
            summary,
        };
        let mut engine = self
            .engine
            .take()
            .unwrap_or_else(|| Engine::with_depth(lanes, Settings::default(), lanes.depth()));
        engine.forget();
        engine.set(settings);
        let read = || {
            let Some(frame) = reader.next_frame()? else { return Ok(None) };
            let mut frame = ClipFrame { pixels: stored.apply(frame.pixels)?, ..frame };
            if args.independent && frame.range.take().is_some() {
                frame.range = Some(frame.picture()?.plane.used_range());
            }
            let original = keeps_original.then(|| frame.duplicate()).transpose()?;
            Ok(Some(FramePair { frame, original, precedes_pause: !args.whole_volume && reader.is_paused() }))
        };
        pipeline.run(&input.path, read, &mut engine, |pair, report| job.write(pair, &report))?;
        self.engine = Some(engine).filter(|_| memory.is_small());
        job.summary.diagnostics.salvaged = reader.is_salvaged;
        let (stagings, summary) = job.close(reader.warnings)?;
        Ok((stagings, Summary { seconds: start.elapsed().as_secs_f64(), ..summary }))
    }

    /// The settings as they apply to one input.
    fn settings_for(&self, reader: &Reader) -> Settings {
        let (region, metadata) = (&self.settings.region, &reader.metadata);
        let settings = self.settings.clone().with_batching(match metadata.volume_slices {
            slices if self.args.whole_volume => Batching::Volume(slices.unwrap_or(usize::MAX)),
            _ if self.args.independent => Batching::Unrelated,
            Some(_) => Batching::Slices,
            None => Batching::None,
        });
        // A slice is no scanner's screen, however much it may look like one. Blanking takes nothing on trust.
        let is_no_screen =
            metadata.volume_slices.is_some() && !self.args.independent || metadata.is_no_ultrasound;
        if !is_no_screen || region.is_auto() && settings.blank_outside {
            return settings.with_region(region.guided_by(&metadata.scan_areas));
        }
        let marks = settings.marks.or(Some(Marks::Filter));
        settings.with_region(if region.is_auto() { Region::full() } else { region.clone() }).with_marks(marks)
    }

    fn open(&self, input: &Input) -> Result<Reader> {
        Reader::open(input, self.args.media.read_options())
    }

    /// A batch has no start to wait for, and a crop's size is not known yet.
    fn preallocate(&self, reader: &Reader, destination: &Destination) -> Option<Preallocation> {
        let info = reader.first_info().filter(|_| self.shared.is_none() && !self.args.crop)?;
        Preallocation::start(destination, reader.estimated_frames().saturating_mul(info.size() as u64))
    }

    /// The estimate errs on the low side. What then runs out of memory still costs only itself.
    fn reserve(
        &self,
        reader: &Reader,
        pipeline: &Pipeline,
        lanes: &Lanes,
        destination: &Destination,
    ) -> Result<Reservation> {
        const FRAMES_HELD: usize = 2;
        let info = reader.first_info().context("it holds no frame")?;
        let frames = FRAMES_HELD + pipeline.frames_held().min(reader.estimated_frames() as usize - 1);
        let pixels = info.width() as usize * info.height() as usize;
        let chain = if lanes.has_cpu() { self.settings.chain.bytes_per_pixel() } else { 0 };
        let filtered = self
            .settings
            .region
            .rect()
            .map_or(pixels, |rect| pixels.min(rect.width.saturating_mul(rect.height)));
        Reservation::new(
            (frames * info.size() + filtered * chain + pixels * destination.bytes_per_pixel()) as u64,
        )
    }

    /// Reads the whole input once, for a box that holds the region of every frame that has one.
    fn find_crop(&self, input: &Input, lanes: &Lanes, destination: &Destination) -> Result<Option<Rect>> {
        let (mut reader, mut totals, mut first) = (self.open(input)?, ReportTotals::default(), None);
        let settings = self.settings_for(&reader);
        let mut engine = Engine::new(lanes, settings.with_chain(Chain::empty()).with_draw_region(false));
        let name = || input.path.display().to_string();
        while let Some(frame) = reader.next_frame()? {
            interrupt::check()?;
            let mut frame = ClipFrame { pixels: reader.metadata.orientation.apply(frame.pixels)?, ..frame };
            let picture = frame.picture()?;
            let format = picture.input().format();
            let (known, _) = *first.get_or_insert((format, picture.chroma_shift().unwrap_or_default()));
            ensure!(
                known.bounds() == format.bounds(),
                "{}: its frames differ in size, so one box cannot crop all",
                name()
            );
            if self.args.independent {
                engine.forget();
            }
            totals.add(&engine.process(picture).with_context(name)?);
        }
        // The box must cut no chroma sample, swap no fields, and suit the codec.
        Ok(totals.bounds().zip(first).map(|(bounds, (format, [across, down]))| {
            let steps = [1 << across, 1 << (down + u32::from(format.is_interlaced()))];
            bounds.aligned(steps.map(|step: usize| step.max(destination.size_step())), format)
        }))
    }
}

struct Job<'a> {
    args: &'a Args,
    /// How a player will turn the frames.
    recorded: Orientation,
    writer: Writer,
    mask: Option<MaskOutput>,
    results: Option<OutputFile>,
    review: Option<ClipReview>,
    bar: ProgressBar,
    summary: Summary,
}

impl Job<'_> {
    fn write(&mut self, FramePair { frame, original, .. }: FramePair, report: &Report) -> Result<()> {
        let summary = &mut self.summary;
        if let Some(results) = &mut self.results {
            let (index, time, region) = (summary.frames, frame.time.seconds_f64(), report.region.to_json());
            let mut line = json!({ "version": 1, "frame": index, "time": time, "region": region });
            if self.args.is_batch() {
                line["input"] = summary.input.to_string_lossy().into();
            }
            report.findings.iter().for_each(|(name, finding)| line[name] = finding.clone());
            results.write(format_args!("{line}\n"))?;
        }
        if let Some(mask) = &mut self.mask {
            mask.add(&frame, report.areas())?;
        }
        if let Some((review, original)) = self.review.as_mut().zip(original.as_ref()) {
            review.add(original, &frame, report)?;
        }
        let mut frame = frame.cropped(summary.crop)?;
        frame.pixels = self.recorded.inverse().apply(frame.pixels)?;
        summary.frames += 1;
        summary.size = (frame.pixels.width(), frame.pixels.height());
        summary.totals.add(report);
        self.bar.set_position(frame.time.mseconds());
        self.bar.set_message(format!("frame {}", summary.frames));
        if let Some(mut original) = original.filter(|_| self.args.compare) {
            if self.args.blank_outside {
                report.blank_outside(&mut original.picture()?);
            }
            frame.pixels = side_by_side(original.cropped(summary.crop)?.pixels, frame.pixels)?;
        }
        self.writer.write(frame)
    }

    /// `doubts` are the reader's warnings.
    fn close(self, mut doubts: Vec<String>) -> Result<(Vec<Staging>, Summary)> {
        let mut summary = self.summary;
        doubts.extend(summary.totals.warnings());
        let (output, losses) = self.writer.close()?;
        summary.diagnostics.frames = summary.frames;
        summary.diagnostics.crop = summary.crop.map(|crop| [crop.x, crop.y, crop.width, crop.height]);
        let mask_path = self.mask.as_ref().map(|mask| mask.path.clone());
        let (mask, mask_losses) = self.mask.map(MaskOutput::close).transpose()?.unzip();
        let of_mask = mask_path.as_ref().zip(mask_losses);
        for (path, warnings) in
            [(&summary.input, doubts), (&summary.output, losses)].into_iter().chain(of_mask)
        {
            summary
                .diagnostics
                .warnings
                .extend(warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
        }
        let review = self.review.map(|review| review.close(&summary));
        let others = self.results.map(OutputFile::close).into_iter().chain(review);
        Ok((output.into_iter().chain(mask.flatten()).map(Ok).chain(others).collect::<Result<_>>()?, summary))
    }
}
