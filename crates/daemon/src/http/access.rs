//! What every request must pass, and what every response carries.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::response::HttpError;
use crate::config::Config;
use crate::daemon::Daemon;

/// The pictures are not to be cached, framed, or embedded by another site.
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub(super) async fn check(State(daemon): State<Arc<Daemon>>, request: Request, next: Next) -> Response {
    let admitted = admit(&daemon.config.read(), request.headers());
    let mut response = match admitted {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"despeckle\""));
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(config: &Config, headers: &HeaderMap) -> Result<(), HttpError> {
    let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    if !host.parse().is_ok_and(|authority: Authority| is_our_name(config, authority.host()))
        || host.contains('@')
    {
        return Err(HttpError(StatusCode::FORBIDDEN, "this host name is not in allowed_hosts".into()));
    }
    let same_site = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
    };
    if !text(header::ORIGIN).is_none_or(same_site) {
        return Err(HttpError(StatusCode::FORBIDDEN, "requests from other sites are refused".into()));
    }
    let given =
        headers.get(header::AUTHORIZATION).and_then(|value| password(value.as_bytes())).unwrap_or_default();
    // Clients put an accent in a header as UTF-8 or as Latin-1.
    let widened = String::from_iter(given.iter().copied().map(char::from));
    let is_given = |secret: &String| {
        bool::from(secret.as_bytes().ct_eq(&given) | secret.as_bytes().ct_eq(widened.as_bytes()))
    };
    if !config.secret.as_ref().is_none_or(is_given) {
        return Err(HttpError(
            StatusCode::UNAUTHORIZED,
            "give the secret, as a password or a bearer token".into(),
        ));
    }
    Ok(())
}

/// Another site can point a name of its own at our address, so names have to be known. It cannot
/// do that with an address.
fn is_our_name(config: &Config, host: &str) -> bool {
    let local = config.listen.ip().is_loopback();
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    let machine = (!local).then(|| gst::glib::host_name().to_string());
    let mut names = config.allowed_hosts.iter().chain(&machine).map(String::as_str).chain(["localhost"]);
    address.is_ok_and(|address| address.is_loopback() || !local)
        || names.any(|name| name.eq_ignore_ascii_case(host))
}

/// A bearer token, or the password of Basic authentication with any user name.
fn password(authorization: &[u8]) -> Option<Vec<u8>> {
    let (scheme, credentials) =
        authorization.split_at(authorization.iter().position(|&byte| byte == b' ')? + 1);
    if scheme.eq_ignore_ascii_case(b"basic ") {
        let pair = gst::glib::base64_decode(str::from_utf8(credentials).ok()?);
        return Some(pair[pair.iter().position(|&byte| byte == b':')? + 1..].to_vec());
    }
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| credentials.into())
}
