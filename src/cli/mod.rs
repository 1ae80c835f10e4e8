//! The command line: one file for each command.

mod bench;
mod devices;
mod grow;
mod hip;
mod manual;
mod metrics;
mod options;
mod phantom;
mod picture;
mod process;
mod progress;
mod selftest;
mod serve;
mod simulate;
mod stages;
mod stopwatch;
mod surface;
mod voxels;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::error::Error;
use crate::media::interrupt::{self, Interrupted};

/// Takes the speckle out of ultrasound video. A research tool, not a medical device.
#[derive(Parser)]
#[command(name = "despeckle", version)]
enum Command {
    /// Despeckle clips and stills
    Process(process::Args),
    /// Despeckle live feeds, with a console in the browser
    Serve(serve::Args),
    /// Score a still or clip against a reference, or measure places in it
    Metrics(metrics::Args),
    /// Measure the engine's rate and latency
    Bench(bench::Args),
    /// Check every stage on a device against its plain reference
    Selftest(selftest::Args),
    /// List the GPUs, the CPU and the frame grabbers
    Devices(devices::Args),
    /// List the stages, their parameters and the presets
    Stages(stages::Args),
    /// Make a B-mode clip with known ground truth
    Simulate(simulate::Args),
    /// Find the landmarks of the hips in an AP X-ray
    Hip(hip::Args),
    /// Grow a region from seeds, in a picture or a volume
    Grow(grow::Args),
    /// Make a mesh of the surface at a level in a volume
    Surface(surface::Args),
    /// Make a breast phantom, as a volume of tissue labels
    Phantom(phantom::Args),
    /// Print the script that completes these commands in a shell
    Completions(manual::CompletionArgs),
    /// Print the manual page, for `man -l -`
    Manual,
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if error.is::<Interrupted>() {
        note("interrupted");
        return ExitCode::from(130);
    }
    report(&error);
    ExitCode::from(if matches!(error.downcast_ref(), Some(Error::Setting(_))) { 2 } else { 1 })
}

fn run(command: Command) -> Result<()> {
    // The daemon has its own use for the signals.
    if !matches!(command, Command::Serve(_)) {
        ctrlc::set_handler(|| {
            // A second Ctrl-C does not wait for the clean-up.
            if interrupt::check().is_err() {
                std::process::exit(130);
            }
            interrupt::request();
        })?;
    }
    // SAFETY: ignoring a signal has no preconditions. A write beyond the limit on file size then
    // fails like any other, and is cleaned up.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    match command {
        Command::Process(args) => process::run(&args),
        Command::Serve(args) => serve::run(args),
        Command::Metrics(args) => metrics::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Selftest(args) => selftest::run(&args),
        Command::Devices(args) => devices::run(&args),
        Command::Stages(args) => stages::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Hip(args) => hip::run(&args),
        Command::Grow(args) => grow::run(&args),
        Command::Surface(args) => surface::run(&args),
        Command::Phantom(args) => phantom::run(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Manual => manual::page(),
    }
}

fn start_gstreamer() -> Result<()> {
    gst::init().context("cannot start GStreamer")
}

/// Prints a result. Unlike `println!`, it does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Prints a line of progress or a warning. If that fails there is nowhere left to say so.
fn note(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "despeckle: {text}");
}

fn warn(path: &Path, warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| note(format_args!("warning: {}: {warning}", path.display())));
}

fn wrote(path: &Path) {
    note(format_args!("wrote {}", path.display()));
}

fn report(error: &anyhow::Error) {
    note(format_args!("error: {}", explain(error)));
}

/// An error and its causes on one line. Some errors repeat their cause's text.
fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    causes.join(": ").trim_end().to_owned()
}
