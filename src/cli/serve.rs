//! `despeckle serve`.

use std::path::PathBuf;

use anyhow::Result;
use despeckle_daemon as daemon;
use despeckle_daemon::{Config, Fault, Flags};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A TOML file that describes the streams; SIGHUP reloads it
    #[arg(long, value_name = "FILE.toml", conflicts_with = "stream")]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    /// Only check the settings, and that the recordings can be written
    #[arg(long)]
    check: bool,
    /// Rehearse a device failure: make this lane fail after so many frames
    #[arg(long, value_name = "LANE:FRAMES", value_parser = parse_fault)]
    fail_lane: Option<Fault>,
    /// Decode one source for the daemon that started this process
    #[arg(long, hide = true, exclusive = true)]
    decoder: bool,
}

fn parse_fault(text: &str) -> Result<Fault, String> {
    let numbers = text.split_once(':').and_then(|(lane, frames)| lane.parse().ok().zip(frames.parse().ok()));
    numbers
        .map(|(lane, frames)| Fault { lane, frames })
        .ok_or_else(|| "expected LANE:FRAMES, as in 0:100".to_owned())
}

pub(super) fn run(args: Args) -> Result<()> {
    if args.decoder {
        return daemon::decode_for_parent();
    }
    super::start_gstreamer()?;
    let load = || Config::load(args.config.as_deref(), &args.flags);
    if args.check {
        let config = load()?;
        config.check_recordings()?;
        let count = config.stream_count();
        return super::print(format_args!(
            "the settings are valid: {count} stream{}",
            if count == 1 { "" } else { "s" }
        ));
    }
    daemon::run(&load, args.fail_lane, |address| super::print(format_args!("console: http://{address}/")))
}
