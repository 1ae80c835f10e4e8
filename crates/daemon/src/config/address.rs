//! Network addresses and URIs. Where a host is left out, it is loopback.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::Error;
use url::Url;

/// Host names are not looked up, so that a check of the settings needs no network.
fn literal(host: &str) -> Option<IpAddr> {
    match host {
        "" | "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        _ => host.trim_start_matches('[').trim_end_matches(']').parse().ok(),
    }
}

/// `ADDRESS:PORT`, `:PORT` or `PORT`.
pub(super) fn listener(text: &str) -> Result<SocketAddr> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let address = literal(host).zip(port.parse().ok()).map(SocketAddr::from);
    address.with_context(|| format!("'{text}' is not an IP address and a port, as in 127.0.0.1:8640"))
}

pub(super) struct Uri(pub Url);

impl Uri {
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or((text, ""));
        let no_host = rest.strip_prefix(':').or_else(|| rest.strip_prefix("@:"));
        let mut url = match no_host {
            Some(port) => Url::parse(&format!("{scheme}://127.0.0.1:{port}")),
            None => Url::parse(text),
        }
        // The text is not quoted: if it is malformed, a password in it may not be recognised.
        .with_context(|| format!("the {scheme}:// address is malformed"))?;
        if scheme == "srt" && no_host.is_some() && !url.query_pairs().any(|(key, _)| key == "mode") {
            url.query_pairs_mut().append_pair("mode", "listener");
        }
        Ok(Self(url))
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default().trim_start_matches('[').trim_end_matches(']')
    }

    pub fn port(&self, usual: Option<u16>) -> Result<u16> {
        self.0
            .port()
            .or(usual)
            .filter(|&port| port > 0)
            .with_context(|| format!("{}:// needs a port", self.0.scheme()))
    }

    pub fn is_loopback(&self) -> bool {
        literal(self.host()).is_some_and(|address| address.is_loopback())
    }

    pub fn listener(&self, default_port: u16) -> Result<SocketAddr> {
        let address = literal(self.host())
            .with_context(|| format!("'{}' is not an IP address to listen on", self.host()))?;
        Ok((address, self.port(Some(default_port))?).into())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.0.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// Says whether an SRT address listens. Other parameters are refused: GStreamer would ignore a
    /// misspelt passphrase, and obey a `localaddress` that is not the host.
    pub fn check_srt(&self) -> Result<bool> {
        const MODES: [&str; 3] = ["caller", "listener", "rendezvous"];
        self.only(&["mode", "passphrase", "pbkeylen", "latency", "streamid"])?;
        let mode = self.parameter("mode").unwrap_or_else(|| MODES[0].to_owned());
        ensure!(MODES.contains(&mode.as_str()), Error::unknown("SRT mode", &mode, MODES));
        let fits = self.parameter("passphrase").is_none_or(|phrase| (10..=79).contains(&phrase.len()));
        ensure!(fits, "an SRT passphrase has 10 to 79 characters");
        Ok(mode == "listener")
    }

    /// Refuses any parameter but the `known`.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        if let Some((key, _)) = self.0.query_pairs().find(|(key, _)| !known.contains(&&**key)) {
            bail!(Error::unknown(&format!("{}:// parameter", self.0.scheme()), &key, known.iter().copied()));
        }
        Ok(())
    }
}

/// A path, unless it looks like a mistyped URI. That is not quoted, since it may hold a password.
pub(super) fn path(text: &str, folder: &Path) -> Result<PathBuf> {
    let scheme = text
        .split([':', '/'])
        .next()
        .filter(|scheme| text[scheme.len()..].starts_with(':') || text.contains('@'));
    if let Some(scheme) =
        scheme.filter(|scheme| ["rtsp", "rtsps", "srt", "udp", "igtl", "v4l2", "sim"].contains(scheme))
    {
        bail!("an address starts with {scheme}://");
    }
    Ok(folder.join(text))
}

/// Checks a user's pipeline by building it. Its elements open nothing until they start.
pub(super) fn check_pipeline(description: &str, open_end: gst::PadDirection) -> Result<String> {
    crate::user_pipeline::parse(description, open_end)?;
    Ok(description.to_owned())
}
