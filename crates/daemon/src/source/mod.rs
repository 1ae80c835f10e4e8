//! Sources. Each runs until it fails, and is then opened again.

mod decoder;
mod grabber;
mod igtl;
mod mailbox;
mod pipeline;
mod replay;
mod v4l2;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use decoder::{LOG_VARIABLE, decode_for_parent};
pub use grabber::{Grabber, grabbers};
pub(super) use mailbox::{Feed, SILENT, Signal, SourceRate};

use self::decoder::{Decoder, Event, Job};
use crate::config::{SourceKind, StreamConfig};
use crate::crew::Stop;
use crate::devices::Devices;
use crate::gst_bin;

const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn run(config: &StreamConfig, feed: &Arc<Feed>, devices: &Devices, stop: &Stop) {
    let attempt = || match &config.source {
        SourceKind::Grabber { device, size } => {
            let (source, mut signal) = grabber::open(device, config.fps, *size)?;
            from_pipeline(&source, feed, stop, || signal.check())
        }
        SourceKind::Network(uri) => from_network(uri, feed, stop),
        SourceKind::Pipeline(description) => {
            from_pipeline(&gst_bin::parse(description, gst::PadDirection::Src)?, feed, stop, || Ok(()))
        }
        SourceKind::Igtl { host, port, device } => igtl::run((host, *port), device.as_deref(), feed, stop),
        SourceKind::File(path) => replay::file(path, feed, stop),
        SourceKind::Sim { size, fps, seed } => {
            replay::simulation(*size, *fps, *seed, &devices.lanes()?, feed, stop)
        }
    };
    stop.retry(LONGEST_PAUSE, attempt, |error| feed.fail(&error));
}

/// Runs until `source` or `check` fails.
fn from_pipeline(
    source: &gst::Element,
    feed: &Arc<Feed>,
    stop: &Stop,
    mut check: impl FnMut() -> Result<()>,
) -> Result<()> {
    let (opened, target) = (Instant::now(), feed.clone());
    let go_on = || check().and(feed.check_silence(opened)).map(|()| !stop.requested());
    pipeline::run(source, move |frame| target.offer(frame), go_on)
}

fn from_network(uri: &str, feed: &Feed, stop: &Stop) -> Result<()> {
    let (opened, mut decoder) = (Instant::now(), Decoder::start(&Job::Network(uri.to_owned()))?);
    while let Some(Event::Frame(frame, _)) = decoder.next(stop, || feed.check_silence(opened))? {
        feed.offer(frame)?;
    }
    Ok(())
}
