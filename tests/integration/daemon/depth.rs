//! What each kind of sink makes of deep samples, and of odd sizes.

use super::sinks::watch;
use super::{Daemon, free_port, segments};
use crate::support::{Scratch, mean_difference};

const SIZE: (u32, u32) = (96, 64);

/// A ramp from black to white, in `bits` bits.
fn ramp(bits: u32) -> image::ImageBuffer<image::Luma<u16>, Vec<u16>> {
    image::ImageBuffer::from_fn(SIZE.0, SIZE.1, |x, _| [(x * ((1 << bits) - 1) / (SIZE.0 - 1)) as u16].into())
}

#[test]
fn deep_video_is_as_bright_in_every_sink_as_in_the_preview() {
    let scratch = Scratch::new();
    let expected = Vec::from_iter(ramp(8).iter().map(|&level| level as u8));
    ramp(10).save(scratch.path("grey10.png")).unwrap();
    ramp(12).save(scratch.path("grey12.png")).unwrap();
    ramp(16).save(scratch.path("grey16.png")).unwrap();
    image::DynamicImage::from(ramp(12)).into_rgb16().save(scratch.path("rgb12.png")).unwrap();
    scratch.ffmpeg("-i grey16.png -pix_fmt yuv420p10le -c:v ffv1 yuv10.mkv");
    scratch.ffmpeg("-i grey16.png -pix_fmt yuv444p12le -c:v ffv1 yuv12.mkv");
    let live = "gst:multifilesrc location=grey12.png caps=image/png,framerate=25/1 ! pngdec";
    for (index, source) in ["grey10.png", live, "rgb12.png", "yuv10.mkv", "yuv12.mkv"].iter().enumerate() {
        // It listens from the start, since under load FFmpeg may find no picture if it joins late.
        let receiver = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let udp = format!("udp://{}", receiver.local_addr().unwrap());
        let rtsp = format!("rtsp://127.0.0.1:{}", free_port());
        let png = |name: &str, before: &str| {
            format!("'gst:{before} pngenc ! multifilesink location={index}{name}%d.png'")
        };
        let (shallow, deep) = (
            png("shallow", "videoconvert ! video/x-raw,format=RGB !"),
            png("deep", "videoconvert ! video/x-raw,format=GRAY16_BE !"),
        );
        let sinks = format!(
            "'{index}/a.mkv', '{index}/a.mp4', '{index}/a.ts', '{rtsp}/a', '{udp}', {shallow}, {deep}"
        );
        let config =
            format!("[[stream]]\nname = 'a'\nsource = '{source}'\nchain = 'none'\nsinks = [{sinks}]");
        let mut daemon = Daemon::with_config(&scratch, &config);
        daemon.wait_for_more("a", "frames_in", 5);
        let preview = image::load_from_memory(&daemon.get("/api/streams/a/preview.jpg").1).unwrap();
        let mut seen =
            vec![("preview".to_owned(), preview.crop_imm(0, 0, SIZE.0, SIZE.1).into_luma8().into_raw())];
        if index == 1 {
            seen.push(("rtsp".to_owned(), watch(&scratch, &format!("-i {rtsp}/a")).unwrap()));
        }
        daemon.process.signal("TERM");
        daemon.process.status();

        // Where all 16 bits fit, the values stay as they came.
        let mut files = segments(&scratch, &index.to_string());
        if index < 2 {
            let values =
                ramp([10, 12][index]).iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
            for exact in [files.remove(0), format!("{index}deep1.png")] {
                assert!(scratch.pixels(&exact, "gray16le").ends_with(&values), "{exact}");
            }
        }
        receiver.set_nonblocking(true).unwrap();
        let (mut received, mut datagram) = (Vec::new(), [0; 1500]);
        while let Ok(len) = receiver.recv(&mut datagram) {
            received.extend(&datagram[..len]);
        }
        scratch.write("udp.ts", received);
        files.extend([format!("{index}shallow1.png"), "udp.ts".to_owned()]);
        seen.extend(files.into_iter().map(|file| (file.clone(), scratch.pixels(&file, "gray"))));
        for (sink, pixels) in seen {
            let difference = mean_difference(&pixels[pixels.len() - expected.len()..], &expected);
            assert!(difference < 3.0, "{source} in {sink}: {difference}");
        }
    }
}

#[test]
fn h264_pads_an_odd_side_and_moves_no_pixel() {
    let scratch = Scratch::new();
    let stripes = |x: u32, y: u32| if (x + y).is_multiple_of(2) { 40 } else { 200 };
    image::GrayImage::from_fn(65, 9, |x, y| [stripes(x, y)].into()).save(scratch.path("odd.png")).unwrap();
    let rtsp = format!("rtsp://127.0.0.1:{}/a", free_port());
    let mut daemon = Daemon::start(&scratch, &format!("--source odd.png --chain none --sink %d.mp4 {rtsp}"));
    daemon.wait_for_more("main", "frames_out", 5);
    let watched = watch(&scratch, &format!("-i {rtsp}")).unwrap();
    daemon.process.signal("TERM");
    daemon.process.status();
    let recorded = scratch.pixels("0.mp4", "gray");
    let level = |x, y| if x < 65 && y < 9 { stripes(x, y) } else { 0 };
    let expected = image::GrayImage::from_fn(66, 16, |x, y| [level(x, y)].into());
    for found in [&watched, &recorded[recorded.len() - expected.len()..]] {
        assert!(mean_difference(found, &expected) < 5.0);
    }
}

#[test]
fn h264_keeps_the_colorimetry() {
    let scratch = Scratch::new();
    let stream = |width: u32| {
        let source = format!("gst:videotestsrc ! video/x-raw,format=I420,colorimetry=bt709,width={width}");
        format!(
            "[[stream]]\nname = '{width}'\nsource = '{source}'\nchain = 'none'\nsinks = ['{width}-%d.mp4']\n"
        )
    };
    let mut daemon = Daemon::with_config(&scratch, &[64, 65].map(stream).concat());
    ["64", "65"].iter().for_each(|name| daemon.wait_for_more(name, "frames_out", 10));
    daemon.process.signal("TERM");
    daemon.process.status();
    for (name, width) in [("64-0.mp4", "64"), ("65-0.mp4", "66")] {
        assert_eq!(scratch.probe(name, "v", "stream=width,color_space"), [width, "bt709"]);
    }
}
