//! The networks that read a scanner's screen, against their references.

use anyhow::{Context, Result, ensure};
use despeckle_engine::device::Device;
use despeckle_engine::frame::Bitmap;
use despeckle_engine::network::AREA;
use despeckle_engine::scene::marks::reference::Memory;
use despeckle_engine::scene::marks::{Tint, reference};
use despeckle_engine::scene::{Area, Detector, Snapshot};
use despeckle_engine::{
    Engine, Format, Frame, Lanes, Layout, Marks, Picture, Range, Settings, View, network,
};
use despeckle_lab::phantom::{Scanner, Screen};
use despeckle_media as media;
use despeckle_media::convert;
use despeckle_system::interrupt;
use gst_video::{VideoFormat, VideoInfo, VideoInterlaceMode};
use itertools::{iproduct, izip};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::Size;

/// A screen with a label, calipers and patches of colour on its tissue.
fn screen(size: Size, format: VideoFormat, woven: bool) -> Result<media::MappedFrame> {
    screen_at(size, format, woven, 0)
}

/// One frame of a clip of that screen. From the twelfth on, the tissue has far less contrast.
pub(super) fn screen_at(
    (width, height): Size,
    format: VideoFormat,
    woven: bool,
    index: u64,
) -> Result<media::MappedFrame> {
    let mut scanner = Scanner::new(width, height, 0);
    (0..index).for_each(|_| scanner.advance());
    let tissue = scanner.speckled().into_iter().map(|grey| if index < 12 { grey } else { grey / 3 + 60 });
    let grey = Screen::new(width, height, 2).show(tissue.collect());
    let (mut rgb, mut random) =
        (Vec::from_iter(grey.into_iter().map(|grey| [grey; 3])), ChaCha8Rng::seed_from_u64(0));
    for _ in 0..12 {
        let (left, top, colour) =
            (random.random_range(0..width), random.random_range(0..height), random.random());
        for (x, y) in iproduct!(left..width.min(left + 9), top..height.min(top + 6)) {
            rgb[y * width + x] = colour;
        }
    }
    let mode = if woven { VideoInterlaceMode::Interleaved } else { VideoInterlaceMode::Progressive };
    let info =
        VideoInfo::builder(VideoFormat::Rgb, width as u32, height as u32).interlace_mode(mode).build()?;
    convert::to(media::from_packed(&info, rgb.as_flattened())?, format)
}

pub(super) fn area(device: &Device) -> Result<String> {
    gst::init()?;
    let features = Snapshot::of(screen((641, 479), VideoFormat::I420, false)?.picture()?.view()).features();
    let found = Detector::default().infer(device, &features)?;
    let expected = network::reference::run(&AREA, Snapshot::CELLS, features);
    let error = |(a, b): (&f32, &f32)| (a - b).abs() / (1.0 + a.abs());
    let worst = izip!(&expected, &found).map(error).max_by(f32::total_cmp).context("it gave nothing")?;
    ensure!(found.len() == expected.len() && worst < 1e-3, "its log odds are off by {worst:.1e}");
    Ok(format!("{} log odds; at worst one is off by {worst:.1e}", found.len()))
}

/// In a first frame, where the CPU too runs the network on all of the area.
pub(super) fn marks(lanes: &Lanes, large: &[Size]) -> Result<String> {
    use VideoFormat::*;
    gst::init()?;
    let formats = [Gray8, I420, Nv12, Y41b, Yuy2, Uyvy, Bgr, Argb, I42210le, Rgba64Le];
    let mut cases = Vec::new();
    for (index, format) in formats.into_iter().enumerate() {
        cases.push(((160, 120), format, ["auto", "41,31,77,69"][index % 2], index % 3 == 0));
        cases.push(((150, 100), format, ["43,22,81,50", "full"][index % 2], index % 3 == 1));
    }
    // Frames this long have samples of 2x2 pixels, and of 4x4.
    cases.extend([((1500, 70), Nv12, "601,3,303,61", false), ((2900, 90), Rgb, "1301,0,402,90", true)]);
    cases.extend(["9,9,1,1", "31,0,3,70", "0,33,65,2"].map(|region| ((65, 70), I420, region, false)));
    cases.extend(large.iter().map(|&size| (size, I420, "auto", false)));

    let (mut marked, mut wrong) = (0, 0);
    let mut engine = Engine::new(lanes, Settings::default());
    for &case @ (size, format, region, woven) in &cases {
        interrupt::check()?;
        engine.set(Settings::new("tv:sigma=4".parse()?, region.parse()?).with_marks(Some(Marks::Keep)));
        engine.forget();
        let [mut input, mut output] = [screen(size, format, woven)?, screen(size, format, woven)?];
        let report = engine.process(output.picture()?)?;
        let is_picture = report.region.view == View::Picture;
        ensure!(region != "auto" || report.region.view == View::Scan, "{case:?}: no scan area was found");
        let (mut input, output) = (input.picture()?, output.picture()?);
        if input.input().format().range() == despeckle_engine::Range::Used {
            let range = input.input().used_range();
            input = input.with_range(range);
        }
        let tint = Tint::measure(&input, &report.areas()[0], is_picture);
        for (area, filtered) in report.areas().iter().zip(report.filtered_areas()) {
            let (expected, found) =
                (reference::unmarked(&input, area, tint, &mut Memory::default()), filtered.to_bitmap());
            let (differing, own) = compare(area, &expected, &found);
            // Log odds that are all but 0 may fall either way, and the CPU sees less between two bands.
            ensure!(
                differing <= (own + 100) / if lanes.has_cpu() { 20 } else { 100 },
                "{case:?}: {differing} pixels differ, and {own} are marks"
            );
            (marked, wrong) = (marked + own, wrong + differing);
            let [before, after] = [input.input(), output.input()];
            let [before, after] = [&before, &after].map(|plane| plane.part(area.rect, area.row_step));
            let bytes = before.format().layout().pixel_bytes();
            let is_harmed = |(x, y): (usize, usize)| {
                !found.get([x, y])
                    && before.row(y)[x * bytes..][..bytes] != after.row(y)[x * bytes..][..bytes]
            };
            ensure!(
                !iproduct!(0..area.rect.width, 0..area.rect.height).any(is_harmed),
                "{case:?}: a mark has changed"
            );
        }
    }
    ensure!(marked > 1000, "only {marked} pixels were marks");
    Ok(format!("{} cases; of {marked} pixels of marks, {wrong} differ", cases.len()))
}

/// On a GPU, which judges by the frames before too. Calipers come, move and go on moving tissue.
pub(super) fn marks_in_motion(lanes: &Lanes) -> Result<String> {
    let (mut marked, mut wrong) = (0, 0);
    for (width, height, region, woven) in
        [(322, 243, "5,4,301,230", false), (1500, 150, "601,2,303,140", true)]
    {
        let format = Format::new(width, height, Layout::GRAY8, Range::Full)?.interlaced(woven);
        let mut engine = Engine::new(lanes, Settings::new("tv:sigma=4".parse()?, region.parse()?));
        let (mut scanner, mut memories) = (Scanner::new(width, height, 1), <[Memory; 2]>::default());
        for index in 0..16 {
            interrupt::check()?;
            scanner.advance();
            let mut pixels = Vec::from_iter(scanner.speckled().into_iter().map(|grey| grey / 2));
            let calipers = [(index % 8 >= 3, 0, 30), (index < 12, 3 * index, 90)];
            for ((_, right, y), along, thick) in iproduct!(calipers.iter().filter(|it| it.0), 0..26, 12..14) {
                let x = width / 2 + right;
                pixels[(y + thick) * width + x + along] = 255;
                pixels[(y + along) * width + x + thick] = 255;
            }
            let report = engine.process(Picture::new(&mut pixels.clone(), width, format)?)?;
            let input = Picture::new(&mut pixels, width, format)?;
            for (area, filtered, memory) in izip!(&**report.areas(), report.filtered_areas(), &mut memories) {
                let expected = reference::unmarked(&input, area, Tint::measure(&input, area, false), memory);
                let (differing, own) = compare(area, &expected, &filtered.to_bitmap());
                ensure!(
                    differing <= (own + 100) / 100,
                    "frame {index}: {differing} differ, and {own} are marks"
                );
                (marked, wrong) = (marked + own, wrong + differing);
            }
        }
    }
    ensure!(marked > 1000, "only {marked} pixels were marks");
    Ok(format!("of {marked} pixels of marks, {wrong} differ"))
}

/// The pixels in which two bitmaps of what is no mark differ, and the marks that are expected.
fn compare(area: &Area, expected: &Bitmap, found: &Bitmap) -> (u64, u64) {
    let differing = expected.clone().less(found).count() + found.clone().less(expected).count();
    (differing, area.to_bitmap().count() - expected.count())
}
