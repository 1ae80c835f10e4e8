//! The element under `gst_check::Harness`. With `device=auto`, it runs on a GPU where there is one.

use std::io::Write;

use despeckle::{Engine, Frame, Lanes, Settings};
use gst::ClockTime;
use gst::prelude::*;
use gst_check::Harness;
use gst_video::{VideoFormat, VideoFrame, VideoInfo, VideoMeta};

const PERIOD: ClockTime = ClockTime::from_mseconds(20);

fn element(properties: &str) -> gst::Element {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        gst::init().unwrap();
        gstdespeckle::plugin_register_static().unwrap();
    });
    gst::parse::launch(&format!("despeckle {properties}")).unwrap()
}

/// The element, and the frames that it is fed.
struct Rig {
    harness: Harness,
    element: gst::Element,
    bus: gst::Bus,
    info: VideoInfo,
}

const STANDARD: &str = "tv:grain=auto:texture=0.35:sharpen=0.5:approximate=1";

impl Rig {
    fn new(properties: &str) -> Self {
        let (element, bus) = (element(properties), gst::Bus::new());
        element.set_bus(Some(&bus));
        let harness = Harness::with_element(&element, Some("sink"), Some("src"));
        let mut rig = Self {
            harness,
            element,
            bus,
            info: VideoInfo::builder(VideoFormat::Gray8, 1, 1).build().unwrap(),
        };
        rig.caps("format=GRAY8,width=97,height=64");
        rig
    }

    fn caps(&mut self, fields: &str) {
        let caps: gst::Caps = format!("video/x-raw,framerate=50/1,{fields}").parse().unwrap();
        self.info = despeckle::video_info(&caps).unwrap();
        self.harness.set_src_caps(caps);
    }

    /// Seeded noise around mid grey.
    fn frame(&self, index: u64) -> gst::Buffer {
        let mut state = index + 1;
        let noise = std::iter::repeat_with(|| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            100 + (state >> 59) as u8
        });
        let mut buffer = gst::Buffer::from_mut_slice(Vec::from_iter(noise.take(self.info.size())));
        buffer.make_mut().set_pts(PERIOD * index);
        buffer
    }

    fn push(&mut self, indices: std::ops::Range<u64>) {
        indices.for_each(|index| assert_eq!(self.harness.push(self.frame(index)), Ok(gst::FlowSuccess::Ok)));
    }

    /// The indices of the frames that have come out.
    fn pulled(&mut self) -> Vec<u64> {
        std::iter::from_fn(|| self.harness.try_pull()).map(|buffer| buffer.pts().unwrap() / PERIOD).collect()
    }

    /// What a new engine makes of `buffer`.
    fn filtered(&self, buffer: &gst::Buffer, chain: &str, region: &str) -> Vec<u8> {
        let lanes = Lanes::open(&"auto".parse().unwrap()).unwrap();
        let mut frame = VideoFrame::from_buffer_writable(buffer.copy_deep().unwrap(), &self.info).unwrap();
        let mut engine = Engine::new(&lanes, Settings::new(chain.parse().unwrap(), region.parse().unwrap()));
        engine.process(frame.picture().unwrap()).unwrap();
        bytes(&frame.into_buffer())
    }
}

fn error_on(bus: &gst::Bus) -> String {
    match bus.pop_filtered(&[gst::MessageType::Error]).expect("an error on the bus").view() {
        gst::MessageView::Error(error) => error.error().to_string(),
        _ => unreachable!(),
    }
}

fn bytes(buffer: &gst::Buffer) -> Vec<u8> {
    buffer.map_readable().unwrap().to_vec()
}

#[test]
fn every_format_is_filtered_in_place_as_the_engine_does() {
    let mut rig = Rig::new("chain=tv:sigma=2");
    for format in despeckle::native_formats() {
        rig.caps(&format!("format={format},width=67,height=35"));
        let mut input = rig.frame(0);
        if (9..16).contains(&rig.info.format_info().depth()[0]) {
            input.make_mut().map_writable().unwrap().iter_mut().skip(1).step_by(2).for_each(|high| *high = 2);
        }
        let (before, expected) = (bytes(&input), rig.filtered(&input, "tv:sigma=2", "full"));
        let address = input.map_readable().unwrap().as_ptr();
        let output = rig.harness.push_and_pull(input).unwrap();
        assert!(bytes(&output) == expected && expected != before, "{format}");
        assert_eq!(output.map_readable().unwrap().as_ptr(), address, "{format}");
    }
}

#[test]
fn the_range_comes_from_the_caps_even_without_a_matrix() {
    let mut rig = Rig::new("chain=tv:sigma=1");
    for (colorimetry, below_black_is_kept) in [("bt601", true), ("1:4:0:0", false), ("1:0:0:0", false)] {
        rig.caps(&format!("format=I420,width=64,height=64,colorimetry={colorimetry}"));
        let dark: Vec<u8> = bytes(&rig.frame(0)).iter().map(|sample| sample % 16).collect();
        let output = rig.harness.push_and_pull(gst::Buffer::from_mut_slice(dark.clone())).unwrap();
        assert_eq!(bytes(&output) == dark, below_black_is_kept, "{colorimetry}");
    }
}

#[test]
fn strides_timestamps_flags_and_metas_survive_and_a_shared_buffer_is_left_alone() {
    for frames_in_flight in [1, 3] {
        let mut rig = Rig::new(&format!("frames-in-flight={frames_in_flight}"));
        let (plain, (offset, stride)) = (rig.frame(7), (13, 131));
        let spread = |packed: &[u8]| {
            let mut padded = vec![255; offset + 64 * stride];
            for (to, from) in padded[offset..].chunks_mut(stride).zip(packed.chunks(100)) {
                to[..97].copy_from_slice(&from[..97]);
            }
            padded
        };
        let mut input = gst::Buffer::from_slice(spread(&bytes(&plain)));
        let header = input.make_mut();
        VideoMeta::add_full(
            header,
            gst_video::VideoFrameFlags::empty(),
            VideoFormat::Gray8,
            97,
            64,
            &[offset],
            &[stride as i32],
        )
        .unwrap();
        gst_video::VideoRegionOfInterestMeta::add(header, "lesion", (1, 2, 3, 4));
        header.set_pts(PERIOD);
        header.set_duration(2 * PERIOD);
        header.set_offset(9);
        header.set_flags(gst::BufferFlags::MARKER);

        rig.harness.push(input.clone()).unwrap();
        rig.harness.push_event(gst::event::Eos::new());
        let output = rig.harness.pull().unwrap();
        assert!(bytes(&output) == spread(&rig.filtered(&plain, STANDARD, "full")));
        assert!(bytes(&input) == spread(&bytes(&plain)));
        assert_eq!((output.pts(), output.duration(), output.offset()), (Some(PERIOD), Some(2 * PERIOD), 9));
        assert!(output.flags().contains(gst::BufferFlags::MARKER));
        assert_eq!(output.meta::<VideoMeta>().unwrap().stride(), [131]);
        assert_eq!(output.meta::<gst_video::VideoRegionOfInterestMeta>().unwrap().rect(), (1, 2, 3, 4));
    }
}

#[test]
fn fields_are_filtered_apart() {
    let mut rig = Rig::new("chain=tv:sigma=3");
    let stripes = [[60_u8; 32], [180; 32]].as_flattened().repeat(8);
    let flagged = gst::BufferFlags::from_bits_retain(gst_video::VideoBufferFlags::INTERLACED.bits());
    for (mode, flags, kept) in [
        ("interleaved", gst::BufferFlags::empty(), true),
        ("mixed", flagged, true),
        ("mixed", gst::BufferFlags::empty(), false),
    ] {
        rig.caps(&format!("format=GRAY8,width=32,height=16,interlace-mode={mode}"));
        let mut input = gst::Buffer::from_mut_slice(stripes.clone());
        input.make_mut().set_flags(flags);
        assert_eq!(bytes(&rig.harness.push_and_pull(input).unwrap()) == stripes, kept, "{mode} {flags:?}");
    }
    rig.harness.set_src_caps_str("video/x-raw(format:Interlaced),format=GRAY8,width=32,height=32,interlace-mode=alternate,framerate=25/1");
    assert!(
        bytes(&rig.harness.push_and_pull(gst::Buffer::from_mut_slice(stripes.clone())).unwrap()) != stripes
    );
}

#[test]
fn the_region_can_be_drawn_and_its_outside_blanked_while_playing() {
    let mut rig = Rig::new("chain=none region=5,6,40,30");
    let mut last = bytes(&rig.frame(0));
    for name in ["blank-outside", "draw-region"] {
        rig.element.set_property(name, true);
        let output = bytes(&rig.harness.push_and_pull(rig.frame(0)).unwrap());
        assert!(rig.element.property::<bool>(name) && output != last, "{name}");
        assert!(output[..40].iter().all(|&level| level <= 16), "{name}");
        last = output;
    }
}

#[test]
fn blanking_makes_a_frame_black_if_it_is_bypassed_or_shows_no_scan() {
    let mut rig = Rig::new("blank-outside=true");
    rig.caps("format=GRAY8,width=40,height=32");
    for bypass in [false, true] {
        rig.element.set_property("bypass", bypass);
        let output = bytes(&rig.harness.push_and_pull(rig.frame(0)).unwrap());
        assert!(output.iter().all(|&level| level == output[0] && level <= 16), "{bypass}");
    }
    assert_eq!(rig.element.property::<gst::Structure>("stats").get("blanked"), Ok(2_u64));
    assert_eq!(rig.bus.iter_filtered(&[gst::MessageType::Warning]).count(), 1);
}

#[test]
fn properties_apply_from_the_next_frame_and_lose_none() {
    let steps = [
        ("chain", "tv:sigma=1", "tv:sigma=1", "full"),
        ("region", "5,6,40,30", "tv:sigma=1", "5,6,40,30"),
        ("bypass", "true", "none", "full"),
        ("preset", "standard", "none", "full"),
        ("bypass", "false", STANDARD, "5,6,40,30"),
        ("chain", "tv:sigma=3,tv:sigma=1", "tv:sigma=3,tv:sigma=1", "5,6,40,30"),
    ];
    for frames_in_flight in [1, 4] {
        let mut rig = Rig::new(&format!("frames-in-flight={frames_in_flight}"));
        for (index, (name, value, ..)) in (0..).zip(steps) {
            rig.element.set_property_from_str(name, value);
            rig.push(index..index + 1);
        }
        rig.harness.push_event(gst::event::Eos::new());
        for (index, (name, _, chain, region)) in (0..).zip(steps) {
            let output = rig.harness.try_pull().unwrap();
            assert!(bytes(&output) == rig.filtered(&rig.frame(index), chain, region), "{index}: {name}");
        }
        let stats = rig.element.property::<gst::Structure>("stats");
        assert_eq!((stats.get("frames"), stats.get("bypassed")), (Ok(6_u64), Ok(2_u64)));
        assert_eq!(rig.element.property::<Option<String>>("preset"), None);
    }
}

#[test]
fn by_default_a_frame_leaves_before_the_next_arrives() {
    let mut rig = Rig::new("");
    for index in 0..3 {
        rig.push(index..index + 1);
        assert_eq!(rig.pulled(), [index]);
    }
    assert_eq!(rig.harness.query_latency(), Some(ClockTime::ZERO));
}

#[test]
fn frames_in_flight_are_reported_as_latency_drained_and_flushed() {
    // Slow enough that frames are still in flight when the next step comes.
    let mut rig = Rig::new("frames-in-flight=4 device=cpu,cpu chain=tv:sigma=2:iterations=1000");
    let segment = || gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new());
    assert_eq!(rig.harness.query_latency(), Some(3 * PERIOD));
    rig.push(0..6);
    assert!(rig.harness.buffers_received() >= 3);
    rig.harness.srcpad().unwrap().peer_query(&mut gst::query::Drain::new());
    assert_eq!(rig.pulled(), [0, 1, 2, 3, 4, 5]);

    rig.push(6..8);
    rig.caps("format=I420,width=120,height=90");
    assert_eq!(rig.pulled(), [6, 7]);
    rig.push(8..10);
    rig.harness.push_event(segment());
    assert_eq!(rig.pulled(), [8, 9]);

    rig.push(10..13);
    rig.harness.push_event(gst::event::FlushStart::new());
    rig.pulled();
    rig.harness.push_event(gst::event::FlushStop::new(true));
    rig.harness.push_event(segment());
    rig.push(20..22);
    rig.harness.push_event(gst::event::Eos::new());
    assert_eq!(rig.pulled(), [20, 21]);
}

#[test]
fn findings_are_posted_with_their_frames_timestamp() {
    let mut rig = Rig::new("frames-in-flight=2");
    rig.push(0..2);
    rig.element.set_property("chain", "noise,tv");
    rig.push(2..4);
    rig.harness.push_event(gst::event::Eos::new());
    let messages: Vec<_> = rig.bus.iter_filtered(&[gst::MessageType::Element]).collect();
    // The first tells of the region alone.
    assert_eq!(messages.len(), 3);
    let region =
        |message: &gst::Message| message.structure().unwrap().get::<gst::Structure>("region").unwrap();
    assert!(messages.iter().all(|message| region(message).get("share") == Ok(1.0)));
    for (index, message) in (2..).zip(&messages[1..]) {
        let found = message.structure().unwrap();
        assert_eq!((found.get("frame"), found.get("timestamp")), (Ok(index), Ok(PERIOD * index)));
        assert_eq!(found.get("running-time"), Ok(PERIOD * index));
        // Noise that is uniform over 32 levels around 116.
        let sigma: f64 = found.get::<gst::Structure>("noise").unwrap().get("sigma").unwrap();
        assert!((sigma - 32.0 / (12.0 * 116.0_f64).sqrt()).abs() < 0.1, "{sigma}");
    }
}

#[test]
fn a_bad_property_fails_the_start() {
    for (properties, words) in [
        ("chain=vt", "did you mean 'tv'"),
        ("preset=nice", "unknown preset"),
        ("region=1,2", "X,Y,W,H"),
        ("device=gpu", "unknown device"),
        ("device=cuda:99", "cannot use CUDA"),
    ] {
        let (element, bus) = (element(properties), gst::Bus::new());
        element.set_bus(Some(&bus));
        assert!(element.set_state(gst::State::Paused).is_err(), "{properties}");
        assert!(error_on(&bus).contains(words), "{properties}");
        for name in ["preset", "region", "device"] {
            element.set_property(name, None::<&str>);
        }
        assert!(element.set_state(gst::State::Paused).is_ok(), "{properties}");
        element.set_state(gst::State::Null).unwrap();
    }
}

#[test]
fn a_bad_property_while_playing_warns_and_changes_nothing() {
    let mut rig = Rig::new("chain=tv:sigma=1 region=full");
    for (name, value, words) in
        [("chain", "tv:sigma=99", "0 to 50"), ("region", "500,0,1,1", "outside the picture")]
    {
        rig.element.set_property(name, value);
        let filtered = rig.harness.push_and_pull(rig.frame(0)).unwrap();
        assert!(bytes(&filtered) == rig.filtered(&rig.frame(0), "tv:sigma=1", "full"));
        let message = rig.bus.pop_filtered(&[gst::MessageType::Warning, gst::MessageType::Error]).unwrap();
        assert!(
            matches!(message.view(), gst::MessageView::Warning(it) if it.error().message().contains(words))
        );
    }
    assert_eq!(rig.element.property::<String>("region"), "full");
}

#[test]
fn a_bad_frame_is_a_bus_error() {
    let mut rig = Rig::new("");
    assert_eq!(rig.harness.push(gst::Buffer::from_mut_slice([0; 100])), Err(gst::FlowError::Error));
    assert!(error_on(&rig.bus).contains("100 bytes"));
    let mut rig = Rig::new("region=500,0,1,1");
    assert_eq!(rig.harness.push(rig.frame(0)), Err(gst::FlowError::Error));
    assert!(error_on(&rig.bus).contains("outside the picture"));
    for (fields, words) in
        [("width=16385,height=1", "16384"), ("width=8,height=8,interlace-mode=fields", "deinterlace")]
    {
        let caps = format!("video/x-raw,format=GRAY8,framerate=1/1,{fields}").parse().unwrap();
        rig.harness.push_event(gst::event::Caps::new(&caps));
        assert!(error_on(&rig.bus).contains(words));
    }
}

#[test]
fn upstream_is_told_of_the_frames_held_and_on_a_gpu_gets_a_pinned_pool() {
    let mut rig = Rig::new("frames-in-flight=3");
    let caps = rig.info.to_caps().unwrap();
    let mut query = gst::query::Allocation::new(Some(&caps), true);
    assert!(rig.harness.srcpad().unwrap().peer_query(&mut query));
    let (pool, size, min, _) = query.allocation_pools().next().unwrap();
    assert_eq!((size as usize, min), (rig.info.size(), 2));
    if rig.element.property::<gst::Structure>("stats").get::<&str>("device").unwrap().starts_with("cpu") {
        assert!(pool.is_none());
        return std::io::stderr().write_all(b"SKIPPED the pinned pool: there is no GPU\n").unwrap();
    }
    let pool = pool.unwrap();
    let mut config = pool.config();
    config.set_params(Some(&caps), size, min, 0);
    pool.set_config(config).unwrap();
    pool.set_active(true).unwrap();
    let mut input = pool.acquire_buffer(None).unwrap();
    input.get_mut().unwrap().copy_from_slice(0, &bytes(&rig.frame(0))).unwrap();
    rig.harness.push(input).unwrap();
    rig.harness.push_event(gst::event::Eos::new());
    assert!(bytes(&rig.harness.pull().unwrap()) == rig.filtered(&rig.frame(0), "tv", "full"));
}
