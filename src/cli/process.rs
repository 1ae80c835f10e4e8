//! `despeckle process`.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use gst_video::prelude::*;

use super::options::{ChainOptions, DeviceOption, SplitOption};
use super::{note, print, progress};
use crate::media::interrupt::Interrupted;
use crate::media::units::parse_fps;
use crate::media::{
    Destination, Input, Orientation, ReadOptions, Reader, Shot, TextFile, WriteOptions, Writer, side_by_side,
};
use crate::review::{About, Page};
use crate::stage::Step;
use crate::{Engine, Error, Lanes, Report, Settings};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Clips, stills, or numbered stills such as in/%03d.png
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The extension picks the format: mp4, mkv (lossless), webm, y4m, png, jpg or tif. Stills
    /// can be numbered, as in out/%03d.png. Several inputs go into a folder
    #[arg(short, long)]
    output: PathBuf,
    #[command(flatten)]
    chain: ChainOptions,
    #[command(flatten)]
    device: DeviceOption,
    #[command(flatten)]
    split: SplitOption,
    /// Where to filter: auto (the scan area), full, X,Y,W,H, or the path of a mask image
    #[arg(long, default_value = "auto")]
    region: String,
    /// Draw the outline of the pixels that are filtered
    #[arg(long)]
    draw_region: bool,
    /// Make all that is outside the region black. This does not de-identify a picture
    #[arg(long)]
    blank_outside: bool,
    /// Write the input and the result side by side
    #[arg(long)]
    compare: bool,
    /// Write what the stages find, as a line of JSON for each frame
    #[arg(long, value_name = "FILE.jsonl")]
    results: Option<PathBuf>,
    /// Write a page that compares the input with the result, and opens in any browser
    #[arg(long, value_name = "FILE.html")]
    review: Option<PathBuf>,
    /// Replace an output that exists
    #[arg(long)]
    overwrite: bool,
    /// Leave the audio out
    #[arg(long)]
    no_audio: bool,
    /// Keep what can be read of a truncated or damaged clip, with a warning
    #[arg(long)]
    salvage: bool,
    /// The frame rate of numbered stills [default: 25]
    #[arg(long, value_parser = parse_fps)]
    fps: Option<gst::Fraction>,
    /// Print each file's summary as a line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let settings = Settings {
        draw_region: args.draw_region,
        blank_outside: args.blank_outside,
        split_strips: args.split.is_strips(),
        ..Settings::new(args.chain.chain()?.unwrap_or_default(), args.region.parse()?)
    };
    args.device.choice()?;
    let outputs = outputs(args)?;
    ensure!(
        args.results.as_deref().is_none_or(|results| !Destination::knows(results) && args.inputs.len() == 1),
        Error::Setting("--results takes one input, and a name such as results.jsonl".into())
    );
    super::start_gstreamer()?;

    let inputs: Vec<_> = args.inputs.iter().map(|path| Input::find(path)).collect();
    let files: Vec<_> =
        inputs.iter().flatten().flat_map(|input| &input.files).map(|file| file.1.clone()).collect();
    let protected = crate::media::Guard::new(
        args.overwrite,
        files.iter().map(PathBuf::as_path).chain([Path::new(&args.region)]),
    );
    let mut batch = Batch { args, settings, protected, lanes: None };
    let mut failed = 0;
    for (input, output) in inputs.into_iter().zip(&outputs) {
        match input.and_then(|input| batch.process(&input, output)) {
            Err(error) if outputs.len() > 1 && !error.is::<Interrupted>() => {
                super::report(&error);
                failed += 1;
            }
            outcome => outcome?,
        }
    }
    ensure!(failed == 0, "{failed} of {} inputs failed", outputs.len());
    Ok(())
}

/// One output for each input. In a folder, a file keeps its name, and becomes MP4 if we do not
/// write its format.
fn outputs(args: &Args) -> Result<Vec<PathBuf>> {
    let named_as_folder = args.output.as_os_str().as_encoded_bytes().ends_with(b"/");
    if args.inputs.len() == 1 && !args.output.is_dir() && !named_as_folder {
        return Ok(vec![args.output.clone()]);
    }
    if Destination::knows(&args.output) && !args.output.is_dir() {
        bail!(Error::Setting(format!("several inputs go into a folder, not into {}", args.output.display())));
    }
    let mut taken = HashSet::new();
    let output = |input: &PathBuf| {
        let output = args.output.join(input.file_name().unwrap_or_default());
        let output = if Destination::knows(&output) { output } else { output.with_extension("mp4") };
        ensure!(
            taken.insert(output.clone()),
            Error::Setting(format!("two inputs would both become {}", output.display()))
        );
        Ok(output)
    };
    args.inputs.iter().map(output).collect()
}

struct Batch<'a> {
    args: &'a Args,
    settings: Settings,
    /// Every file that is read, and so must not be replaced.
    protected: crate::media::Guard,
    /// Opened when the first input proves readable.
    lanes: Option<Lanes>,
}

impl Batch<'_> {
    fn process(&mut self, input: &Input, output: &Path) -> Result<()> {
        let Self { args, settings, .. } = self;
        let destination = Destination::new(output, &self.protected)?;
        let results =
            args.results.as_deref().map(|path| TextFile::create(path, &self.protected)).transpose()?;
        let mut reader = Reader::open(input, ReadOptions { fps: args.fps, salvage: args.salvage })?;
        let lanes = match &mut self.lanes {
            Some(lanes) => lanes,
            none => none.insert(args.device.open()?),
        };

        // Regions, findings and a comparison are meant as the viewer sees them, so upright.
        let stored = reader.facts.orientation;
        let as_stored = destination.can_record(stored)
            && !args.compare
            && !settings.chain.0.iter().any(Step::uses_edges)
            && !settings.region.is_placed();
        let (recorded, turn) =
            if as_stored { (stored, Orientation::default()) } else { (Orientation::default(), stored) };
        let options = WriteOptions {
            comment: format!(
                "despeckle {} chain={} region={}",
                env!("CARGO_PKG_VERSION"),
                settings.chain,
                settings.region
            ),
            orientation: recorded,
            audio: WriteOptions::audio_of(input, reader.facts.audio_streams).filter(|_| !args.no_audio),
            origin: reader.facts.origin.clone(),
        };
        let start = Instant::now();
        let mut job = Job {
            name: &input.path,
            engine: Engine::with_depth(
                lanes,
                Settings { region: settings.region.guided_by(&reader.facts.scan_areas), ..settings.clone() },
                lanes.depth(),
            ),
            originals: (args.compare || args.review.is_some()).then(VecDeque::new),
            compare: args.compare,
            review: args
                .review
                .as_deref()
                .map(|path| {
                    Page::create(
                        path,
                        &self.protected,
                        About {
                            input: input.path.display().to_string(),
                            output: output.display().to_string(),
                            settings: vec![
                                ("chain", settings.chain.to_string()),
                                ("region", settings.region.to_string()),
                                ("device", lanes.to_string()),
                            ],
                        },
                    )
                })
                .transpose()?,
            writer: Writer::create(destination, options)?,
            bar: progress::bar(&input.path, reader.facts.duration.map(|duration| duration.mseconds())),
            results,
            summary: Summary::default(),
        };
        while let Some(shot) = reader.next()? {
            job.push(Shot { pixels: turn.apply(shot.pixels)?, ..shot })?;
        }
        let (summary, losses) = job.finish()?;

        if summary.idle == summary.frames {
            reader.warnings.push(
                "it looks like a screen with no scan on it, so no stage ran; --region full takes all of it"
                    .into(),
            );
        }
        let about = |path: &Path, warnings: Vec<String>| -> Vec<String> {
            warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect()
        };
        let warnings = [about(&input.path, reader.warnings), about(output, losses)].concat();
        warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        let (Summary { frames, size: (width, height), sigmas, .. }, seconds) =
            (summary, start.elapsed().as_secs_f64());
        let (fps, sigma) = (frames as f64 / seconds, sigmas.map(|sum| sum / frames as f64));
        if args.json {
            return print(serde_json::json!({
                "version": 1, "input": input.path.to_string_lossy(), "output": output.to_string_lossy(),
                "frames": frames, "width": width, "height": height, "seconds": seconds, "fps": fps,
                "device": lanes.to_string(), "chain": settings.chain.to_string(),
                "region": settings.region.to_string(), "sigma": sigma, "warnings": warnings,
            }));
        }
        let noise = sigma.map(|sigma| format!(", sigma {sigma:.2}")).unwrap_or_default();
        let plural = if frames == 1 { "" } else { "s" };
        note(format_args!(
            "wrote {}: {frames} frame{plural} of {width}x{height} in {seconds:.2} s ({fps:.1} a second) on {lanes}{noise}",
            output.display()
        ));
        Ok(())
    }
}

#[derive(Default)]
struct Summary {
    frames: u64,
    /// Those that showed no scan.
    idle: u64,
    size: (u32, u32),
    /// The sum of the frames' noise estimates.
    sigmas: Option<f64>,
}

/// One input on its way through the engine to its output.
struct Job<'a> {
    name: &'a Path,
    engine: Engine<Shot>,
    /// When comparing, a copy of each frame in flight.
    originals: Option<VecDeque<Shot>>,
    compare: bool,
    review: Option<Page>,
    writer: Writer,
    results: Option<TextFile>,
    bar: indicatif::ProgressBar,
    summary: Summary,
}

impl Job<'_> {
    fn push(&mut self, shot: Shot) -> Result<()> {
        if let Some(originals) = &mut self.originals {
            originals.push_back(shot.duplicate()?);
        }
        self.engine.push(shot).with_context(|| self.name.display().to_string())?;
        while let Some(finished) = self.engine.pop_due() {
            self.write(finished)?;
        }
        Ok(())
    }

    fn write(&mut self, finished: Result<(Shot, Report), Error>) -> Result<()> {
        let (mut shot, report) = finished.with_context(|| self.name.display().to_string())?;
        if let Some(results) = &mut self.results {
            let mut line = serde_json::json!({ "version": 1, "frame": self.summary.frames, "time": shot.time.seconds_f64() });
            report.findings.iter().for_each(|(name, finding)| line[name] = finding.clone());
            results.write(format_args!("{line}\n"))?;
        }
        self.summary.frames += 1;
        self.summary.idle += u64::from(report.is_idle);
        self.summary.size = (shot.pixels.width(), shot.pixels.height());
        self.summary.sigmas = report.sigma.map(|sigma| self.summary.sigmas.unwrap_or(0.0) + f64::from(sigma));
        self.bar.set_position(shot.time.mseconds());
        self.bar.set_message(format!("frame {}", self.summary.frames));
        if let Some(mut original) = self.originals.as_mut().and_then(VecDeque::pop_front) {
            if let Some(review) = &mut self.review {
                review.add(&mut original, &mut shot, &report)?;
            }
            if self.compare {
                shot.pixels = side_by_side(original.pixels, shot.pixels)?;
            }
        }
        self.writer.write(shot)
    }

    /// Also returns what the output's format could not keep.
    fn finish(mut self) -> Result<(Summary, Vec<String>)> {
        while let Some(finished) = self.engine.pop() {
            self.write(finished)?;
        }
        let losses = self.writer.finish()?;
        self.results.map(|file| file.close()?.commit()).transpose()?;
        self.review.map(|page| page.close()?.commit()).transpose()?;
        Ok((self.summary, losses))
    }
}
