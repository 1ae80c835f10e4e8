//! V4L2 frame grabbers, and the choice among their modes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::Size;
use despeckle_media::as_f64;
use despeckle_media::pipeline::{Pipeline, element};
use gst::prelude::*;
use tracing::debug;

use super::pipeline::bin;
use super::v4l2::Device;

const DEFAULT_FPS: i32 = 30;
/// 29.97 frames a second reach 30.
const RATE_SLACK: f64 = 0.99;
const MJPEG: &str = "image/jpeg";
/// How often the signal's size is measured.
const MEASURE_INTERVAL: Duration = Duration::from_secs(1);

/// The mode to ask for, in colour if there is any. Of those that reach `fps`, it has the size of the
/// `signal` or else the largest, and is uncompressed if it can be, at the least rate. If none reaches
/// `fps`, it is the fastest.
fn choose(
    offered: &gst::CapsRef,
    fps: Option<gst::Fraction>,
    size: Option<Size>,
    signal: Option<Size>,
) -> Option<gst::Structure> {
    let signal = signal.map(|Size { width, height }| [width as i32, height as i32]);
    let target = fps.unwrap_or_else(|| DEFAULT_FPS.into());
    let mut wanted = gst::Caps::builder_full()
        .structure(gst::Structure::new_empty("video/x-raw"))
        .structure(gst::Structure::new_empty(MJPEG))
        .build();
    if let Some(Size { width, height }) = size {
        wanted.make_mut().set("width", width as i32);
        wanted.make_mut().set("height", height as i32);
    }
    // Normalising spells out every entry of every list. Only ranges are left to settle.
    let mut modes = offered.intersect(&wanted);
    modes.normalize();
    let settle = |mode: &gst::StructureRef| {
        let mut mode = mode.to_owned();
        for (side, ideal) in ["width", "height"].into_iter().zip(signal.unwrap_or([1920, 1080])) {
            if mode.has_field(side) {
                mode.fixate_field_nearest_int(side, ideal);
            }
        }
        if mode.has_field("framerate") {
            mode.fixate_field_nearest_fraction("framerate", target);
        }
        mode.fixate();
        mode
    };
    modes.iter().map(settle).max_by_key(|mode| {
        let rate = mode.get("framerate").map_or(0.0, as_f64);
        let reaches = rate >= RATE_SLACK * as_f64(target);
        let millihertz = (1000.0 * rate) as i64;
        let sides = ["width", "height"].map(|side| mode.get::<i32>(side).unwrap_or(0));
        let progressive = mode.get::<&str>("interlace-mode").ok().is_none_or(|mode| mode == "progressive");
        let format = mode.get::<&str>("format").ok().map(gst_video::VideoFormat::from_string);
        let native = format.is_some_and(|format| despeckle_engine::native_formats().contains(&format));
        let layout = format.map(gst_video::VideoFormatInfo::from_format);
        // Of formats that are otherwise alike, 4:2:2 has the most colour for its bytes.
        let halved_across = layout.is_some_and(|it| it.is_yuv() && (it.w_sub()[1], it.h_sub()[1]) == (1, 0));
        (
            !layout.is_some_and(|layout| layout.is_gray()),
            reaches,
            if reaches { 0 } else { millihertz },
            Some(sides) == signal,
            i64::from(sides[0]) * i64::from(sides[1]),
            progressive,
            mode.name() != MJPEG,
            -millihertz,
            native,
            halved_across,
        )
    })
}

/// The elements that turn a grabber's `mode` into progressive raw video.
fn decoders(mode: gst::Structure) -> Result<Vec<gst::Element>> {
    let (filter, compressed) = (element("capsfilter", &[])?, mode.name() == MJPEG);
    filter.set_property("caps", gst::Caps::from(mode));
    let jpeg = compressed.then(|| element("jpegdec", &[])).transpose()?;
    // In this mode it leaves progressive video alone.
    let rest =
        [element("videoconvert", &[("dither", "none")])?, element("deinterlace", &[("mode", "auto")])?];
    Ok([filter].into_iter().chain(jpeg).chain(rest).collect())
}

fn source(device: &str) -> Result<gst::Element> {
    let source = element("v4l2src", &[])?;
    source.set_property("device", device);
    Ok(source)
}

fn modes(device: &str) -> Result<gst::Caps> {
    let (probe, source) = (Pipeline::new()?, source(device)?);
    probe.add_row(&[&source])?;
    probe.enter(gst::State::Ready)?;
    Ok(source.static_pad("src").context("v4l2src has no pad")?.query_caps(None))
}

/// Watches for a change of the signal's size, which a scaler would hide.
pub(super) struct SignalMonitor {
    device: Device,
    size: Option<Size>,
    measured: Instant,
}

impl SignalMonitor {
    /// An error if the grabber has to be opened again.
    pub fn check(&mut self) -> Result<()> {
        if self.measured.elapsed() >= MEASURE_INTERVAL {
            self.measured = Instant::now();
            let changed = self.device.measured_size().is_some_and(|size| Some(size) != self.size);
            ensure!(!changed, "the signal has changed its size");
        }
        Ok(())
    }
}

pub(super) fn open(
    path: &str,
    fps: Option<gst::Fraction>,
    size: Option<Size>,
) -> Result<(gst::Element, SignalMonitor)> {
    let device = Device::open(path).with_context(|| path.to_owned())?;
    device.lock_to_signal();
    let signal = device.signal_size();
    let mode = choose(modes(path)?.as_ref(), fps, size, signal)
        .with_context(|| format!("{path} offers no raw or MJPEG mode of that size"))?;
    debug!("{path}: chose the mode {mode}");
    let source = bin(&[vec![source(path)?], decoders(mode)?].concat())?;
    Ok((source.upcast(), SignalMonitor { device, size: signal, measured: Instant::now() }))
}

pub struct Grabber {
    pub uri: String,
    pub name: String,
    /// What it would be asked for by default, or why it cannot be.
    pub mode: String,
}

/// The capture devices of this machine.
pub fn grabbers() -> Vec<Grabber> {
    let provider = gst::DeviceProviderFactory::by_name("v4l2deviceprovider");
    let describe = |device: gst::Device| {
        let fields = device.properties().filter(|_| device.has_classes("Source"))?;
        let path = fields.get::<&str>("device.path").or_else(|_| fields.get("api.v4l2.path")).ok()?;
        let signal = Device::open(path).ok().and_then(|device| device.signal_size());
        let mode = device.caps().and_then(|caps| choose(&caps, None, None, signal)).and_then(|mode| {
            let format = mode.get::<&str>("format").unwrap_or("MJPEG");
            let fps = mode.get("framerate").map_or(0.0, as_f64);
            Some(
                format!(
                    "{}x{} {format} at {fps:.4}",
                    mode.get::<i32>("width").ok()?,
                    mode.get::<i32>("height").ok()?
                )
                .replace(".0000", ""),
            )
        });
        let mode = mode.unwrap_or_else(|| "no raw or MJPEG mode".into());
        Some(Grabber { uri: format!("v4l2://{path}"), name: device.display_name().into(), mode })
    };
    provider.into_iter().flat_map(|provider| provider.devices()).filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a cheap USB 2 HDMI grabber offers.
    const CHEAP: &str = "video/x-raw,format=YUY2,width=1920,height=1080,framerate=5/1; \
        video/x-raw,format=YUY2,width=640,height=480,framerate={30/1,20/1}; \
        image/jpeg,width=1920,height=1080,framerate={30/1,25/1,5/1}; \
        image/jpeg,width=1280,height=720,framerate={60/1,50/1,30/1}; \
        image/jpeg,width=640,height=480,framerate={60/1,30/1}; video/x-h264,width=3840,height=2160,framerate=60/1";

    fn chosen(offered: &str, fps: Option<i32>, size: Option<&str>) -> Option<String> {
        gst::init().unwrap();
        let offered: gst::Caps = offered.parse().unwrap();
        let mode = choose(&offered, fps.map(Into::into), size.map(|size| size.parse().unwrap()), None)?;
        let (width, fps) =
            (mode.get::<i32>("width").unwrap(), mode.get::<gst::Fraction>("framerate").unwrap());
        Some(format!("{} {width} {fps}", mode.get::<&str>("format").unwrap_or("MJPEG")))
    }

    #[test]
    fn the_largest_mode_that_reaches_the_rate_is_chosen() {
        for (fps, size, expected) in [
            (None, None, "MJPEG 1920 30"),
            (Some(5), None, "YUY2 1920 5"),
            (Some(24), None, "MJPEG 1920 25"),
            (Some(60), None, "MJPEG 1280 60"),
            (Some(120), None, "MJPEG 1280 60"),
            (Some(30), Some("640x480"), "YUY2 640 30"),
        ] {
            assert_eq!(chosen(CHEAP, fps, size).unwrap(), expected);
        }
        assert_eq!(chosen(CHEAP, None, Some("800x600")), None);
    }

    #[test]
    fn colour_and_the_size_of_the_signal_come_first() {
        gst::init().unwrap();
        let raw = |formats: &str, size: &str| format!("video/x-raw,format={formats},{size},framerate=30/1;");
        let (own, larger) = ("width=1280,height=1024", "width=1920,height=1080");
        for (offered, expected) in [
            (raw("{YUY2,NV12,BGR,GRAY8}", "width=[48,2048],height=[32,2160]"), "YUY2 1280"),
            (raw("{GRAY8,GRAY16_LE,BGR}", own) + &raw("YUY2", larger), "BGR 1280"),
            (raw("GRAY8", own) + &format!("image/jpeg,{own},framerate=30/1"), "MJPEG 1280"),
            (raw("GRAY8", own) + &raw("NV12", larger), "NV12 1920"),
            (raw("GRAY8", larger) + &raw("GRAY8", own), "GRAY8 1280"),
        ] {
            let caps: gst::Caps = offered.parse().unwrap();
            let mode = choose(&caps, None, None, "1280x1024".parse().ok()).unwrap();
            let format = mode.get::<&str>("format").unwrap_or("MJPEG");
            assert_eq!(format!("{format} {}", mode.get::<i32>("width").unwrap()), expected, "{offered}");
        }
    }

    #[test]
    fn ranges_and_broadcast_rates_are_understood() {
        let scaler = "video/x-raw,format={NV12,BGR15},width=[48,4096],height=[32,2160],framerate=[1/1,120/1]";
        assert_eq!(chosen(scaler, Some(50), None).unwrap(), "NV12 1920 50");
        let ntsc = "video/x-raw,format=UYVY,width=720,height=480,framerate=30000/1001; image/jpeg,width=320,height=240,framerate=30/1";
        assert_eq!(chosen(ntsc, None, None).unwrap(), "UYVY 720 30000/1001");
    }

    #[test]
    fn mjpeg_and_interlaced_modes_come_out_raw_and_progressive() {
        gst::init().unwrap();
        for (camera, mode) in [
            ("jpegenc", "image/jpeg"),
            ("interlace field-pattern=2:2", "video/x-raw,format=YUY2,interlace-mode=interleaved"),
        ] {
            let camera =
                gst::parse::bin_from_description(&format!("videotestsrc num-buffers=4 ! {camera}"), true)
                    .unwrap();
            let source =
                bin(&[vec![camera.upcast()], decoders(mode.parse().unwrap()).unwrap()].concat()).unwrap();
            let (pipeline, sink) =
                (Pipeline::new().unwrap(), gst_app::AppSink::builder().sync(false).build());
            pipeline.add_row(&[source.upcast_ref(), sink.upcast_ref()]).unwrap();
            pipeline.play().unwrap();
            let sample = sink.try_pull_sample(20 * gst::ClockTime::SECOND).unwrap();
            assert!(!despeckle_engine::video_info(sample.caps().unwrap()).unwrap().is_interlaced(), "{mode}");
        }
    }
}
