//! Pictures for the console. They are encoded on request, so they cost nothing while nobody asks.

use std::io::Cursor;
use std::sync::Arc;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::Result;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::Response;
use despeckle_engine::scene::Area;
use despeckle_media::{ClipFrame, MappedFrame, convert, side_by_side, still};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GrayImage};
use tokio::sync::Semaphore;

use super::response::{HttpError, named, with_content_type};
use crate::daemon::Daemon;
use crate::frame::{Content, LiveFrame, OutputFrame};

const QUALITY: u8 = 88;
/// A thumbnail fits in a square of this side.
const THUMBNAIL_SIDE: f64 = 320.0;
/// After each picture the encoder idles this many times as long as it worked, so that viewers
/// together take a bounded share of one core from the streams.
const IDLE_FACTOR: u32 = 2;

static ENCODER: Semaphore = Semaphore::const_new(1);

/// Encodes the stream's latest frame when the encoder is free.
async fn encode<T: Send + 'static>(
    daemon: &Daemon,
    name: &str,
    work: impl FnOnce(&OutputFrame) -> Result<T> + Send + 'static,
) -> Result<T, HttpError> {
    let failed = |why: &dyn std::fmt::Display| HttpError(StatusCode::INTERNAL_SERVER_ERROR, why.to_string());
    let stream = daemon.stream(name).ok_or_else(HttpError::no_such_stream)?;
    let permit = ENCODER.acquire().await.map_err(|error| failed(&error))?;
    let output = stream
        .latest()
        .ok_or_else(|| HttpError(StatusCode::SERVICE_UNAVAILABLE, "there is no picture yet".into()))?;
    // The permit stays with the task, even if the client hangs up.
    let task = tokio::task::spawn_blocking(move || {
        let (start, encoded) = (Instant::now(), work(&output));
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
    let jpeg = encode(&daemon, &name, |OutputFrame { pair, .. }| {
        let both = side_by_side(shallow(&pair.before()?)?, shallow(&pair.filtered)?)?;
        let mut jpeg = Vec::new();
        still::write_jpeg(both, QUALITY, &mut jpeg)?;
        Ok(jpeg)
    });
    Ok(with_content_type("image/jpeg", jpeg.await?))
}

fn shallow(frame: &LiveFrame) -> Result<MappedFrame> {
    convert::at_most_8_bit_grey(ClipFrame::regular(frame.stretched()?, 0))
}

/// The filtered picture, small and with square pixels.
pub(super) async fn thumbnail(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
) -> Result<Response, HttpError> {
    let jpeg = encode(&daemon, &name, |OutputFrame { pair, .. }| {
        let picture = still::to_image(shallow(&pair.filtered)?)?;
        let sides = [f64::from(picture.width()) * pair.filtered.pixel_aspect(), picture.height().into()];
        let [width, height] =
            sides.map(|side| ((side * THUMBNAIL_SIDE / sides[0].max(sides[1])).round() as u32).max(1));
        let (small, mut jpeg) = (picture.thumbnail_exact(width, height).into_rgb8(), Vec::new());
        small.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, QUALITY))?;
        Ok(jpeg)
    });
    Ok(with_content_type("image/jpeg", jpeg.await?))
}

/// White where the stream filters now, marks included.
pub(super) async fn region(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
) -> Result<Response, HttpError> {
    let areas = daemon.stream(&name).ok_or_else(HttpError::no_such_stream)?.areas();
    let mask = encode(&daemon, &name, move |OutputFrame { pair, .. }| {
        let (width, height) = (pair.filtered.info.width(), pair.filtered.info.height());
        // The frames may have just changed their size.
        let mut flags = vec![0; areas.iter().map(|area| area.rect.right()).fold(width as usize, usize::max)];
        let mut mask = GrayImage::new(width, height);
        for (y, row) in mask.chunks_mut(width as usize).enumerate() {
            Area::flag_row(&areas, y, &mut flags);
            row.iter_mut().zip(&flags).for_each(|(level, flag)| *level = flag * u8::MAX);
        }
        let mut png = Cursor::new(Vec::new());
        DynamicImage::from(mask).write_to(&mut png, image::ImageFormat::Png)?;
        Ok(png.into_inner())
    });
    Ok(with_content_type("image/png", mask.await?))
}

/// Its name says what it holds, and when that was sent.
pub(super) async fn snapshot(
    State(daemon): State<Arc<Daemon>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, HttpError> {
    let query = query.unwrap_or_default();
    let value = url::form_urlencoded::parse(query.as_bytes()).find(|pair| pair.0 == "unfiltered");
    let unfiltered = match value.map(|pair| pair.1.to_lowercase()).as_deref() {
        Some("" | "1" | "true" | "yes" | "on") => true,
        None | Some("0" | "false" | "no" | "off") => false,
        Some(_) => return Err(HttpError(StatusCode::BAD_REQUEST, "unfiltered is 1 or 0".into())),
    };
    let made = encode(&daemon, &name, move |OutputFrame { pair, content, wall_time, .. }| {
        let frame = if unfiltered { &pair.before()? } else { &pair.filtered };
        let mut png = Vec::new();
        still::write_png(frame.to_clip_frame()?.pixels, frame.pixel_aspect(), &mut png)?;
        let holds = match content {
            Content::NoSignal => "no-signal".to_owned(),
            Content::New(tuning) | Content::Repeat(tuning) if !unfiltered && !tuning.bypass => {
                format!("filtered-{}", tuning.preset.as_deref().unwrap_or("custom"))
            }
            _ => "unfiltered".to_owned(),
        };
        let time =
            gst::glib::DateTime::from_unix_utc(wall_time.duration_since(UNIX_EPOCH)?.as_secs() as i64)?;
        Ok((png, format!("{holds}-{}", time.format("%Y%m%d%H%M%S")?)))
    });
    let (png, about) = made.await?;
    Ok(named(with_content_type("image/png", png), "inline", &format!("{name}-{about}.png")))
}
