//! The command line: one file for each command.

mod bench;
mod devices;
mod grow;
mod hip;
mod log;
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
mod supervisor;
mod surface;
mod voxels;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use despeckle_engine::Error;
use despeckle_system::interrupt;
use despeckle_system::interrupt::Interrupted;

/// Takes the speckle out of ultrasound video. A research tool, not a medical device.
#[derive(Parser)]
#[command(name = "despeckle", version)]
struct Cli {
    /// How much to write to standard error [default: DESPECKLE_LOG, or else info]
    #[arg(long, global = true, value_name = "LEVEL", display_order = 900)]
    log_level: Option<log::LogLevel>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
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
pub(crate) fn main() -> ExitCode {
    let Cli { log_level, command } = Cli::parse();
    let error =
        match log::start(log_level, matches!(command, Command::Serve(_))).and_then(|()| supervise(command)) {
            Ok(code) => return code,
            Err(error) => error,
        };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if error.is::<Interrupted>() {
        tracing::warn!("interrupted");
        return ExitCode::from(130);
    }
    report(&error);
    ExitCode::from(if matches!(error.downcast_ref(), Some(Error::Setting(_))) { 2 } else { 1 })
}

impl Command {
    fn works_on_files(&self) -> bool {
        use Command::{Grow, Hip, Metrics, Phantom, Process, Simulate, Surface};
        matches!(self, Process(_) | Metrics(_) | Simulate(_) | Hip(_) | Grow(_) | Surface(_) | Phantom(_))
    }
}

/// Runs the command, in a child process if it works on files, and lets signals stop it.
fn supervise(command: Command) -> Result<ExitCode> {
    // SAFETY: ignoring a signal has no preconditions.
    let ignore = |signal| unsafe { libc::signal(signal, libc::SIG_IGN) };
    // A write beyond the limit on file size then fails like any other, and is cleaned up.
    ignore(libc::SIGXFSZ);
    // The daemon has its own use for the signals.
    if !matches!(command, Command::Serve(_)) {
        let (is_under_nohup, is_supervised) =
            (ignore(libc::SIGHUP) == libc::SIG_IGN, command.works_on_files());
        let stops = &[libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM][is_under_nohup.into()..];
        if is_supervised && let Some(code) = supervisor::fork(stops)? {
            return Ok(code);
        }
        ctrlc::set_handler(move || {
            // A second Ctrl-C does not wait. A child may get the first twice, so its supervisor counts.
            if interrupt::check().is_err() && !is_supervised {
                std::process::exit(130);
            }
            interrupt::request();
        })?;
        is_under_nohup.then(|| ignore(libc::SIGHUP));
    }
    run(command).map(|()| ExitCode::SUCCESS)
}

fn run(command: Command) -> Result<()> {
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

/// Logs a line of progress.
fn note(text: impl std::fmt::Display) {
    tracing::info!("{text}");
}

fn warn(path: &Path, warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| tracing::warn!("warning: {}: {warning}", path.display()));
}

fn wrote(path: &Path) {
    note(format_args!("wrote {}", path.display()));
}

fn report(error: &anyhow::Error) {
    tracing::error!("error: {}", explain(error));
}

/// An error and its causes on one line. Some errors repeat their cause's text.
fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    causes.join(": ").trim_end().to_owned()
}
