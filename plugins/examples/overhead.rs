//! Measures what the element adds to the engine's time for one frame of GRAY8. Given an MP4 clip of H.264, it
//! also times the element on that, in CUDA memory behind `nvh264dec`.
//!
//! `cargo run --release -p gst-plugin-despeckle --example overhead -- [DEVICE [WIDTH HEIGHT [CLIP]]]`

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use despeckle::{Engine, Format, Lanes, Latencies, Layout, Picture, Range, Settings};
use gst::prelude::*;
use parking_lot::Mutex;

const FRAMES: usize = 100;
const ROUNDS: usize = 5;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The median time from the sink pad of the last element of `filter` to its source pad.
fn time_in_pipeline(filter: &str) -> Outcome<Duration> {
    let pipeline = gst::parse::launch(&format!("{filter} name=timed ! fakesink"))?;
    if let Some(file) = pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("clip")) {
        file.set_property("location", std::env::args().nth(4));
    }
    let timed =
        pipeline.downcast_ref::<gst::Bin>().and_then(|bin| bin.by_name("timed")).ok_or("no element")?;
    let clock = Arc::new(Mutex::new((Instant::now(), Latencies::new(FRAMES))));
    for pad in timed.pads() {
        let clock = clock.clone();
        pad.add_probe(gst::PadProbeType::BUFFER, move |pad, _| {
            let (arrived, latencies) = &mut *clock.lock();
            match pad.direction() {
                gst::PadDirection::Sink => *arrived = Instant::now(),
                _ => latencies.record(arrived.elapsed()),
            }
            gst::PadProbeReturn::Ok
        });
    }
    pipeline.set_state(gst::State::Playing)?;
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline.bus().and_then(|bus| bus.timed_pop_filtered(gst::ClockTime::NONE, &ends));
    pipeline.set_state(gst::State::Null)?;
    if end.as_ref().is_none_or(|end| end.type_() != gst::MessageType::Eos) {
        return Err(format!("{end:?}").into());
    }
    Ok(clock.lock().1.p50_p99()[0])
}

/// The engine's median time on the same kind of noise, from one buffer of its own to another.
fn time_of_engine(lanes: &Lanes, width: usize, height: usize) -> Outcome<Duration> {
    let (mut source, mut target) = (lanes.allocate(width * height)?, lanes.allocate(width * height)?);
    let format = Format::new(width, height, Layout::GRAY8, Range::Full)?;
    let (mut engine, mut latencies) = (Engine::new(lanes, Settings::default()), Latencies::new(FRAMES));
    for _ in 0..FRAMES {
        source
            .as_mut()
            .chunks_mut(4)
            .for_each(|run| run.copy_from_slice(&gst::glib::random_int().to_ne_bytes()[..run.len()]));
        let start = Instant::now();
        engine.process(Picture::new(target.as_mut(), width, format)?.reading(source.as_ref())?)?;
        latencies.record(start.elapsed());
    }
    Ok(latencies.p50_p99()[0])
}

fn main() -> Outcome<()> {
    let argument = |index, default: &str| std::env::args().nth(index).unwrap_or_else(|| default.to_owned());
    let (device, width, height) =
        (argument(1, "auto"), argument(2, "1920").parse()?, argument(3, "1080").parse()?);
    gst::init()?;
    gstdespeckle::plugin_register_static()?;
    let lanes = Lanes::open(&device.parse()?)?;

    let element = format!("despeckle device={device}");
    let snow = format!(
        "videotestsrc pattern=snow num-buffers={FRAMES} ! video/x-raw,format=GRAY8,width={width},height={height}"
    );
    let mut subjects = vec![
        ("the engine", None),
        ("identity", Some(format!("{snow} ! identity"))),
        ("the element", Some(format!("{snow} ! {element}"))),
        (
            "the element, its pool declined",
            Some(format!("{snow} ! identity drop-allocation=true ! {element}")),
        ),
    ];
    if std::env::args().len() > 4 {
        let clip = "filesrc name=clip ! qtdemux ! h264parse ! nvh264dec ! video/x-raw(memory:CUDAMemory)";
        subjects.push(("identity, the clip in CUDA memory", Some(format!("{clip} ! identity"))));
        subjects.push(("the element, the clip in CUDA memory", Some(format!("{clip} ! {element}"))));
    }
    let mut medians = Vec::from_iter(subjects.iter().map(|_| Latencies::new(ROUNDS)));
    for _ in 0..ROUNDS {
        for ((_, filter), medians) in subjects.iter().zip(&mut medians) {
            medians.record(match filter {
                Some(filter) => time_in_pipeline(filter)?,
                None => time_of_engine(&lanes, width, height)?,
            });
        }
    }
    println!("{width}x{height} on {lanes}, median of {ROUNDS} rounds by turns");
    for ((name, _), medians) in subjects.iter().zip(&mut medians) {
        println!("{:>10.1} µs  {name}", medians.p50_p99()[0].as_secs_f64() * 1e6);
    }
    Ok(())
}
