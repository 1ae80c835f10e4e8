//! `despeckle simulate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use despeckle_engine::Error;
use despeckle_engine::frame::Size;
use despeckle_lab::phantom::{Scanner, Screen};
use despeckle_media::rate::parse_fps;
use despeckle_media::{ClipFrame, Destination, WriteOptions, Writer, stack};
use despeckle_system::OverwriteGuard;
use itertools::Itertools;

use super::options::{DeviceOption, with_fallback};
use super::{phantom, progress, warn, wrote};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The speckled clip, in any format that `process` writes
    #[arg(short, long, value_name = "CLIP")]
    output: PathBuf,
    /// Also write the same clip without speckle
    #[arg(long, value_name = "CLIP")]
    truth: Option<PathBuf>,
    /// Sweep a probe across a breast: a saved octree, a volume of labels, or one made from the seed
    #[arg(long, value_name = "FILE")]
    phantom: Option<Option<PathBuf>>,
    /// Put the tissue on a scanner's screen, whose layout goes by the seed
    #[arg(long)]
    screen: bool,
    /// Also write a picture that is white where the screen shows tissue
    #[arg(long, value_name = "IMAGE", requires = "screen")]
    mask: Option<PathBuf>,
    /// The same seed gives the same speckle
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many frames [default: 96, or 1 for a still]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    #[arg(long, default_value = "640x480", value_name = "WxH")]
    size: Size,
    #[arg(long, default_value = "30", value_parser = parse_fps)]
    fps: gst::Fraction,
    #[command(flatten)]
    device: DeviceOption,
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let paths = || [Some(&args.output), args.truth.as_ref(), args.mask.as_ref()].into_iter().flatten();
    let distinct = paths().map(|path| std::path::absolute(path).ok()).all_unique();
    ensure!(distinct, Error::Setting("the clip, its truth and its mask need different names".into()));
    super::start_gstreamer()?;
    let Size { width, height } = args.size;
    args.device.choice()?;
    let guard = OverwriteGuard::new(
        args.overwrite,
        args.phantom.iter().flatten().flat_map(|path| stack::sources(path)),
    );
    let destination = |path: &Path| Destination::new(path, &guard);
    let (clip, truth) = (destination(&args.output)?, args.truth.as_deref().map(destination).transpose()?);
    let mask = args.mask.as_deref().map(destination).transpose()?;
    let frames =
        args.frames.map_or(if clip.is_one_still() { 1 } else { 4 * Scanner::BEAT as u64 }, u64::from);
    let mut scanner = match &args.phantom {
        Some(path) => {
            let track = with_fallback(&args.device.open()?, |lanes| {
                phantom::track(path.as_deref(), args.seed, frames, lanes)
            })?;
            Scanner::sweeping(track, width, height, args.seed)
        }
        None => Scanner::new(width, height, args.seed),
    };
    let create = |destination| {
        let scene = if args.phantom.is_some() { " phantom" } else { "" };
        let comment = format!("despeckle {} simulate{scene} seed={}", env!("CARGO_PKG_VERSION"), args.seed);
        Writer::create(destination, WriteOptions { comment, ..WriteOptions::default() })
    };
    let (mut clip, mut truth) = (create(clip)?, truth.map(create).transpose()?);
    let mut mask = mask.map(create).transpose()?;

    let screen = args.screen.then(|| Screen::new(width, height, args.seed));
    if let Some((mask, screen)) = mask.as_mut().zip(screen.as_ref()) {
        mask.write(ClipFrame::grey(&screen.mask(), width, args.fps, 0)?)?;
    }
    let frame = |tissue, index| {
        ClipFrame::grey(
            &screen.iter().fold(tissue, |tissue, screen| screen.show(tissue)),
            width,
            args.fps,
            index,
        )
    };
    let bar = progress::bar(&args.output, Some(frames));
    for index in 0..frames {
        if index > 0 {
            scanner.advance();
        }
        clip.write(frame(scanner.speckled(), index)?)?;
        if let Some(truth) = &mut truth {
            truth.write(frame(scanner.truth(), index)?)?;
        }
        bar.inc(1);
        bar.set_message(format!("frame {}", index + 1));
    }
    drop(bar);
    for (writer, path) in [Some(clip), truth, mask].into_iter().flatten().zip(paths()) {
        warn(path, writer.finish()?);
        wrote(path);
    }
    Ok(())
}
