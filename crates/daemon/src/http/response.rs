//! Responses and errors.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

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
