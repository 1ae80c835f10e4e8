//! The routes. The only thing that one can change is how a stream is filtered.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Router, middleware};
use despeckle_engine::Chain;
use tracing::info;

use super::response::{HttpError, json, with_content_type};
use super::{access, metrics, preview};
use crate::daemon::Daemon;
use crate::stream::Status;

static STYLE: LazyLock<String> =
    LazyLock::new(|| [despeckle_review::THEME, include_str!("console/console.css")].concat());
const BODY_BYTES: usize = 4096;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

type Shared = State<Arc<Daemon>>;

pub(super) fn router(daemon: Arc<Daemon>) -> Router {
    let file = |kind, text: &'static str| get(async move || with_content_type(kind, text));
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("console/index.html")))
        .route("/console.css", file("text/css", &STYLE))
        .route("/console.js", file("text/javascript", include_str!("console/console.js")))
        .route("/api/stages", get(async || json(&despeckle_engine::chain::catalogue::as_json())))
        .route("/api/streams", get(async |State(daemon): Shared| json(&statuses(&daemon))))
        .route("/api/streams/{name}", get(status).patch(change))
        .route("/api/streams/{name}/preview.jpg", get(preview::preview))
        .route("/api/streams/{name}/snapshot.png", get(preview::snapshot))
        .route(
            "/metrics",
            get(async |State(daemon): Shared| {
                with_content_type(metrics::TYPE, metrics::text(&statuses(&daemon), &daemon.devices.status()))
            }),
        )
        .route("/healthz", get(health))
        .layer(middleware::from_fn_with_state(daemon.clone(), access::check))
        .with_state(daemon)
}

fn statuses(daemon: &Daemon) -> Vec<Status> {
    daemon.streams.read().iter().map(|stream| stream.status()).collect()
}

async fn status(State(daemon): Shared, Path(name): Path<String>) -> Result<Response, HttpError> {
    Ok(json(&daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?.status()))
}

/// A line for each fault.
async fn health(State(daemon): Shared) -> (StatusCode, String) {
    let (device, mut faults) = (daemon.devices.status(), String::new());
    if device.lost {
        faults += &format!("a device has failed; now on {}\n", device.description);
    }
    for status in statuses(&daemon) {
        faults.extend(status.faults().iter().map(|fault| format!("{}: {fault}\n", status.name)));
    }
    match faults.is_empty() {
        true => (StatusCode::OK, "every stream is healthy\n".to_owned()),
        false => (StatusCode::SERVICE_UNAVAILABLE, faults),
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    chain: Option<String>,
    preset: Option<String>,
    bypass: Option<bool>,
}

async fn change(State(daemon): Shared, Path(name): Path<String>, body: Body) -> Result<Response, HttpError> {
    let bad = |why: &dyn std::fmt::Display| HttpError(StatusCode::BAD_REQUEST, why.to_string());
    let stream = daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?;
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, BODY_BYTES)).await;
    let body = body.map_err(|_| HttpError(StatusCode::REQUEST_TIMEOUT, "the body did not arrive".into()))?;
    let body = body.map_err(|_| {
        HttpError(StatusCode::PAYLOAD_TOO_LARGE, format!("a body holds at most {BODY_BYTES} bytes"))
    })?;
    let Change { chain, preset, bypass } = serde_json::from_slice(&body).map_err(|error| bad(&error))?;
    let chain = match (&chain, &preset) {
        (Some(_), Some(_)) => return Err(bad(&"give a chain or a preset, not both")),
        (Some(chain), None) => Some(chain.parse::<Chain>()),
        (None, preset) => preset.as_deref().map(Chain::preset),
    };
    let chain = chain.transpose().map_err(|error| bad(&error))?;
    // What the stream was configured with can always be set again.
    let limit = daemon.config.read().max_chain_cost.max(stream.config.settings.chain.cost());
    if let Some(cost) = chain.as_ref().map(Chain::cost).filter(|&cost| cost > limit) {
        return Err(bad(&format_args!("the chain costs {cost} passes, and max_chain_cost is {limit}")));
    }

    let mut controls = stream.controls.lock();
    if let Some(chain) = chain {
        (controls.chain, controls.preset) = (chain.into(), preset);
    }
    controls.bypass = bypass.unwrap_or(controls.bypass);
    let message =
        format!("{name}: set to {}{}", controls.chain, if controls.bypass { ", bypassed" } else { "" });
    drop(controls);
    info!("{message}");
    Ok(json(&stream.status()))
}
