//! Sources. Each runs until it fails, and is then opened again.

mod decoder;
mod grabber;
mod igtl;
mod mailbox;
mod pinning;
mod pipeline;
mod replay;
mod v4l2;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use decoder::{LOG_VARIABLE, decode_for_parent};
use despeckle_engine::Lanes;
use despeckle_media::igtl::wire_name;
pub use grabber::{Grabber, grabbers};
pub(super) use mailbox::{Arrival, BURST, MESSAGE_LIMITS, Mailbox, NO_FRAMES, Signal, SourceRate};

use self::decoder::{Decoder, Event, Job};
use crate::config::{SourceKind, Wiring};
use crate::devices::Devices;
use crate::frame::LiveFrame;
use crate::threads::StopToken;
use crate::uplink::Uplink;
use crate::user_pipeline;

const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub(super) fn run(
    config: &Wiring,
    mailbox: &Arc<Mailbox>,
    uplink: &Uplink,
    devices: &Devices,
    stop: &StopToken,
) {
    let mut imager = None;
    let attempt = || match &config.source {
        SourceKind::Grabber { device, size } => {
            let (source, mut signal) = grabber::open(device, config.fps, *size)?;
            from_pipeline(&source, mailbox, devices.lanes()?, stop, || signal.check())
        }
        SourceKind::Network(uri) => from_network(uri, mailbox, devices.lanes()?, stop),
        SourceKind::Pipeline(description) => from_pipeline(
            &user_pipeline::parse(description, gst::PadDirection::Src)?,
            mailbox,
            devices.lanes()?,
            stop,
            || Ok(()),
        ),
        SourceKind::Igtl { host, port, device, version } => {
            imager = imager.take().or_else(|| Some(wire_name(device.as_deref()?).to_vec()));
            igtl::run(
                &igtl::Server { address: (host, *port), version: *version },
                &mut imager,
                mailbox,
                uplink,
                stop,
            )
        }
        SourceKind::File(path) => replay::file(path, mailbox, devices.lanes()?, stop),
        SourceKind::Sim { size, fps, seed } => {
            replay::simulation(*size, *fps, *seed, &devices.lanes()?, mailbox, stop)
        }
    };
    stop.retry(MAX_BACKOFF, attempt, |error| mailbox.fail(&error));
}

/// Runs until `source` or `check` fails.
fn from_pipeline(
    source: &gst::Element,
    mailbox: &Arc<Mailbox>,
    lanes: Lanes,
    stop: &StopToken,
    mut check: impl FnMut() -> Result<()>,
) -> Result<()> {
    let (opened, target) = (Instant::now(), mailbox.clone());
    let keep_running = || check().and(mailbox.check_silence(opened)).map(|()| !stop.requested());
    let deliver = move |frame: LiveFrame| {
        if lanes.has_gpu() {
            pinning::pin_if_reused(&frame.buffer, &lanes);
        }
        target.put(frame)
    };
    pipeline::run(source, deliver, keep_running)
}

fn from_network(uri: &str, mailbox: &Mailbox, lanes: Lanes, stop: &StopToken) -> Result<()> {
    let (opened, mut decoder) = (Instant::now(), Decoder::start(&Job::Network(uri.to_owned()), lanes)?);
    while let Some(Event::Frame(frame, _)) = decoder.next(stop, || mailbox.check_silence(opened))? {
        mailbox.put(frame)?;
    }
    Ok(())
}
