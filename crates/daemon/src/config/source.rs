//! Where a stream's frames come from.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use despeckle_engine::Error;
use despeckle_engine::frame::Size;
use despeckle_media::rate::parse_fps;

use super::address::{Uri, check_pipeline, path};

pub(super) const IGTL_PORT: u16 = 18_944;

#[derive(Clone, PartialEq)]
pub(crate) enum SourceKind {
    Grabber {
        device: String,
        size: Option<Size>,
    },
    /// RTSP, SRT or UDP, by URI.
    Network(String),
    /// Of several imaging devices on one connection, `device` or else the first is taken.
    Igtl {
        host: String,
        port: u16,
        device: Option<String>,
        /// The header version to ask for.
        version: u8,
    },
    File(PathBuf),
    Sim {
        size: Size,
        fps: gst::Fraction,
        seed: u64,
    },
    Pipeline(String),
}

impl SourceKind {
    pub(super) fn interpret(text: &str, folder: &Path) -> Result<Self> {
        if let Some(description) = text.strip_prefix("gst:") {
            return check_pipeline(description, gst::PadDirection::Src).map(Self::Pipeline);
        }
        let Some((scheme, _)) = text.split_once("://") else {
            ensure!(!text.is_empty(), "the source is empty");
            let grabber = text.starts_with("/dev/video") || text.starts_with("/dev/v4l/");
            return Ok(if grabber {
                Self::Grabber { device: text.to_owned(), size: None }
            } else {
                Self::File(path(text, folder)?)
            });
        };
        let uri = Uri::parse(text)?;
        let size = || {
            uri.parameter("size").map(|size| size.parse().map_err(|why| anyhow!("size: {why}"))).transpose()
        };
        Ok(match scheme {
            "v4l2" => {
                uri.only(&["size"])?;
                ensure!(
                    uri.host().is_empty() && uri.0.path().len() > 1,
                    "name the grabber as in v4l2:///dev/video0"
                );
                Self::Grabber { device: uri.0.path().to_owned(), size: size()? }
            }
            "rtsp" | "rtsps" | "rtspt" | "srt" | "udp" => {
                ensure!(!uri.host().is_empty(), "{scheme}:// needs a host");
                uri.port(scheme.starts_with("rtsp").then_some(554))?;
                if scheme == "srt" {
                    uri.check_srt()?;
                }
                Self::Network(uri.0.into())
            }
            "igtl" => {
                uri.only(&["device", "version"])?;
                ensure!(!uri.host().is_empty(), "igtl:// needs a host");
                Self::Igtl {
                    host: uri.host().to_owned(),
                    port: uri.port(Some(IGTL_PORT))?,
                    device: uri.parameter("device"),
                    version: igtl_version(&uri)?.unwrap_or(2),
                }
            }
            "sim" => {
                uri.only(&["size", "fps", "seed"])?;
                ensure!(
                    uri.host().is_empty(),
                    "sim:// takes only parameters, as in sim://?size=640x480&fps=30"
                );
                Self::Sim {
                    size: size()?.unwrap_or(Size { width: 640, height: 480 }),
                    fps: parse_fps(uri.parameter("fps").as_deref().unwrap_or("30"))
                        .map_err(|why| anyhow!("fps: {why}"))?,
                    seed: uri
                        .parameter("seed")
                        .map_or(Ok(0), |seed| seed.parse())
                        .map_err(|why| anyhow!("seed: {why}"))?,
                }
            }
            "file" => {
                Self::File(uri.0.to_file_path().map_err(|()| anyhow!("the file:// address is malformed"))?)
            }
            _ => bail!(Error::unknown(
                "kind of source",
                scheme,
                ["v4l2", "rtsp", "srt", "udp", "igtl", "sim", "file"]
            )),
        })
    }
}

pub(super) fn igtl_version(uri: &Uri) -> Result<Option<u8>> {
    match uri.parameter("version").as_deref() {
        None => Ok(None),
        Some("1") => Ok(Some(1)),
        Some("2") => Ok(Some(2)),
        Some(_) => bail!("the version is 1 or 2"),
    }
}
