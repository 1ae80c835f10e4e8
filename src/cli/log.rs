//! The log: each `tracing` event becomes one line on standard error, without passwords.

use std::fmt;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use clap::ValueEnum;
use despeckle_daemon::{LOG_VARIABLE, redact};
use despeckle_engine::Error;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

/// How the names of this project's crates begin.
const OUR_CRATES: &str = "despeckle";

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

impl LogLevel {
    fn from_environment() -> Result<Self, Error> {
        let name = std::env::var(LOG_VARIABLE).unwrap_or_default();
        if name.is_empty() {
            return Ok(Self::default());
        }
        Self::from_str(&name, true).map_err(|_| {
            Error::Setting(format!("{LOG_VARIABLE} must be error, warn, info, debug or trace, not '{name}'"))
        })
    }
}

/// Starts the log, even if it returns an error. It starts no thread, so the process may still fork.
pub(super) fn start(option: Option<LogLevel>, is_daemon: bool) -> Result<()> {
    let level = option.map_or_else(LogLevel::from_environment, Ok);
    let format = LineFormat { with_priority: stderr_is_journal(), is_daemon };
    let subscriber = subscriber(level.as_ref().copied().unwrap_or_default(), format, std::io::stderr);
    tracing::subscriber::set_global_default(subscriber)?;
    Ok(level.map(drop)?)
}

fn subscriber(
    level: LogLevel,
    format: LineFormat,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) -> impl Subscriber + Send + Sync {
    // Other crates warn of much that is harmless, such as every oddity of a DICOM file.
    let (ours, others) = match level {
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::OFF),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::OFF),
        LogLevel::Info => (LevelFilter::INFO, LevelFilter::OFF),
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::DEBUG),
        LogLevel::Trace => (LevelFilter::TRACE, LevelFilter::DEBUG),
    };
    // A failed write would otherwise be reported with `eprintln!`, which panics if it fails too.
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false).event_format(format);
    tracing_subscriber::registry()
        .with(lines.with_writer(writer))
        .with(Targets::new().with_target(OUR_CRATES, ours).with_default(others))
}

/// systemd gives the journal's device and inode, since a process whose output is redirected inherits
/// the variable too.
fn stderr_is_journal() -> bool {
    let Ok(journal) = std::env::var("JOURNAL_STREAM") else { return false };
    let stderr = std::io::stderr().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    stderr.is_ok_and(|stderr| journal == format!("{}:{}", stderr.dev(), stderr.ino()))
}

struct LineFormat {
    /// Whether a line starts with its syslog priority, as in `<4>`.
    with_priority: bool,
    /// Only the daemon takes pipelines. Elsewhere, text such as `key=1.png` is a name unless it is in a URI.
    is_daemon: bool,
}

impl<S, N> FormatEvent<S, N> for LineFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (level, target) = (*event.metadata().level(), event.metadata().target());
        if self.with_priority {
            line.write_str(match level {
                Level::ERROR => "<3>",
                Level::WARN => "<4>",
                Level::INFO => "<6>",
                _ => "<7>",
            })?;
        }
        let mut text = match level {
            _ if !target.starts_with(OUR_CRATES) => format!("debug: {target}: "),
            Level::DEBUG => "debug: ".to_owned(),
            Level::TRACE => "trace: ".to_owned(),
            _ => String::new(),
        };
        context.format_fields(Writer::new(&mut text), event)?;
        if self.is_daemon || text.contains("://") {
            text = redact(text);
        }
        writeln!(line, "despeckle: {}", text.replace(char::is_control, " "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(level: LogLevel, with_priority: bool, is_daemon: bool) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let subscriber = subscriber(level, LineFormat { with_priority, is_daemon }, file.reopen().unwrap());
        tracing::subscriber::with_default(subscriber, || {
            tracing::error!("rtsp://me:hunter@host/a\nis down");
            tracing::info!(passphrase = "hunter", "calling");
            tracing::debug!(target: "despeckle_engine::scene", "found");
            tracing::warn!(target: "other", "srt://host?passphrase=hunter");
        });
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn events_of_every_crate_become_single_lines_without_passwords() {
        let lines = [
            "despeckle: rtsp://me:***@host/a is down\n",
            "despeckle: calling passphrase=***\n",
            "despeckle: debug: found\n",
            "despeckle: debug: other: srt://host?passphrase=***\n",
        ];
        assert_eq!(logged(LogLevel::Debug, false, true), lines.concat());
        assert_eq!(logged(LogLevel::Info, false, true), lines[..2].concat());
        assert_eq!(logged(LogLevel::Warn, false, true), lines[0]);
        assert_eq!(logged(LogLevel::Info, true, true), format!("<3>{}<6>{}", lines[0], lines[1]));
        let command = logged(LogLevel::Info, false, false);
        assert!(command.starts_with(lines[0]) && command.ends_with("passphrase=\"hunter\"\n"), "{command}");
    }
}
