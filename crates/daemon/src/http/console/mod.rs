//! The console's files.

use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;

use super::response::with_content_type;

static STYLE: LazyLock<String> =
    LazyLock::new(|| [despeckle_review::THEME, include_str!("console.css")].concat());

const SCRIPTS: &[(&str, &str)] = &[("/console.js", include_str!("console.js"))];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |kind, text: &'static str| get(async move || with_content_type(kind, text));
    let page = Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("index.html")))
        .route("/console.css", file("text/css", &STYLE));
    SCRIPTS.iter().fold(page, |router, (path, text)| router.route(path, file("text/javascript", text)))
}
