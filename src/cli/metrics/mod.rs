//! `despeckle metrics`.

mod places;
mod scope;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::frame::Frame;
use despeckle_media::{ClipFrame, Input, ReadOptions, Reader};
use despeckle_system::interrupt;

use self::places::Places;
use self::scope::{Comparison, Scope};
use super::print;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Args {
    /// The ground truth, for PSNR, SSIM and NCC, with as many frames of the same size
    reference: Option<PathBuf>,
    /// What to score: a still, a clip, or numbered stills
    test: PathBuf,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    places: Places,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Each measure's key, its name for people, and its unit.
const NAMES: [(&str, &str, &str); 8] = [
    ("psnr", "PSNR", " dB"),
    ("ssim", "SSIM", ""),
    ("ncc", "NCC", ""),
    ("gcnr", "gCNR", ""),
    ("cnr", "CNR", ""),
    ("contrast", "contrast", " levels"),
    ("enl", "ENL", ""),
    ("edge_width", "edge width", " pixels"),
];

/// The next frame as it is displayed.
fn next_upright(reader: &mut Reader) -> Result<Option<ClipFrame>> {
    let Some(frame) = reader.next_frame()? else { return Ok(None) };
    Ok(Some(ClipFrame { pixels: reader.metadata.orientation.apply(frame.pixels)?, ..frame }))
}

fn size(frame: &ClipFrame) -> String {
    format!("{}x{}", frame.info().width(), frame.info().height())
}

pub(super) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.reference.is_some() || args.places.are_given(),
        despeckle_engine::Error::Setting(
            "give a reference before it, or places to measure: --background, --target or --edge".into()
        )
    );
    super::start_gstreamer()?;
    let open = |path: &Path| Reader::open(&Input::find(path)?, ReadOptions::default());
    let open_reference = |path| {
        let reader = open(path)?;
        anyhow::Ok((Path::display(path), Comparison::new(&args.scope, &reader)?, reader))
    };
    let mut reference = args.reference.as_deref().map(open_reference).transpose()?;
    let (name, mut test) = (args.test.display(), open(&args.test)?);
    // Two deep pictures share one scale, which neither exceeds.
    if let Some((.., reference)) = &mut reference
        && let Some((a, b)) = reference.range.zip(test.range)
    {
        (reference.range, test.range) = (Some(a.union(b)), Some(a.union(b)));
    }
    let mut frames = 0_u64;
    // For each key, its value in each frame that defines it.
    let mut series = std::collections::HashMap::<_, Vec<f64>>::new();
    while let Some(mut frame) = next_upright(&mut test)? {
        interrupt::check()?;
        let plane = frame.picture()?.plane;
        let (grey, width) = (plane.to_grey(), plane.width());
        if let Some((other, comparison, reference)) = &mut reference {
            let Some(truth) = next_upright(reference)? else {
                bail!("{name} has more frames than the {frames} of {other}");
            };
            ensure!(
                size(&truth) == size(&frame),
                "{other} is {}, but {name} is {}",
                size(&truth),
                size(&frame)
            );
            comparison.add(truth, frame).with_context(|| other.to_string())?;
        }
        for (key, value) in args.places.measure(&grey, width).with_context(|| name.to_string())? {
            series.entry(key).or_default().extend(value);
        }
        frames += 1;
    }
    if let Some((other, comparison, mut reference)) = reference {
        ensure!(reference.next_frame()?.is_none(), "{other} has more frames than the {frames} of {name}");
        let similarity = comparison.finish().with_context(|| other.to_string())?;
        let found =
            [("psnr", Some(similarity.psnr())), ("ssim", similarity.ssim()), ("ncc", similarity.ncc())];
        series.extend(found.map(|(key, value)| (key, Vec::from_iter(value))));
    }

    let mean =
        |values: &Vec<f64>| (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64);
    let measures = NAMES.into_iter().filter_map(|names| Some((names, mean(series.get(names.0)?))));
    if args.json {
        let mut document = serde_json::json!({ "version": 1 });
        // JSON has no infinity, so the PSNR of identical pictures is null.
        measures.for_each(|((key, ..), value)| document[key] = value.into());
        document["frames"] = frames.into();
        return print(document);
    }
    let line = |((_, name, unit), value): ((_, _, &str), Option<f64>)| match value {
        Some(value) => format!("{name:12}{value:.*}{unit}", if unit.is_empty() { 5 } else { 3 }),
        None => format!("{name:12}undefined"),
    };
    print(Vec::from_iter(measures.map(line)).join("\n"))
}
