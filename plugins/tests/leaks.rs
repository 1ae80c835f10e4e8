//! Starting, seeking, resizing and stopping leave nothing behind. It counts the whole process's
//! resources, so it is a program of its own.

use std::io::Write;

use gst::prelude::*;

const CYCLES: usize = 200;

#[derive(Debug)]
struct Usage {
    threads: usize,
    descriptors: usize,
    /// What is allocated, which unlike the resident size does not drift with fragmentation.
    heap_kb: usize,
    gpu_mb: Option<usize>,
}

fn usage(on_gpu: bool) -> Usage {
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let number = |text: &str| text.split_whitespace().next().unwrap().parse::<usize>().unwrap();
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    let gpu_mb = on_gpu.then(|| {
        let smi = std::process::Command::new("nvidia-smi")
            .args(["--query-gpu=memory.used", "--format=csv,noheader"])
            .output();
        number(&String::from_utf8(smi.unwrap().stdout).unwrap())
    });
    Usage {
        threads: count("/proc/self/task"),
        descriptors: count("/proc/self/fd"),
        heap_kb: (heap.uordblks + heap.hblkhd) / 1024,
        gpu_mb,
    }
}

fn cycle(pipeline: &gst::Bin, round: usize) {
    let resize = |width: usize| {
        let caps = format!("video/x-raw,format=GRAY8,width={width},height=360");
        pipeline.by_name("size").unwrap().set_property_from_str("caps", &caps);
    };
    let filter = pipeline.by_name("first").unwrap();
    let run_a_while = || {
        let frames = || filter.property::<gst::Structure>("stats").get::<u64>("frames").unwrap();
        let (start, enough) = (std::time::Instant::now(), frames() + 6);
        while frames() < enough {
            assert!(start.elapsed().as_secs() < 60, "no frames in round {round}");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    };
    resize(480);
    pipeline.set_state(gst::State::Playing).unwrap();
    pipeline.state(gst::ClockTime::NONE).0.unwrap();
    pipeline.seek_simple(gst::SeekFlags::FLUSH, gst::ClockTime::SECOND).unwrap();
    run_a_while();
    resize(500 + round % 7);
    run_a_while();
    assert!(pipeline.bus().unwrap().pop_filtered(&[gst::MessageType::Error]).is_none());
    pipeline.set_state(gst::State::Null).unwrap();
}

#[test]
fn two_instances_cycle_without_a_leak() {
    gst::init().unwrap();
    gstdespeckle::plugin_register_static().unwrap();
    // Held open, or the end of the CUDA context would hide a leak within it.
    let lanes = despeckle::Lanes::open(&"auto".parse().unwrap()).unwrap();
    let line = "videotestsrc pattern=snow ! capsfilter name=size \
        ! despeckle name=first chain=tv:iterations=2:sigma=2 frames-in-flight=3 \
        ! despeckle chain=tv:iterations=1:sigma=1,tv:iterations=1:sigma=1 ! fakesink";
    let pipeline = gst::parse::launch(line).unwrap().downcast().unwrap();

    (0..20).for_each(|round| cycle(&pipeline, round));
    let before = usage(lanes.has_gpu());
    (0..CYCLES).for_each(|round| cycle(&pipeline, round));
    let after = usage(lanes.has_gpu());

    let report = format!("on {lanes}: {before:?}, then {after:?}");
    let skip = if lanes.has_gpu() { "" } else { "SKIPPED GPU memory: there is no GPU\n" };
    std::io::stderr().write_all(format!("{report}\n{skip}").as_bytes()).unwrap();
    // A pool's threads end shortly after it does. One frame lost in each cycle would be 35 MB.
    let ending = 2 * std::thread::available_parallelism().unwrap().get();
    assert!(after.threads <= before.threads + ending && after.descriptors <= before.descriptors, "{report}");
    assert!(after.heap_kb < before.heap_kb + 1000, "{report}");
    assert!(after.gpu_mb <= before.gpu_mb.map(|mb| mb + 30), "{report}");
}
