//! `despeckle metrics`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::print;
use crate::frame::Frame;
use crate::measure::Similarity;
use crate::media::{Input, ReadOptions, Reader, Shot};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The ground truth: a still, a clip, or numbered stills
    reference: PathBuf,
    /// What to score, with as many frames of the same size
    test: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A size, and rows of grey levels.
type Grey = ((usize, usize), Vec<f32>);

/// The next frame as it is displayed.
fn next_grey(reader: &mut Reader) -> Result<Option<Grey>> {
    let Some(shot) = reader.next()? else { return Ok(None) };
    let mut shot = Shot { pixels: reader.facts.orientation.apply(shot.pixels)?, ..shot };
    let plane = shot.picture()?.plane;
    Ok(Some(((plane.width(), plane.height()), plane.to_grey())))
}

pub(super) fn run(args: &Args) -> Result<()> {
    super::start_gstreamer()?;
    let open = |path: &Path| Reader::open(&Input::find(path)?, ReadOptions::default());
    let (mut reference, mut test) = (open(&args.reference)?, open(&args.test)?);
    // Two deep pictures share one scale, which neither exceeds.
    if let Some((a, b)) = reference.range.zip(test.range) {
        (reference.range, test.range) = (Some(a.union(b)), Some(a.union(b)));
    }
    let (reference_name, test_name) = (args.reference.display(), args.test.display());
    let (mut similarity, mut frames) = (Similarity::default(), 0_u64);
    loop {
        match (next_grey(&mut reference)?, next_grey(&mut test)?) {
            (Some((size, reference)), Some((other, test))) => {
                ensure!(
                    size == other,
                    "{reference_name} is {}x{}, but {test_name} is {}x{}",
                    size.0,
                    size.1,
                    other.0,
                    other.1
                );
                similarity.add(&reference, &test, size.0);
                frames += 1;
            }
            (None, None) => break,
            (None, _) => bail!("{test_name} has more frames than the {frames} of {reference_name}"),
            (_, None) => bail!("{reference_name} has more frames than the {frames} of {test_name}"),
        }
    }
    let (psnr, ssim, ncc) = (similarity.psnr(), similarity.ssim(), similarity.ncc());
    if args.json {
        // JSON has no infinity, so the PSNR of identical pictures is null.
        return print(
            serde_json::json!({ "version": 1, "psnr": psnr, "ssim": ssim, "ncc": ncc, "frames": frames }),
        );
    }
    let show = |value: Option<f64>| value.map_or("undefined".to_owned(), |value| format!("{value:.5}"));
    print(format_args!("PSNR  {psnr:.3} dB\nSSIM  {}\nNCC   {}", show(ssim), show(ncc)))
}
