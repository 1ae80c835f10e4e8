//! The console's files.

use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;

use super::response::with_content_type;

static STYLE: LazyLock<String> =
    LazyLock::new(|| [despeckle_review::THEME, include_str!("console.css")].concat());

const SCRIPTS: &[(&str, &str)] = &[
    ("/api.js", include_str!("api.js")),
    ("/client.js", include_str!("client.js")),
    ("/console.js", include_str!("console.js")),
    ("/controls.js", include_str!("controls.js")),
    ("/health.js", include_str!("health.js")),
    ("/outline.js", include_str!("outline.js")),
    ("/overview.js", include_str!("overview.js")),
    ("/parameters.js", include_str!("parameters.js")),
    ("/readouts.js", include_str!("readouts.js")),
    ("/region.js", include_str!("region.js")),
    ("/stream.js", include_str!("stream.js")),
    ("/util.js", include_str!("util.js")),
    ("/viewer.js", include_str!("viewer.js")),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |kind, text: &'static str| get(async move || with_content_type(kind, text));
    let page = Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("index.html")))
        .route("/console.css", file("text/css", &STYLE));
    SCRIPTS.iter().fold(page, |router, (path, text)| router.route(path, file("text/javascript", text)))
}
