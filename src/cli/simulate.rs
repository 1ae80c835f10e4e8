//! `despeckle simulate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{note, progress};
use crate::Error;
use crate::media::units::{Size, parse_fps};
use crate::media::{Destination, Shot, WriteOptions, Writer};
use crate::phantom::Scanner;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The speckled clip, in any format that `process` writes
    #[arg(short, long, value_name = "CLIP")]
    output: PathBuf,
    /// Also write the same clip without speckle
    #[arg(long, value_name = "CLIP")]
    truth: Option<PathBuf>,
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
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let same = args
        .truth
        .as_ref()
        .is_some_and(|truth| std::path::absolute(truth).ok() == std::path::absolute(&args.output).ok());
    ensure!(!same, Error::Setting("the clip and its truth need different names".into()));
    super::start_gstreamer()?;
    let Size { width, height } = args.size;
    let destination = |path: &Path| Destination::new(path, args.overwrite, &[]);
    let (clip, truth) = (destination(&args.output)?, args.truth.as_deref().map(destination).transpose()?);
    let frames =
        args.frames.map_or(if clip.is_one_still() { 1 } else { 4 * Scanner::BEAT as u64 }, u64::from);
    let create = |destination| {
        let comment = format!("despeckle {} simulate seed={}", env!("CARGO_PKG_VERSION"), args.seed);
        Writer::create(destination, WriteOptions { comment, ..WriteOptions::default() })
    };
    let (mut clip, mut truth) = (create(clip)?, truth.map(create).transpose()?);

    let mut scanner = Scanner::new(width, height, args.seed);
    let bar = progress::bar(&args.output, Some(frames));
    for index in 0..frames {
        clip.write(Shot::grey(&scanner.speckled(), width, args.fps, index)?)?;
        if let Some(truth) = &mut truth {
            truth.write(Shot::grey(&scanner.truth(), width, args.fps, index)?)?;
        }
        scanner.advance();
        bar.inc(1);
        bar.set_message(format!("frame {}", index + 1));
    }
    drop(bar);
    for (writer, path) in [(clip, &args.output)].into_iter().chain(truth.zip(args.truth.as_ref())) {
        writer.finish()?.iter().for_each(|loss| note(format_args!("warning: {}: {loss}", path.display())));
        note(format_args!("wrote {}", path.display()));
    }
    Ok(())
}
