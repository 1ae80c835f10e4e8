//! Sources. Each runs until it fails, and is then opened again.

mod grabber;
mod igtl;
mod pipeline;
mod replay;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use grabber::grabbers;

use super::config::{SourceKind, StreamConfig};
use super::crew::Stop;
use super::stream::Feed;
use super::{Daemon, gst_bin};

const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn run(config: &StreamConfig, feed: &Arc<Feed>, daemon: &Daemon, stop: &Stop) {
    let attempt = || match &config.source {
        SourceKind::Grabber { device, size } => {
            pipeline::run(&grabber::open(device, config.fps, *size)?, feed, stop)
        }
        SourceKind::Network(uri) => pipeline::run(&pipeline::network(uri)?, feed, stop),
        SourceKind::Pipeline(description) => {
            pipeline::run(&gst_bin::parse(description, gst::PadDirection::Src)?, feed, stop)
        }
        SourceKind::Igtl { host, port, device } => igtl::run((host, *port), device.as_deref(), feed, stop),
        SourceKind::File(path) => replay::file(path, feed, stop),
        SourceKind::Sim { size, fps, seed } => {
            replay::simulation(*size, *fps, *seed, &daemon.lanes()?, feed, stop)
        }
    };
    stop.retry(LONGEST_PAUSE, attempt, |error| feed.fail(&error));
}
