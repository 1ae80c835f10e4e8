//! Responses and errors.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// An error's status, and its message.
pub(super) struct HttpError(pub StatusCode, pub String);

impl HttpError {
    pub fn no_such_stream() -> Self {
        Self(StatusCode::NOT_FOUND, "there is no such stream".into())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, json(&serde_json::json!({ "error": self.1 }))).into_response()
    }
}

pub(super) fn with_content_type(kind: &'static str, body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, kind)], body.into()).into_response()
}

pub(super) fn json(value: &impl serde::Serialize) -> Response {
    with_content_type("application/json", serde_json::to_string(value).unwrap_or_default())
}

/// Gives the router's own refusals, such as 404 and 405, the form of ours.
pub(super) fn with_json_error(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    if !status.is_client_error() || kind.is_some_and(|kind| kind == "application/json") {
        return response;
    }
    HttpError(status, status.canonical_reason().unwrap_or_default().to_lowercase()).into_response()
}

/// Says what a browser is to call the file. Whatever is in the name stays text.
pub(super) fn named(mut response: Response, disposition: &str, name: &str) -> Response {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let name = name.replace('/', "_");
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter), "_");
    let value = format!(
        "{disposition}; filename=\"{plain}\"; filename*=UTF-8''{}",
        utf8_percent_encode(&name, RESERVED)
    );
    response.headers_mut().extend(value.parse().ok().map(|value| (header::CONTENT_DISPOSITION, value)));
    response
}
