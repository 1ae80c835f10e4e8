//! Cuts decoded audio to a span of time, to the sample.

use anyhow::{Context, Result};
use gst::ClockTime;
use gst::prelude::*;

use super::pipeline::element;
use crate::source::Span;

/// A row of elements that passes on the interleaved samples of `span`, timed from 0, and then ends.
pub(super) fn elements(span: Span) -> Result<Vec<gst::Element>> {
    // These two number the samples from the start of the clip, with silence in any gap.
    let row = vec![element("identity", &[("single-segment", "true")])?, element("audiorate", &[])?];
    let output = row[1].static_pad("src").context("audiorate has no output")?;
    output.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
        match probe.buffer().and_then(|samples| cut(pad, samples, span)) {
            Some(part) => {
                probe.data = Some(gst::PadProbeData::Buffer(part));
                gst::PadProbeReturn::Ok
            }
            None => gst::PadProbeReturn::Drop,
        }
    });
    Ok(row)
}

/// `None` if none of the samples are in the span. If they are past it, what follows `pad` is told so.
fn cut(pad: &gst::Pad, samples: &gst::Buffer, span: Span) -> Option<gst::Buffer> {
    let rate = u64::try_from(pad.current_caps()?.structure(0)?.get::<i32>("rate").ok()?).ok()?;
    let count = |time: ClockTime| time.nseconds().mul_div_round(rate, ClockTime::SECOND.nseconds());
    let (start, end) = (count(span.start)?, span.end().and_then(count).unwrap_or(u64::MAX));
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
