//! Frame rates.

use gst::ClockTime;
use gst::prelude::*;

use super::clip_frame::ClipFrame;

/// For stills, and for clips that state no rate.
pub(crate) const DEFAULT_FPS: (i32, i32) = (25, 1);

/// When frame `index` is shown, at a constant rate.
pub(crate) fn time_of(index: u64, fps: gst::Fraction) -> ClockTime {
    ClockTime::SECOND.mul_div_round(index * fps.denom() as u64, fps.numer().max(1) as u64).unwrap_or_default()
}

pub fn as_f64(fraction: gst::Fraction) -> f64 {
    f64::from(fraction.numer()) / f64::from(fraction.denom())
}

/// Follows frames' times, for a format that has only a rate.
#[derive(Default)]
pub(crate) struct Pace {
    pub frames: u64,
    /// Whether any frame has not been where its rate puts it.
    pub is_uneven: bool,
    /// When the first frame starts, and the last ends.
    start: ClockTime,
    end: ClockTime,
}

impl Pace {
    pub fn add(&mut self, frame: &ClipFrame) {
        if self.frames == 0 {
            self.start = frame.time;
        }
        let periods = frame.time.saturating_sub(self.start).seconds_f64() * as_f64(frame.info().fps());
        self.is_uneven |= (periods - self.frames as f64).abs() > 0.25;
        (self.frames, self.end) = (self.frames + 1, frame.time + frame.duration.unwrap_or_default());
    }

    pub fn mean_rate(&self) -> gst::Fraction {
        let fps = self.frames as f64 / self.end.saturating_sub(self.start).seconds_f64();
        gst::Fraction::new(((1000.0 * fps).round() as i32).max(1), 1000)
    }
}

/// Of frames that last `seconds`, if that is believable.
pub(crate) fn mean_rate(seconds: f64) -> Option<gst::Fraction> {
    let microseconds = Some((seconds * 1e6).round()).filter(|step| (100.0..=1e9).contains(step))?;
    Some(gst::Fraction::new(1_000_000, microseconds as i32))
}

/// A frame rate, as in `25`, `29.97` or `30000/1001`.
pub fn parse_fps(text: &str) -> Result<gst::Fraction, String> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    let rate = top.parse::<f64>().ok().zip(bottom.parse::<f64>().ok()).map(|(top, bottom)| top / bottom);
    let rate = rate.filter(|rate| (0.01..=1000.0).contains(rate)).and_then(gst::Fraction::approximate_f64);
    rate.ok_or_else(|| "expected a rate from 0.01 to 1000, as in 25 or 30000/1001".to_owned())
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;

    #[test]
    fn whatever_parses_is_within_the_limits() {
        let rates: Vec<_> = mutants::of_text("30000/1001").filter_map(|text| parse_fps(&text).ok()).collect();
        assert!(rates.len() > 50 && rates.iter().all(|&fps| (0.009..1001.0).contains(&as_f64(fps))));
    }
}
