//! Reads only a span of a clip.

use anyhow::{Result, bail, ensure};
use gst::ClockTime;

use super::open::FormatReader;
use crate::error::Damaged;
use crate::formats::origin::Origin;
use crate::frame::ClipFrame;
use crate::source::{ClipMetadata, Part, Source, Span};

/// Containers round their times to the millisecond, so a frame may seem this much early.
const ROUNDING: ClockTime = ClockTime::from_useconds(500);

/// Gives the frames that begin within a span, timed from the first of them.
pub(super) struct Trimmed {
    source: Box<dyn FormatReader>,
    first: Option<ClipFrame>,
    part: Part,
    /// When the span ends, and when the last frame did, on the source's clock.
    end: Option<ClockTime>,
    reached: ClockTime,
}

impl Trimmed {
    /// Reads up to the start of `span`, which counts from the clip's first frame.
    pub fn new(mut source: Box<dyn FormatReader>, span: Span) -> Result<Self> {
        let Some(mut frame) = source.next()? else { bail!("it holds no frame that can be decoded") };
        ensure!(
            source.metadata().volume_slices.is_none(),
            "it is a volume, whose slices have no times for --start and --duration"
        );
        let (zero, mut skipped) = (frame.time, 0);
        let on_clock = Span { start: zero.saturating_add(span.start), ..span };
        while !is_from(&frame, on_clock.start) {
            let last = frame.time.saturating_sub(zero).seconds_f64();
            let Some(next) = source.next()? else {
                bail!("--start is past its last frame, which is at {last:.3} s");
            };
            (frame, skipped) = (next, skipped + 1);
        }
        ensure!(
            !on_clock.end().is_some_and(|end| is_from(&frame, end)) || span.start.is_zero(),
            "no frame begins within --duration of --start; the next is at {:.3} s",
            frame.time.saturating_sub(zero).seconds_f64()
        );
        let part = Part { skipped, span: Span { start: frame.time, ..span } };
        Ok(Self { source, reached: frame.time, first: Some(frame), part, end: on_clock.end() })
    }

    fn next_within(&mut self) -> Result<Option<ClipFrame>> {
        let Some(end) = self.end else { return self.source.next() };
        match self.source.next() {
            Ok(Some(frame)) if is_from(&frame, end) => {}
            // What cannot be read comes after the span.
            Err(error) if error.is::<Damaged>() && self.reached + ROUNDING >= end => {}
            frame => return frame,
        }
        self.source.stop(end.saturating_sub(ROUNDING)).map(|()| None)
    }
}

/// Whether `frame` begins at `time` or later.
fn is_from(frame: &ClipFrame, time: ClockTime) -> bool {
    frame.time + frame.duration.map_or(ROUNDING, |duration| ROUNDING.min(duration / 4)) >= time
}

impl Source for Trimmed {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let Some(frame) = self.first.take().map_or_else(|| self.next_within(), |first| Ok(Some(first)))?
        else {
            return Ok(None);
        };
        self.reached = frame.time + frame.duration.unwrap_or_default();
        Ok(Some(ClipFrame { time: frame.time.saturating_sub(self.part.span.start), ..frame }))
    }

    fn metadata(&self) -> ClipMetadata {
        let whole = self.source.metadata();
        let end = whole.duration.into_iter().chain(self.end).min();
        let duration = whole.duration.and(end).map(|end| end.saturating_sub(self.part.span.start));
        ClipMetadata { duration, part: Some(self.part), ..whole }
    }

    fn is_paused(&self) -> bool {
        self.source.is_paused()
    }

    fn warnings(&mut self) -> Vec<String> {
        self.source.warnings()
    }

    fn damage(&mut self) -> Vec<String> {
        self.source.damage()
    }
}

impl FormatReader for Trimmed {
    fn origin(&self) -> Origin {
        self.source.origin()
    }
}
