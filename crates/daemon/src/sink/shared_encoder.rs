//! One H.264 encoder for any number of clients. It runs only while there are any.

use std::sync::Arc;

use anyhow::Result;
use despeckle_media::pipeline::element;
use gst::prelude::*;
use gst_app::{AppSink, AppSinkCallbacks, AppSrc};
use parking_lot::Mutex;

use super::pipeline::{appsrc, h264};

/// Coded frames that may wait for one client. Losing one spoils that client's picture until the
/// next key frame, so there is more room than for raw frames.
const QUEUED_FRAMES: u64 = 30;

struct Client {
    source: AppSrc,
    /// The stream's time at the zero of this client's clock. Set by its first key frame.
    origin: Option<gst::ClockTime>,
}

pub(super) struct SharedEncoder {
    clients: Mutex<Vec<Client>>,
    /// Before the encoder.
    valve: gst::Element,
    /// After it.
    sink: AppSink,
}

impl SharedEncoder {
    /// Also returns the encoder's elements, to be fed raw frames.
    pub fn new() -> Result<(Arc<Self>, Vec<gst::Element>)> {
        let caps = gst::Caps::builder("video/x-h264")
            .field("stream-format", "byte-stream")
            .field("alignment", "au")
            .build();
        let sink = AppSink::builder().caps(&caps).sync(false).async_(false).enable_last_sample(false).build();
        let valve = element("valve", &[("drop", "true"), ("drop-mode", "forward-sticky-events")])?;
        let elements = [vec![valve.clone()], h264()?, vec![sink.clone().upcast()]].concat();
        let encoder = Arc::new(Self { clients: Mutex::default(), valve, sink });
        let weak = Arc::downgrade(&encoder);
        let on_sample = move |sink: &AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
            weak.upgrade().inspect(|encoder| encoder.distribute(&sample));
            Ok(gst::FlowSuccess::Ok)
        };
        encoder.sink.set_callbacks(AppSinkCallbacks::builder().new_sample(on_sample).build());
        Ok((encoder, elements))
    }

    /// A source of coded frames, which starts with a key frame.
    pub fn join(&self) -> AppSrc {
        let source = appsrc();
        source.set_max_buffers(QUEUED_FRAMES);
        let mut clients = self.clients.lock();
        clients.push(Client { source: source.clone(), origin: None });
        self.valve.set_property("drop", false);
        drop(clients);
        self.sink.send_event(gst_video::UpstreamForceKeyUnitEvent::builder().all_headers(true).build());
        source
    }

    pub fn leave(&self, source: &AppSrc) {
        let mut clients = self.clients.lock();
        clients.retain(|client| client.source != *source);
        self.valve.set_property("drop", clients.is_empty());
    }

    /// Ends every client's stream.
    pub fn end_streams(&self) {
        for client in std::mem::take(&mut *self.clients.lock()) {
            // A client that refuses it is leaving already.
            let _ = client.source.end_of_stream();
        }
    }

    fn distribute(&self, sample: &gst::Sample) {
        let Some((buffer, time)) = sample.buffer().and_then(|buffer| Some((buffer, buffer.pts()?))) else {
            return;
        };
        let is_key = !buffer.flags().contains(gst::BufferFlags::DELTA_UNIT);
        for Client { source, origin } in self.clients.lock().iter_mut() {
            if origin.is_none() && is_key {
                *origin = Some(time.saturating_sub(source.current_running_time().unwrap_or_default()));
            }
            let Some(time) = origin.map(|origin| time.saturating_sub(origin)) else { continue };
            let mut own = buffer.copy();
            own.make_mut().set_pts(time);
            own.make_mut().set_dts(time);
            source.set_caps(sample.caps_owned().as_ref());
            // A client that refuses it is leaving.
            let _ = source.push_buffer(own);
        }
    }
}
