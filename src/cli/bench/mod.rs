//! `despeckle bench`.

mod pixels;
mod volume;

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::{Plane, Size};
use despeckle_engine::{
    Chain, Engine, Error, Format, Frame, Lanes, Latencies, Marks, Picture, Report, Settings,
};
use despeckle_lab::phantom::{Scanner, Screen};
use despeckle_selftest::{Mismatch, is_repeatable, reference};
use despeckle_system::interrupt;

use self::pixels::Pixels;
use super::options::{ChainOptions, DeviceOption, SplitOption};
use super::print;

/// Distinct frames to cycle through. Odd, so that each meets every slot.
const FRAMES: usize = 7;
const LEAST_ROUNDS: usize = 2 * FRAMES;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Memory {
    /// Frames that a GPU reads and writes directly
    Pinned,
    /// Ordinary frames, which are copied to and from pinned memory
    Pageable,
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long, default_value = "1920x1080", value_name = "WxH")]
    size: Size,
    /// The frames' pixel format
    #[arg(long, value_enum, default_value = "gray8")]
    format: Pixels,
    #[command(flatten)]
    chain: ChainOptions,
    #[command(flatten)]
    device: DeviceOption,
    #[command(flatten)]
    split: SplitOption,
    /// Where to filter: auto, full, X,Y,W,H, or the path of a mask image
    #[arg(long, default_value = "full")]
    region: String,
    /// Use a simulated scanner's screen as the frames, in place of tissue that fills them. In a format with colour, it shows moving Doppler
    #[arg(long)]
    screen: bool,
    #[arg(long, value_enum, default_value = "pinned")]
    memory: Memory,
    /// Time a volume of this many slices, from host to host
    #[arg(long, value_name = "N", conflicts_with_all = ["format", "region", "screen", "memory", "split"])]
    slices: Option<NonZero<usize>>,
    /// Let kmeans and features take all slices as one
    #[arg(long, requires = "slices")]
    whole_volume: bool,
    /// Take the slices for unrelated pictures, and estimate the noise of each on its own
    #[arg(long, requires = "slices", conflicts_with = "whole_volume")]
    unrelated: bool,
    /// How long to time each of latency and rate
    #[arg(long, default_value = "2", value_parser = parse_seconds)]
    seconds: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected 0 to 3600".to_owned())
}

trait Bytes: AsRef<[u8]> + AsMut<[u8]> + Send + Sync {}
impl<T: AsRef<[u8]> + AsMut<[u8]> + Send + Sync> Bytes for T {}

/// A frame that is read from one buffer and written to another.
struct BenchFrame {
    source: Arc<dyn Bytes>,
    target: Box<dyn Bytes>,
    format: Format,
}

impl Frame for BenchFrame {
    fn picture(&mut self) -> Result<Picture<'_>, Error> {
        let (luma, chroma) =
            (*self.target).as_mut().split_at_mut(self.format.row_bytes() * self.format.height());
        let picture = Picture::new(luma, self.format.row_bytes(), self.format)?;
        pixels::with_chroma(picture, self.format, chroma)?.reading_planes((*self.source).as_ref())
    }
}

struct Bench {
    lanes: Lanes,
    settings: Settings,
    format: Format,
    frame_bytes: usize,
    memory: Memory,
    seconds: Duration,
    sources: Vec<Arc<dyn Bytes>>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let Size { width, height } = args.size;
    let chain = args.chain.chain()?.map_or_else(|| "tv".parse(), Ok)?;
    let format = args.format.sized(width, height)?;
    let mut bench = Bench {
        lanes: args.device.open()?,
        settings: Settings::new(chain, args.region.parse()?).with_split_strips(args.split.is_strips()),
        format,
        frame_bytes: args.format.frame_bytes(format),
        memory: args.memory,
        seconds: args.seconds,
        sources: Vec::new(),
    };
    if let Some(slices) = args.slices {
        return volume::run(args, &bench.lanes, &bench.settings.chain, bench.format, slices.get());
    }
    let mut scanner = Scanner::new(width, height, 0);
    let screen = args.screen.then(|| Screen::new(width, height, 0));
    for index in 0..FRAMES {
        interrupt::check()?;
        let mut source = bench.allocate()?;
        let frame = screen.iter().fold(scanner.speckled(), |tissue, screen| screen.show(tissue));
        pixels::show(&frame, bench.format, (*source).as_mut())?;
        if args.screen {
            pixels::add_doppler(format, (*source).as_mut(), index);
        }
        bench.sources.push(source.into());
        scanner.advance();
    }
    let [p50, p99] = bench.latency()?.map(|time| time.as_secs_f64() * 1e6);
    let fps = bench.rate()?;

    let memory = if args.memory == Memory::Pinned && bench.lanes.has_gpu() { "pinned" } else { "pageable" };
    let (device, chain) = (bench.lanes.to_string(), bench.settings.chain.to_string());
    let region = bench.settings.region.to_string();
    if args.json {
        return print(serde_json::json!({
            "version": 1, "device": device, "size": format!("{width}x{height}"), "chain": chain, "memory": memory,
            "format": args.format.to_string(), "region": region, "screen": args.screen, "fps": fps, "latency_us": { "p50": p50, "p99": p99 },
        }));
    }
    print(format_args!(
        "{chain} at {width}x{height} {} on {device}, {memory} memory, region {region}\n\
         one frame, host to host:  {p50:.0} µs (p99 {p99:.0} µs)\n\
         frames in flight:         {fps:.1} a second",
        args.format
    ))
}

impl Bench {
    fn allocate(&self) -> Result<Box<dyn Bytes>> {
        let len = self.frame_bytes;
        Ok(match self.memory {
            Memory::Pinned => {
                let memory = self.lanes.allocate(len)?;
                anyhow::ensure!(
                    memory.is_pinned() || !self.lanes.has_gpu(),
                    "cannot pin memory; try --memory pageable"
                );
                Box::new(memory)
            }
            Memory::Pageable => Box::new(vec![0; len]),
        })
    }

    fn frame(&self, index: usize, target: Box<dyn Bytes>) -> BenchFrame {
        BenchFrame { source: self.sources[index % FRAMES].clone(), target, format: self.format }
    }

    /// Calls `round` with 0, 1, 2 and so on, for a fifth of the time to warm up, and then for the
    /// time itself with `true`. Returns the timed rounds a second.
    fn repeat(&self, mut round: impl FnMut(usize, bool) -> Result<()>) -> Result<f64> {
        let (mut index, mut rate) = (0, 0.0);
        for (span, timed) in [(self.seconds / 5, false), (self.seconds, true)] {
            let (start, first) = (Instant::now(), index);
            while index - first < LEAST_ROUNDS.max(2 * self.lanes.depth()) || start.elapsed() < span {
                interrupt::check()?;
                round(index, timed)?;
                index += 1;
            }
            rate = (index - first) as f64 / start.elapsed().as_secs_f64();
        }
        Ok(rate)
    }

    fn latency(&self) -> Result<[Duration; 2]> {
        let mut engine = Engine::new(&self.lanes, self.settings.clone());
        let (mut frame, mut report) = (self.frame(0, self.allocate()?), Report::default());
        let mut latencies = Latencies::new(1 << 20);
        self.repeat(|index, timed| {
            frame.source = self.sources[index % FRAMES].clone();
            let start = Instant::now();
            report = engine.process(frame.picture()?)?;
            timed.then(|| latencies.record(start.elapsed()));
            Ok(())
        })?;
        self.check(&mut engine, frame, report).context("the output is wrong")?;
        Ok(latencies.p50_p99())
    }

    /// In the steady state, each round takes one frame out and puts one in.
    fn rate(&self) -> Result<f64> {
        let depth = self.lanes.depth();
        let mut engine = Engine::with_depth(&self.lanes, self.settings.clone(), depth);
        (0..depth).try_for_each(|index| anyhow::Ok(engine.push(self.frame(index, self.allocate()?))?))?;
        let rate = self.repeat(|index, _| {
            let (frame, _) = engine.pop().context("a frame was lost")??;
            Ok(engine.push(self.frame(depth + index, frame.target))?)
        })?;
        let (frame, report) = engine.pop().context("a frame was lost")??;
        while engine.pop().is_some() {}
        self.check(&mut engine, frame, report).context("the output is wrong")?;
        Ok(rate)
    }

    /// Only a result that matches the reference is worth a figure.
    fn check<F: Frame>(
        &self,
        engine: &mut Engine<F>,
        mut frame: BenchFrame,
        mut report: Report,
    ) -> Result<()> {
        // The reference has not seen the frames before this one. The self-test checks a whole clip.
        if self.settings.chain.remembers() {
            engine.forget();
            report = engine.process(frame.picture()?)?;
        }
        let (mut input, found) = ((*frame.source).as_ref().to_vec(), (*frame.target).as_ref());
        let settings =
            self.settings.clone().with_region(report.filtered_region()).with_marks(Some(Marks::Filter));
        if is_repeatable(&settings.chain) {
            self.check_output(&settings, &report, &input, found)?;
        } else {
            let expected = self.expected(&settings, &report, &input)?;
            let mismatch = Mismatch::between(self.plane(&expected)?, self.plane(found)?);
            // A few decisions may fall the other way. Given the same input, none may.
            ensure!(mismatch.mean() < 1.0, "it is off by {:.1} levels on average", mismatch.mean());
            for step in settings.chain.steps() {
                let (alone, mut output) =
                    (settings.clone().with_chain(Chain::of(std::slice::from_ref(step))), input.clone());
                let report = Engine::new(&self.lanes, alone.clone()).process(Picture::new(
                    &mut output,
                    self.format.row_bytes(),
                    self.format,
                )?)?;
                self.check_output(&alone, &report, &input, &output)?;
                input = if step.changes_pixels() { output } else { input };
            }
        }
        let idle = report.sigma == Some(0.0) && self.format.width().min(self.format.height()) >= 64;
        ensure!(!idle, "no noise was found in the frames, so nothing was timed");
        Ok(())
    }

    fn check_output(&self, settings: &Settings, report: &Report, input: &[u8], output: &[u8]) -> Result<f64> {
        let expected = self.expected(settings, report, input)?;
        Mismatch::between(self.plane(&expected)?, self.plane(output)?).tolerated()
    }

    /// What the references make of `input`.
    fn expected(&self, settings: &Settings, report: &Report, input: &[u8]) -> Result<Vec<u8>> {
        let mut expected = input.to_vec();
        reference(settings, report, Plane::new(&mut expected[..], self.format.row_bytes(), self.format)?)?;
        Ok(expected)
    }

    fn plane<'a>(&self, bytes: &'a [u8]) -> Result<Plane<&'a [u8]>> {
        Ok(Plane::new(bytes, self.format.row_bytes(), self.format)?)
    }
}
