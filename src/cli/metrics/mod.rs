//! `despeckle metrics`.

mod places;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::frame::Frame;
use despeckle_lab::measure::Similarity;
use despeckle_media::{ClipFrame, Input, ReadOptions, Reader};
use despeckle_system::interrupt;

use self::places::Places;
use super::print;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Args {
    /// The ground truth, for PSNR, SSIM and NCC, with as many frames of the same size
    reference: Option<PathBuf>,
    /// What to score: a still, a clip, or numbered stills
    test: PathBuf,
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

/// A size, and rows of grey levels.
type Grey = ((usize, usize), Vec<f32>);

/// The next frame as it is displayed.
fn next_grey(reader: &mut Reader) -> Result<Option<Grey>> {
    let Some(frame) = reader.next_frame()? else { return Ok(None) };
    let mut frame = ClipFrame { pixels: reader.metadata.orientation.apply(frame.pixels)?, ..frame };
    let plane = frame.picture()?.plane;
    Ok(Some(((plane.width(), plane.height()), plane.to_grey())))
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
    let mut reference =
        args.reference.as_deref().map(|path| anyhow::Ok((path.display(), open(path)?))).transpose()?;
    let (name, mut test) = (args.test.display(), open(&args.test)?);
    // Two deep pictures share one scale, which neither exceeds.
    if let Some((_, reference)) = &mut reference
        && let Some((a, b)) = reference.range.zip(test.range)
    {
        (reference.range, test.range) = (Some(a.union(b)), Some(a.union(b)));
    }
    let (mut similarity, mut frames) = (Similarity::default(), 0_u64);
    // For each key, its value in each frame that defines it.
    let mut series = std::collections::HashMap::<_, Vec<f64>>::new();
    while let Some(((width, height), grey)) = next_grey(&mut test)? {
        interrupt::check()?;
        if let Some((other, reference)) = &mut reference {
            let Some((size, truth)) = next_grey(reference)? else {
                bail!("{name} has more frames than the {frames} of {other}");
            };
            ensure!(
                size == (width, height),
                "{other} is {}x{}, but {name} is {width}x{height}",
                size.0,
                size.1
            );
            similarity.add(&truth, &grey, width);
        }
        for (key, value) in args.places.measure(&grey, width).with_context(|| name.to_string())? {
            series.entry(key).or_default().extend(value);
        }
        frames += 1;
    }
    if let Some((other, reference)) = &mut reference {
        ensure!(reference.next_frame()?.is_none(), "{other} has more frames than the {frames} of {name}");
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
