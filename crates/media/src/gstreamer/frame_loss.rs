//! Notices frames that a demuxer gave and no decoder returned. Parsers and decoders pass over what
//! they cannot read, and say nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gst::ClockTime;
use gst::prelude::*;
use parking_lot::Mutex;

use super::pipeline::media_type;

/// Times that differ by less are the same.
const TOLERANCE: ClockTime = ClockTime::MSECOND;
/// An interlaced frame's second field may have a packet of its own, at most this much later.
const FIELD: ClockTime = ClockTime::from_mseconds(21);
/// A packet this short may hold no picture: the end of a sequence, or MPEG-4's frame that is not coded.
const SHORTEST_FRAME: usize = 24;
/// Fewer zeros may be a codec's way to say that nothing has changed.
const SHORTEST_BLANK: usize = 8;
/// The kinds of stream in which zeros are a picture.
const UNCOMPRESSED: [&str; 2] = ["video/x-raw", "video/x-bayer"];
#[derive(Default)]
struct Stream {
    /// What comes before this time needs frames that a cut has left behind. It is that of the first key
    /// frame or, where the container marks none, of the first frame that is decoded.
    start: Option<ClockTime>,
    /// When the reading stopped, if it did early.
    end: Option<ClockTime>,
    /// The times of the packets whose frames have not come, and whether they must.
    waiting: BTreeMap<ClockTime, bool>,
    /// Frames that came at no packet's time.
    unmatched: usize,
    /// Packets that the demuxer left out of its segment, though the container has no way to ask for that.
    clipped: usize,
}

/// The packets of each video stream, by the stream's id.
#[derive(Clone, Default)]
pub(crate) struct FrameLossDetector(Arc<Mutex<HashMap<String, Stream>>>);

impl FrameLossDetector {
    /// Counts the packets of `element`, if it is a demuxer. Those that are all zeros go no further, but
    /// for uncompressed video, which may well be black unless the file `is_corrupt`.
    pub fn watch(&self, element: &gst::Element, is_corrupt: bool) {
        let Some(demuxer) = element.factory().filter(|factory| factory.klass().contains("Demux")) else {
            return;
        };
        let (frame_loss, marks_keys) =
            (self.clone(), !["tsdemux", "mpegpsdemux"].contains(&demuxer.name().as_str()));
        element.connect_pad_added(move |_, pad| {
            let frame_loss = frame_loss.clone();
            pad.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
                let is_blank =
                    probe.buffer().and_then(|packet| frame_loss.inspect(pad, packet, is_corrupt, marks_keys));
                if is_blank == Some(true) { gst::PadProbeReturn::Drop } else { gst::PadProbeReturn::Ok }
            });
        });
    }

    /// Notes a packet of video, and says whether it has been blanked.
    fn inspect(
        &self,
        pad: &gst::Pad,
        packet: &gst::Buffer,
        is_corrupt: bool,
        marks_keys: bool,
    ) -> Option<bool> {
        let (caps, bytes) = (pad.current_caps()?, packet.map_readable().ok()?);
        let kind = Some(media_type(&caps))
            .filter(|kind| kind.starts_with("video/") || kind.starts_with("image/"))?;
        let is_blank = (is_corrupt || !UNCOMPRESSED.contains(&kind))
            && bytes.len() >= SHORTEST_BLANK
            && bytes.iter().all(|&byte| byte == 0);
        let is_shown = match kind {
            "video/x-vp8" => bytes.first()? & 0x10 != 0,
            "video/x-h264" | "video/x-h265" => bytes.len() >= SHORTEST_BLANK,
            _ => bytes.len() >= SHORTEST_FRAME && !packet.flags().contains(gst::BufferFlags::DECODE_ONLY),
        };
        self.expect(pad, packet, is_shown || is_blank, marks_keys);
        Some(is_blank)
    }

    fn expect(&self, pad: &gst::Pad, packet: &gst::Buffer, must_come: bool, marks_keys: bool) -> Option<()> {
        let event = pad.sticky_event::<gst::event::Segment>(0)?;
        let (segment, pts) = (event.segment().downcast_ref::<ClockTime>()?, packet.pts()?);
        let mut streams = self.0.lock();
        let stream = streams.entry(pad.stream_id()?.into()).or_default();
        let time = segment.to_running_time(pts);
        let is_key = marks_keys && !packet.flags().contains(gst::BufferFlags::DELTA_UNIT);
        stream.clipped += usize::from(time.is_none() && !marks_keys);
        stream.start = stream.start.or(is_key.then(|| time.unwrap_or_default()));
        stream.waiting.insert(time?, must_come && segment.stop().is_none_or(|stop| pts + TOLERANCE < stop));
        Some(())
    }

    /// Notes a frame of the stream `id`.
    pub fn arrive(&self, id: &str, time: Option<ClockTime>, is_interlaced: bool) {
        let mut streams = self.0.lock();
        let Some(stream) = streams.get_mut(id) else { return };
        stream.start = stream.start.or(time);
        let span = time
            .map(|time| time.saturating_sub(TOLERANCE)..time + if is_interlaced { FIELD } else { TOLERANCE });
        let packets = span.map(|span| stream.waiting.extract_if(span, |_, _| true));
        let matched = packets.map_or(0, |packets| packets.take(1 + usize::from(is_interlaced)).count());
        stream.unmatched += usize::from(matched == 0);
    }

    /// Expects no frame of the stream `id` from `end` on.
    pub fn stop(&self, id: &str, end: ClockTime) {
        if let Some(stream) = self.0.lock().get_mut(id) {
            stream.end = Some(end);
        }
    }

    /// At the end of the stream `id`, the frames that never came: how many before its start, and the times
    /// of the others. Where the container's times are not the frames', there are none unless the count
    /// falls short.
    pub fn lost(&self, id: &str) -> (usize, Vec<ClockTime>) {
        let streams = self.0.lock();
        let Some(stream) = streams.get(id) else { return Default::default() };
        let lost = stream.waiting.iter().filter(|packet| *packet.1).map(|packet| *packet.0);
        let lost = lost.filter(|&time| stream.end.is_none_or(|end| time < end));
        let (early, later): (Vec<_>, Vec<_>) = lost.partition(|&time| Some(time) < stream.start);
        let early = (early.len() + stream.clipped).saturating_sub(stream.unmatched);
        (early, if later.len() > stream.unmatched { later } else { Vec::new() })
    }
}
