//! Pictures for the console. They are encoded on request, so they cost nothing while nobody asks.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::Response;
use despeckle_media::{ClipFrame, convert, side_by_side, still};
use tokio::sync::Semaphore;

use super::response::{HttpError, with_content_type};
use crate::daemon::Daemon;
use crate::frame::{FramePair, LiveFrame};

const QUALITY: u8 = 88;
/// After each picture the encoder idles this many times as long as it worked, so that viewers
/// together take a bounded share of one core from the streams.
const IDLE_FACTOR: u32 = 2;

static ENCODER: Semaphore = Semaphore::const_new(1);

/// Encodes the stream's latest frame when the encoder is free.
async fn encode(
    daemon: &Daemon,
    name: &str,
    work: impl FnOnce(&FramePair) -> Result<Vec<u8>> + Send + 'static,
) -> Result<Vec<u8>, HttpError> {
    let failed = |why: &dyn std::fmt::Display| HttpError(StatusCode::INTERNAL_SERVER_ERROR, why.to_string());
    let stream = daemon.stream(name).ok_or_else(HttpError::no_such_stream)?;
    let permit = ENCODER.acquire().await.map_err(|error| failed(&error))?;
    let output = stream
        .latest()
        .ok_or_else(|| HttpError(StatusCode::SERVICE_UNAVAILABLE, "there is no picture yet".into()))?;
    // The permit stays with the task, even if the client hangs up.
    let task = tokio::task::spawn_blocking(move || {
        let (start, encoded) = (Instant::now(), work(&output.pair));
        tokio::spawn(async move {
            tokio::time::sleep(IDLE_FACTOR * start.elapsed()).await;
            drop(permit);
        });
        encoded
    });
    task.await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
}

/// The unfiltered picture and the filtered one side by side, so that they are always in step.
pub(super) async fn preview(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
) -> Result<Response, HttpError> {
    let jpeg = encode(&daemon, &name, |pair| {
        let shallow =
            |frame: &LiveFrame| convert::at_most_8_bit_grey(ClipFrame::regular(frame.stretched()?, 0));
        let both = side_by_side(shallow(&pair.before()?)?, shallow(&pair.filtered)?)?;
        let mut jpeg = Vec::new();
        still::write_jpeg(both, QUALITY, &mut jpeg)?;
        Ok(jpeg)
    });
    Ok(with_content_type("image/jpeg", jpeg.await?))
}

pub(super) async fn snapshot(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, HttpError> {
    let png = encode(&daemon, &name, move |pair| {
        let mut png = Cursor::new(Vec::new());
        let frame = if query.as_deref() == Some("unfiltered") { &pair.before()? } else { &pair.filtered };
        still::to_image(frame.to_clip_frame()?.pixels)?.write_to(&mut png, image::ImageFormat::Png)?;
        Ok(png.into_inner())
    });
    Ok(with_content_type("image/png", png.await?))
}
