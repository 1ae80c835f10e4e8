//! Cuts decoded audio to a span of time, to the sample.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use gst::ClockTime;
use gst::prelude::*;

use super::pipeline::element;
use crate::source::Span;

/// Longer than the gaps that `audiorate` leaves open.
const SHORTEST_SILENCE: ClockTime = ClockTime::from_mseconds(50);

/// A row of elements that passes on the interleaved samples of `span`, timed from 0, and then ends.
pub(super) fn elements(span: Span) -> Result<Vec<gst::Element>> {
    // These two number the samples from the start of the clip, with silence in any gap.
    let row = vec![element("identity", &[("single-segment", "true")])?, element("audiorate", &[])?];
    let [timed, numbered] = [0, 1].map(|at| row[at].static_pad("src").context("a pad is missing"));
    let is_empty = Arc::new(AtomicBool::new(true));
    timed?.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, {
        let is_empty = is_empty.clone();
        move |pad, probe| {
            // A track with no samples would make an MP4 unreadable, so sound that has ended goes on as silence.
            let has_ended = probe.event().is_some_and(|event| event.type_() == gst::EventType::Eos);
            if let Some(next) = pad.peer().filter(|_| has_ended && is_empty.load(Ordering::Relaxed)) {
                next.send_event(gst::event::Gap::new(span.start, SHORTEST_SILENCE));
            }
            gst::PadProbeReturn::Ok
        }
    });
    numbered?.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
        let Some(part) = probe.buffer().and_then(|samples| cut(pad, samples, span)) else {
            return gst::PadProbeReturn::Drop;
        };
        is_empty.store(false, Ordering::Relaxed);
        probe.data = Some(gst::PadProbeData::Buffer(part));
        gst::PadProbeReturn::Ok
    });
    Ok(row)
}

/// `None` if none of the samples are in the span. If they are past it, what follows `pad` is told so.
fn cut(pad: &gst::Pad, samples: &gst::Buffer, span: Span) -> Option<gst::Buffer> {
    let rate = u64::try_from(pad.current_caps()?.structure(0)?.get::<i32>("rate").ok()?).ok()?;
    let count = |time: ClockTime| time.nseconds().mul_div_round(rate, ClockTime::SECOND.nseconds());
    let start = count(span.start)?;
    let end = span.end().and_then(count).map_or(u64::MAX, |end| end.max(start + 1));
    let (first, last) = (samples.offset(), samples.offset_end());
    if first >= end {
        pad.peer()?.send_event(gst::event::Eos::new());
    }
    let kept = Some(first.max(start)..last.min(end)).filter(|kept| !kept.is_empty())?;
    let byte = |sample: u64| (sample - first) as usize * (samples.size() / (last - first) as usize);
    let time = |sample: u64| ClockTime::SECOND.mul_div_round(sample - start, rate);
    let mut part =
        samples.copy_region(gst::BufferCopyFlags::MEMORY, byte(kept.start)..byte(kept.end)).ok()?;
    let header = part.make_mut();
    header.set_pts(time(kept.start));
    header.set_duration(time(kept.end)? - time(kept.start)?);
    Some(part)
}
