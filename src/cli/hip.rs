//! `despeckle hip`.

use std::path::PathBuf;

use anyhow::Result;
use despeckle_engine::frame::Frame;
use despeckle_engine::stage;
use despeckle_lab::measure::hip::{Circle, Hip, Segment, Shaft, draw};
use despeckle_media as media;
use despeckle_media::{ClipFrame, Destination, Input, WriteOptions, Writer};
use despeckle_system::{OverwriteGuard, interrupt};
use gst_video::VideoFormat;
use itertools::Itertools;
use serde_json::{Value, json};

use super::picture::only_picture;
use super::{print, warn, wrote};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An X-ray of one hip or of the pelvis, from the front, upright, with bone bright
    image: PathBuf,
    /// Also draw the landmarks over the picture
    #[arg(short, long, value_name = "DRAWN")]
    output: Option<PathBuf>,
    /// Replace the drawing if it exists
    #[arg(long)]
    overwrite: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    super::start_gstreamer()?;
    let input = Input::find(&args.image)?;
    let guard = OverwriteGuard::new(args.overwrite, input.sources());
    let destination = args.output.as_deref().map(|path| Destination::new(path, &guard)).transpose()?;

    let mut frame = only_picture(&input, "it holds several frames, and hip takes one picture")?;
    let plane = frame.picture()?.plane;
    let (levels, width) = (plane.to_grey(), plane.width());
    let hips = Hip::find_all(&levels, width);
    interrupt::check()?;

    if let Some((destination, path)) = destination.zip(args.output.as_ref()) {
        let like = frame.info();
        let info = media::begin_info(VideoFormat::Rgb, like.width(), like.height())?;
        let info = info.fps(like.fps()).par(like.par()).build()?;
        let pixels = media::from_packed(&info, draw(&levels, width, &hips).as_slice())?;
        let comment = format!("despeckle {} hip", env!("CARGO_PKG_VERSION"));
        let mut writer = Writer::create(destination, WriteOptions { comment, ..WriteOptions::default() })?;
        writer.write(ClipFrame::regular(pixels, 0))?;
        warn(path, writer.finish()?);
        wrote(path);
    }
    if args.json {
        print(json!({ "version": 1, "hips": Vec::from_iter(hips.iter().map(to_json)) }))
    } else if hips.is_empty() {
        print("no hip found")
    } else {
        print(hips.iter().zip(1..).map(|(hip, number)| summary(hip, number)).join("\n"))
    }
}

fn to_json(hip: &Hip) -> Value {
    let rounded = |value: f32| stage::rounded(value.into());
    let circle =
        |Circle { centre: [x, y], radius }| json!({ "x": rounded(x), "y": rounded(y), "r": rounded(radius) });
    let line = |segment: Segment| {
        let ((rho, theta), [from, to]) = (segment.normal_form(), [segment.from, segment.to]);
        json!({ "rho": rounded(rho), "theta": rounded(theta), "from": from.map(rounded), "to": to.map(rounded) })
    };
    let shaft = |shaft: Shaft| json!({ "lateral": line(shaft.lateral), "medial": line(shaft.medial), "axis": line(shaft.axis()) });
    let landmarks = [
        ("head", Some(circle(hip.head))),
        ("shaft", hip.shaft.map(shaft)),
        ("lesser_trochanter", hip.lesser_trochanter.map(circle)),
        ("ischial_tuberosity", hip.ischial_tuberosity.map(circle)),
    ];
    let missing = Value::from_iter(landmarks.iter().filter(|found| found.1.is_none()).map(|found| found.0));
    let mut object = Value::from_iter(landmarks);
    object["missing"] = missing;
    object
}

fn summary(hip: &Hip, number: usize) -> String {
    let circle = |Circle { centre: [x, y], radius }| format!("centre ({x:.0}, {y:.0}), radius {radius:.0}");
    let line =
        |Segment { from, to }| format!("({:.0}, {:.0}) to ({:.0}, {:.0})", from[0], from[1], to[0], to[1]);
    let rows = [
        ("femoral head", Some(circle(hip.head))),
        ("shaft, lateral edge", hip.shaft.map(|shaft| line(shaft.lateral))),
        ("shaft, medial edge", hip.shaft.map(|shaft| line(shaft.medial))),
        ("shaft, axis", hip.shaft.map(|shaft| line(shaft.axis()))),
        ("lesser trochanter", hip.lesser_trochanter.map(circle)),
        ("ischial tuberosity", hip.ischial_tuberosity.map(circle)),
    ];
    let rows = rows.map(|(name, found)| format!("  {name:21}{}", found.as_deref().unwrap_or("missing")));
    format!("hip {number}\n{}", rows.join("\n"))
}
