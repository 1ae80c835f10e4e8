//! The daemon's settings: checked in one place, whether they come from a file or from flags.

mod address;
mod error;
mod file;
mod flags;
mod save;
mod sink;
mod source;
mod text;
mod tuning;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use despeckle_engine::{DeviceChoice, Error};
use despeckle_media::rate::parse_fps;
use despeckle_system::pattern::folder_of;
pub use flags::Flags;
pub(super) use flags::SECRET_VARIABLE;
pub(super) use save::save;
pub(super) use sink::{Recording, RecordingFormat, Rtsp, SinkConfig, SinkKind, VideoContainer};
pub(super) use source::SourceKind;
use toml::Spanned;
pub(super) use tuning::Tuning;

use self::error::{ConfigError, at, optional, within};
use self::sink::MIN_SECRET_LEN;
use crate::secrets::register_secrets;

const VERSION: u32 = 1;
const DEFAULT_LISTEN: &str = "127.0.0.1:8640";
const DEFAULT_MAX_CHAIN_COST: u32 = 128;

#[derive(Clone)]
pub struct Config {
    pub(super) origin: Origin,
    pub(super) listen: SocketAddr,
    pub(super) device: DeviceChoice,
    pub(super) secret: Option<String>,
    pub(super) allowed_hosts: Vec<String>,
    /// The most costly chain that HTTP may set.
    pub(super) max_chain_cost: u32,
    pub(super) streams: Vec<StreamConfig>,
}

/// Where the settings came from.
#[derive(Clone)]
pub(super) enum Origin {
    File(PathBuf),
    /// As the text of a file that would stand for them.
    Flags(String),
}

#[derive(Clone)]
pub(super) struct StreamConfig {
    pub wiring: Wiring,
    pub tuning: Tuning,
}

/// The settings of a stream that only a restart of it can change.
#[derive(Clone, PartialEq)]
pub(super) struct Wiring {
    pub name: String,
    pub source: SourceKind,
    pub fps: Option<gst::Fraction>,
    pub min_iterations: Option<u32>,
    /// After this long without a frame, the signal is lost.
    pub timeout: Duration,
    pub sinks: Vec<SinkConfig>,
}

impl Config {
    /// Reads `path` if there is one. Flags take the place of the same keys in it.
    pub fn load(path: Option<&Path>, flags: &Flags) -> Result<Self> {
        let text = path.map(text::read).transpose()?.unwrap_or_default();
        let outcome = file::parse(&text).and_then(|mut raw| {
            flags.apply(&mut raw, path.is_none());
            let folder = path.map_or(Path::new(""), folder_of);
            let origin =
                path.map_or_else(|| Origin::Flags(flags.to_toml()), |path| Origin::File(path.to_owned()));
            Self::interpret(&raw, origin, folder, flags.recording_dir.as_deref().unwrap_or(folder))
        });
        outcome.map_err(|ConfigError { span, message }| {
            let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
            let place = path.map(|path| {
                format!(
                    "{}{}: ",
                    path.display(),
                    if span == (0..0) { String::new() } else { format!(", line {line}") }
                )
            });
            Error::Setting(place.unwrap_or_default() + &message).into()
        })
    }

    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    /// A file that would start the daemon as it runs now, if flags started it. Passwords are hidden in it.
    pub(super) fn as_new_file(&self, live: &Tuning) -> Option<Result<String>> {
        let Origin::Flags(text) = &self.origin else { return None };
        Some(text.parse().map_err(Into::into).and_then(|mut document| {
            save::edit(&mut document, 0, &self.streams[0].tuning, live)?;
            Ok(document.to_string())
        }))
    }

    /// Refuses a recording that this user could not write. It leaves nothing behind.
    pub fn check_recordings(&self) -> Result<()> {
        for sink in self.streams.iter().flat_map(|stream| &stream.wiring.sinks) {
            let SinkKind::Recording(Recording { path, .. }) = &sink.kind else { continue };
            let nearest = path.ancestors().skip(1).find(|folder| folder.symlink_metadata().is_ok());
            let nearest = nearest.unwrap_or(Path::new("."));
            if let Err(error) = tempfile::tempfile_in(nearest) {
                let (path, nearest, why) = (path.display(), nearest.display(), error.kind());
                bail!(Error::Setting(format!("cannot record to {path}: {nearest}: {why}")));
            }
        }
        Ok(())
    }

    /// Relative paths start from `folder`, and those of recordings from `recordings`.
    fn interpret(
        raw: &file::File,
        origin: Origin,
        folder: &Path,
        recordings: &Path,
    ) -> Result<Self, ConfigError> {
        optional(&raw.version, |&version| {
            ensure!(
                version == VERSION,
                "version {version} is not one that this despeckle reads; it reads {VERSION}"
            );
            Ok(())
        })?;
        let secret = optional(&raw.secret, |secret| {
            ensure!(secret.len() >= MIN_SECRET_LEN, "the secret needs at least {MIN_SECRET_LEN} characters");
            Ok(secret.clone())
        })?;
        let listen =
            at(&raw.listen.clone().unwrap_or_else(|| Spanned::new(0..0, DEFAULT_LISTEN.into())), |text| {
                let listen = address::listener(text)?;
                ensure!(
                    listen.ip().is_loopback() || secret.is_some(),
                    "listening on {listen} needs a secret; set `secret` or DESPECKLE_SECRET"
                );
                Ok(listen)
            })?;
        if raw.stream.is_empty() {
            return Err(ConfigError { span: 0..0, message: "there is no [[stream]]".into() });
        }

        let (mut streams, mut reserved) = (Vec::<StreamConfig>::new(), vec![sink::Resource::Port(listen)]);
        for raw in &raw.stream {
            at(&raw.name, |name| {
                ensure!(
                    !streams.iter().any(|stream| stream.wiring.name == *name),
                    "two streams are called '{name}'"
                );
                let printable = (1..=64).contains(&name.chars().count()) && !name.contains(char::is_control);
                ensure!(printable && name != "." && name != "..", "a name is 1 to 64 printable characters");
                Ok(())
            })?;
            let mut sinks = Vec::new();
            for sink in &raw.sinks {
                sinks.push(at(sink, |file::SinkEntry(sink)| {
                    register_secrets(&sink.uri);
                    let sink = SinkConfig::interpret(sink, recordings, secret.as_deref())?;
                    sink.reserve(&mut reserved)?;
                    Ok(sink)
                })?);
            }
            streams.push(StreamConfig::interpret(raw, folder, sinks)?);
        }
        Ok(Self {
            device: optional(&raw.device, |device| Ok(device.parse::<DeviceChoice>()?))?
                .unwrap_or_default()
                .with_threads(raw.threads)
                .with_pinned_threads(),
            allowed_hosts: raw.allowed_hosts.clone(),
            max_chain_cost: raw.max_chain_cost.unwrap_or(DEFAULT_MAX_CHAIN_COST),
            origin,
            listen,
            secret,
            streams,
        })
    }
}

impl StreamConfig {
    fn interpret(raw: &file::Stream, folder: &Path, sinks: Vec<SinkConfig>) -> Result<Self, ConfigError> {
        let tuning = Tuning::interpret(raw, folder)?;
        let timeout = optional(&raw.timeout, |&seconds| within("timeout", seconds, 0.05..=3600.0))?;
        let wiring = Wiring {
            name: raw.name.get_ref().clone(),
            source: at(&raw.source, |uri| {
                register_secrets(uri);
                SourceKind::interpret(uri, folder)
            })?,
            fps: optional(&raw.fps, |file::Rate(fps)| parse_fps(fps).map_err(|why| anyhow!("fps: {why}")))?,
            min_iterations: optional(&raw.min_iterations, |&least| {
                Ok(within("min_iterations", least.into(), 1.0..=1000.0)? as u32)
            })?,
            timeout: Duration::from_secs_f64(timeout.unwrap_or(1.0)),
            sinks,
        };
        Ok(Self { wiring, tuning })
    }
}
