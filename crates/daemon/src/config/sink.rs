//! Where a stream's frames go, and whether that is safe.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use despeckle_engine::Error;
use despeckle_media::stack::SequenceFormat;

use super::address::{Uri, check_pipeline};
use super::error::within;
use super::file;
use super::source::{IGTL_PORT, igtl_version};

pub(super) const MIN_SECRET_LEN: usize = 8;
/// The user name that goes with the daemon's secret on RTSP.
const RTSP_USER: &str = "despeckle";

#[derive(Clone, PartialEq)]
pub(crate) struct SinkConfig {
    pub kind: SinkKind,
    pub unfiltered: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum SinkKind {
    Rtsp(Rtsp),
    Srt {
        uri: String,
        listens_on: Option<u16>,
    },
    Udp {
        host: String,
        port: u16,
        local: bool,
    },
    /// `version` is the header's, for frames that did not come by OpenIGTLink.
    Igtl {
        address: SocketAddr,
        version: u8,
        /// Whether clients on other machines may send messages to the source.
        allow_commands: bool,
    },
    Display,
    Recording(Recording),
    Pipeline(String),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Rtsp {
    pub address: SocketAddr,
    pub path: String,
    /// A user name and a password.
    pub login: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecordingFormat {
    Video(VideoContainer),
    /// Plus's, with poses.
    Sequence(SequenceFormat),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum VideoContainer {
    Mkv,
    Mp4,
    Ts,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Recording {
    pub path: PathBuf,
    pub format: RecordingFormat,
    /// Whether it records only when HTTP says so.
    pub is_manual: bool,
    pub segment: Duration,
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
}

/// Something that only one sink can have.
#[derive(PartialEq)]
pub(super) enum Resource {
    Port(SocketAddr),
    Mount(SocketAddr, String),
    SrtPort(u16),
    Files(PathBuf),
}

impl SinkConfig {
    pub(super) fn interpret(raw: &file::Sink, folder: &Path, secret: Option<&str>) -> Result<Self> {
        let uri = raw.uri.as_str();
        let kind = match (Self::recording_path(uri), uri.strip_prefix("gst:"), uri.split_once("://")) {
            (Some(path), _, Some(_)) => SinkKind::Recording(Recording::interpret(raw, folder.join(path))?),
            (Some(path), ..) => {
                SinkKind::Recording(Recording::interpret(raw, super::address::path(path, folder)?)?)
            }
            (_, Some(description), _) => {
                SinkKind::Pipeline(check_pipeline(description, gst::PadDirection::Sink)?)
            }
            (_, _, Some((scheme, _))) => network(scheme, &Uri::parse(uri)?, raw, secret)?,
            _ if uri == "display" => SinkKind::Display,
            _ => SinkKind::Pipeline("fakesink sync=false".into()),
        };
        let limits = raw.segment_seconds.or(raw.max_age_hours).or(raw.max_megabytes);
        ensure!(
            limits.is_none() && raw.start.is_none() || matches!(kind, SinkKind::Recording(_)),
            "only a recording has a start, segments and limits"
        );
        ensure!(
            !raw.allow_commands || matches!(kind, SinkKind::Igtl { .. }),
            "only an igtl:// sink has allow_commands"
        );
        Ok(Self { kind, unfiltered: raw.unfiltered })
    }

    pub fn is_manual(&self) -> bool {
        matches!(self.kind, SinkKind::Recording(Recording { is_manual: true, .. }))
    }

    /// The path, if the URI is that of a recording.
    pub(super) fn recording_path(uri: &str) -> Option<&str> {
        let is_other = ["display", "null"].contains(&uri) || uri.starts_with("gst:") || uri.contains("://");
        uri.strip_prefix("file://").or((!is_other).then_some(uri))
    }

    /// Adds what this sink needs for itself to `reserved`, unless it is taken.
    pub(super) fn reserve(&self, reserved: &mut Vec<Resource>) -> Result<()> {
        let resource = match &self.kind {
            SinkKind::Rtsp(rtsp) => Resource::Mount(rtsp.address, rtsp.path.clone()),
            SinkKind::Igtl { address, .. } => Resource::Port(*address),
            SinkKind::Recording(recording) => Resource::Files(std::path::absolute(&recording.path)?),
            SinkKind::Srt { listens_on: Some(port), .. } => Resource::SrtPort(*port),
            _ => return Ok(()),
        };
        let clashes = |other: &Resource| match (other, &resource) {
            (Resource::Port(a), Resource::Mount(b, _)) | (Resource::Mount(a, _), Resource::Port(b)) => a == b,
            (other, resource) => other == resource,
        };
        ensure!(!reserved.iter().any(clashes), "{} is already in use in these settings", self.kind);
        reserved.push(resource);
        Ok(())
    }
}

fn network(scheme: &str, uri: &Uri, raw: &file::Sink, secret: Option<&str>) -> Result<SinkKind> {
    let unprotected = |remedy: &str| {
        let exposure = format!("{scheme}:// would let the pictures leave this machine unprotected");
        ensure!(uri.is_loopback() || raw.allow_insecure, "{exposure}; {remedy}set allow_insecure");
        Ok(())
    };
    Ok(match scheme {
        "rtsp" => {
            uri.only(&[])?;
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            let own = uri.0.password().map(|password| (decoded(uri.0.username()), decoded(password)));
            let login = own.or(secret.map(|secret| (RTSP_USER.to_owned(), secret.to_owned())));
            ensure!(
                uri.is_loopback() || login.as_ref().is_some_and(|login| login.1.len() >= MIN_SECRET_LEN),
                "serving RTSP on {} needs a secret of at least {MIN_SECRET_LEN} characters; set `secret` or DESPECKLE_SECRET",
                uri.host()
            );
            let path = uri.0.path().trim_end_matches('/').to_owned();
            ensure!(!path.is_empty(), "an RTSP sink needs a name, as in rtsp://127.0.0.1:8554/scan");
            SinkKind::Rtsp(Rtsp { address: uri.listener(8554)?, path, login })
        }
        "srt" => {
            let (port, listens) = (uri.port(None)?, uri.check_srt()?);
            if uri.parameter("passphrase").is_none() {
                unprotected("add a passphrase parameter, or ")?;
            }
            SinkKind::Srt { uri: uri.0.to_string(), listens_on: listens.then_some(port) }
        }
        "udp" => {
            uri.only(&[])?;
            unprotected("to accept that, ")?;
            SinkKind::Udp { host: uri.host().to_owned(), port: uri.port(None)?, local: uri.is_loopback() }
        }
        "igtl" => {
            uri.only(&["version"])?;
            unprotected("to accept that, ")?;
            let (address, version) = (uri.listener(IGTL_PORT)?, igtl_version(uri)?.unwrap_or(1));
            SinkKind::Igtl { address, version, allow_commands: raw.allow_commands }
        }
        _ => bail!(Error::unknown("kind of sink", scheme, ["rtsp", "srt", "udp", "igtl", "file"])),
    })
}

impl Recording {
    fn interpret(raw: &file::Sink, path: PathBuf) -> Result<Self> {
        const FORMATS: [(&str, RecordingFormat); 5] = [
            ("mkv", RecordingFormat::Video(VideoContainer::Mkv)),
            ("mp4", RecordingFormat::Video(VideoContainer::Mp4)),
            ("ts", RecordingFormat::Video(VideoContainer::Ts)),
            ("mha", RecordingFormat::Sequence(SequenceFormat::Mha)),
            ("nrrd", RecordingFormat::Sequence(SequenceFormat::Nrrd)),
        ];
        let Some(extension) = path.extension().map(|extension| extension.to_string_lossy().to_lowercase())
        else {
            return Err(anyhow!(
                "'{}' is not display, null, a URI, gst:PIPELINE, or a file such as scan.mp4",
                raw.uri
            ));
        };
        let format = FORMATS.iter().find(|format| format.0 == extension).map(|format| format.1);
        let limit = |name, value: Option<f64>, unit: f64| {
            value.map(|value| Ok(unit * within(name, value, 0.0001..=1e9)?)).transpose()
        };
        let [max_age, max_bytes]: [Result<_>; 2] = [
            limit("max_age_hours", raw.max_age_hours, 3600.0),
            limit("max_megabytes", raw.max_megabytes, 1e6),
        ];
        Ok(Self {
            format: format.ok_or_else(|| {
                Error::unknown("recording format", &extension, FORMATS.map(|format| format.0))
            })?,
            is_manual: match raw.start.as_deref() {
                None | Some("auto") => false,
                Some("manual") => true,
                Some(other) => bail!(Error::unknown("start", other, ["auto", "manual"])),
            },
            segment: Duration::from_secs_f64(within(
                "segment_seconds",
                raw.segment_seconds.unwrap_or(60.0),
                1.0..=86_400.0,
            )?),
            max_age: max_age?.map(Duration::from_secs_f64),
            max_bytes: max_bytes?.map(|bytes| bytes as u64),
            path,
        })
    }
}

/// A name for the log and the API. It leaves out all that might hold a password.
impl std::fmt::Display for SinkKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rtsp(Rtsp { address, path, .. }) => write!(f, "rtsp://{address}{path}"),
            Self::Srt { uri, .. } => write!(
                f,
                "srt://{}",
                uri.split('?')
                    .next()
                    .and_then(|uri| uri.rsplit(['/', '@']).find(|part| !part.is_empty()))
                    .unwrap_or_default()
            ),
            Self::Udp { host, port, .. } => write!(f, "udp://{host}:{port}"),
            Self::Igtl { address, .. } => write!(f, "igtl://{address}"),
            Self::Display => f.write_str("display"),
            Self::Recording(recording) => recording.path.display().fmt(f),
            Self::Pipeline(description) => {
                write!(f, "gst:{}", description.split_whitespace().next().unwrap_or_default())
            }
        }
    }
}
