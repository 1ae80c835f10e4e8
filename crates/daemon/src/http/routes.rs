//! The routes, and those of them that only report.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};

use super::response::{HttpError, json, with_content_type, with_json_error};
use super::{access, console, control, metrics, preview};
use crate::config::Origin;
use crate::daemon::Daemon;
use crate::stream::Status;

type Shared = State<Arc<Daemon>>;

pub(super) fn router(daemon: Arc<Daemon>) -> Router {
    console::routes()
        .route("/api/stages", get(async || json(&despeckle_engine::chain::catalogue::as_json())))
        .route("/api/daemon", get(about))
        .route("/api/config.toml", get(control::new_file))
        .route("/api/streams", get(async |State(daemon): Shared| json(&statuses(&daemon))))
        .route("/api/streams/{name}", get(status).patch(control::change))
        .route("/api/streams/{name}/save", post(control::save))
        .route("/api/streams/{name}/revert", post(control::revert))
        .route("/api/streams/{name}/limits", get(control::limits))
        .route("/api/streams/{name}/thumbnail.jpg", get(preview::thumbnail))
        .route("/api/streams/{name}/region.png", get(preview::region))
        .route("/api/streams/{name}/preview.jpg", get(preview::preview))
        .route("/api/streams/{name}/snapshot.png", get(preview::snapshot))
        .route(
            "/metrics",
            get(async |State(daemon): Shared| {
                with_content_type(metrics::TYPE, metrics::text(&statuses(&daemon), &daemon.devices.status()))
            }),
        )
        .route("/healthz", get(health))
        .layer(middleware::map_response(async |response| with_json_error(response)))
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

async fn about(State(daemon): Shared) -> Response {
    let device = daemon.devices.status();
    json(&serde_json::json!({
        "version": 1, "despeckle": env!("CARGO_PKG_VERSION"), "device": device.description, "device_lost": device.lost,
        "has_file": matches!(daemon.config.read().origin, Origin::File(_)),
    }))
}
