//! The routes that change a stream, and that keep or undo the changes. None of them takes a path.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use despeckle_engine::chain::catalogue;
use despeckle_engine::{Chain, Format, Region};
use serde_json::{Map, Value};
use tracing::info;

use super::response::{HttpError, json, named, with_content_type};
use crate::config::{self, Origin, Tuning};
use crate::daemon::Daemon;
use crate::frame::Content;
use crate::stream::{Controls, Stream};

const BODY_BYTES: usize = 4096;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const REGION_FORMS: &str =
    "a region is \"auto\", \"full\", \"X,Y,W,H\", or a list of [x, y] corners in the picture";

type Shared = State<Arc<Daemon>>;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    chain: Option<String>,
    preset: Option<String>,
    region: Option<Value>,
    marks: Option<String>,
    bypass: Option<bool>,
    recording: Option<bool>,
}

fn bad(why: impl std::fmt::Display) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, why.to_string())
}

/// A change applies whole or not at all.
pub(super) async fn change(
    State(daemon): Shared,
    Path(name): Path<String>,
    body: Body,
) -> Result<Response, HttpError> {
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, BODY_BYTES)).await;
    let body = body.map_err(|_| HttpError(StatusCode::REQUEST_TIMEOUT, "the body did not arrive".into()))?;
    let body = body.map_err(|_| {
        HttpError(StatusCode::PAYLOAD_TOO_LARGE, format!("a body holds at most {BODY_BYTES} bytes"))
    })?;
    let stream = daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?;
    let change: Change = serde_json::from_slice(&body).map_err(bad)?;
    if change.recording.is_some() && !stream.has_manual_recording() {
        return Err(bad("this stream has no recording with start = \"manual\""));
    }
    let region = change.region.as_ref().map(|region| parse_region(region, &stream)).transpose()?;
    let most_cost = daemon.config.read().max_chain_cost;
    update(&stream, |Controls { live, saved, .. }| {
        let mut tuning = Tuning::clone(live);
        if let Some(chain) = parse_chain(&change, cost_limit(most_cost, saved))? {
            (tuning.settings.chain, tuning.preset) = (chain, change.preset.clone());
        }
        tuning.settings.region = region.unwrap_or(tuning.settings.region);
        if !saved.allows(&tuning.settings.region) {
            let why = "this stream blanks, so its region can show no more than the one in its settings";
            return Err(HttpError(StatusCode::FORBIDDEN, why.into()));
        }
        let marks = change.marks.as_deref().map(str::parse).transpose().map_err(bad)?;
        tuning.settings.marks = marks.or(tuning.settings.marks);
        tuning.bypass = change.bypass.unwrap_or(tuning.bypass);
        Ok(tuning)
    })?;
    if let Some(is_on) = change.recording {
        stream.set_recording(is_on);
        info!("{name}: recording is {}", if is_on { "on" } else { "off" });
    }
    Ok(json(&stream.status()))
}

pub(super) async fn revert(State(daemon): Shared, Path(name): Path<String>) -> Result<Response, HttpError> {
    let stream = daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?;
    update(&stream, |controls| Ok(Tuning::clone(&controls.saved)))?;
    Ok(json(&stream.status()))
}

fn update(
    stream: &Stream,
    changed: impl FnOnce(&Controls) -> Result<Tuning, HttpError>,
) -> Result<(), HttpError> {
    let mut controls = stream.controls.lock();
    let tuning = Arc::new(changed(&controls)?);
    let before = std::mem::replace(&mut controls.live, tuning.clone());
    drop(controls);
    if before != tuning {
        info!("{}: set to {}", stream.config.name, tuning.describe());
    }
    Ok(())
}

/// What the stream was configured with can always be set again.
fn cost_limit(most: u32, saved: &Tuning) -> u32 {
    most.max(saved.settings.chain.cost())
}

fn parse_chain(change: &Change, limit: u32) -> Result<Option<Chain>, HttpError> {
    let chain = match (&change.chain, &change.preset) {
        (Some(_), Some(_)) => return Err(bad("give a chain or a preset, not both")),
        (Some(chain), None) => chain.parse::<Chain>().map_err(bad)?,
        (None, Some(preset)) => Chain::preset(preset).map_err(bad)?,
        (None, None) => return Ok(None),
    };
    match chain.cost() {
        cost if cost > limit => {
            Err(bad(format_args!("the chain costs {cost} passes, and max_chain_cost is {limit}")))
        }
        _ => Ok(Some(chain)),
    }
}

fn parse_region(value: &Value, stream: &Stream) -> Result<Region, HttpError> {
    let corners = || {
        let corners: Vec<[f64; 2]> = serde_json::from_value(value.clone()).ok()?;
        let whole = corners.iter().map(|corner| corner.map(|place| place.round() as usize));
        corners
            .iter()
            .flatten()
            .all(|&place| place >= 0.0)
            .then(|| Region::from_corners(Vec::from_iter(whole)))
    };
    let region = value
        .as_str()
        .map_or_else(corners, Region::parse_shape)
        .ok_or_else(|| bad(REGION_FORMS))?
        .map_err(bad)?;
    let shown = stream.latest().filter(|latest| !matches!(latest.content, Content::NoSignal));
    let format = shown.and_then(|latest| Format::try_from(&*latest.pair.unfiltered.info).ok());
    format.map_or(Ok(()), |format| region.check_fits(format)).map_err(bad)?;
    Ok(region)
}

/// For each step of the chain, the highest value of each parameter that `max_chain_cost` holds back.
pub(super) async fn limits(State(daemon): Shared, Path(name): Path<String>) -> Result<Response, HttpError> {
    let Controls { live, saved, .. } =
        daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?.controls.lock().clone();
    let limit = cost_limit(daemon.config.read().max_chain_cost, &saved);
    let steps = catalogue::affordable(&live.settings.chain, limit).into_iter().map(|limits| {
        Map::from_iter(limits.into_iter().map(|(name, highest)| (name.to_owned(), highest.into())))
    });
    Ok(json(&serde_json::json!({ "version": 1, "steps": Vec::from_iter(steps) })))
}

pub(super) async fn save(State(daemon): Shared, Path(name): Path<String>) -> Result<Response, HttpError> {
    let write = move || {
        let _file = daemon.file.lock();
        let stream = daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?;
        let refusal = |why: String| HttpError(StatusCode::CONFLICT, why);
        let Origin::File(path) = daemon.config.read().origin.clone() else {
            return Err(refusal("the daemon has no configuration file; /api/config.toml gives one".into()));
        };
        let Controls { live, saved, .. } = stream.controls.lock().clone();
        if !live.differences(&saved).is_empty() {
            config::save(&path, &name, &saved, &live)
                .map_err(|error| refusal(format!("cannot save to {}: {error:#}", path.display())))?;
            stream.controls.lock().saved = live;
            info!("{name}: its settings are saved in {}", path.display());
        }
        Ok(json(&stream.status()))
    };
    let failed = |_| Err(HttpError(StatusCode::INTERNAL_SERVER_ERROR, "an internal error".into()));
    tokio::task::spawn_blocking(write).await.unwrap_or_else(failed)
}

/// A file that is there is not served, since it may hold secrets.
pub(super) async fn new_file(State(daemon): Shared) -> Result<Response, HttpError> {
    let live = daemon.streams.read().first().map(|stream| stream.controls.lock().live.clone());
    let text = live.and_then(|live| daemon.config.read().as_new_file(&live));
    let text = text.ok_or_else(|| {
        HttpError(StatusCode::NOT_FOUND, "the daemon has a configuration file already".into())
    })?;
    let text = text.map_err(|error| HttpError(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(named(with_content_type("application/toml", text), "attachment", "despeckle.toml"))
}
