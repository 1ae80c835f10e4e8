//! What the tags say of time, place and kind. Any of them may be missing or absurd, and is then ignored.

use despeckle_engine::frame::Rect;
use dicom_dictionary_std::tags;
use gst::ClockTime;

use super::data_set::{DataSet, Values};
use super::layout::Layout;
use crate::frame::rate::as_f64;

/// Between two frames, in milliseconds.
const BELIEVABLE: std::ops::RangeInclusive<f64> = 0.1..=60_000.0;
/// A screen has room for only so many panes.
const MAX_REGIONS: usize = 64;

/// When the frames of a cine are shown.
pub(super) struct Timing {
    pub fps: gst::Fraction,
    /// When each frame starts, if the file lists that. Later frames follow at `fps`.
    starts: Vec<ClockTime>,
}

impl Timing {
    pub fn regular(fps: gst::Fraction) -> Self {
        Self { fps, starts: Vec::new() }
    }

    pub fn read(data: &DataSet, frames: usize) -> Option<Self> {
        let rates = [tags::CINE_RATE, tags::RECOMMENDED_DISPLAY_FRAME_RATE].map(|tag| data.number(tag));
        let steps = data
            .number(tags::FRAME_TIME)
            .into_iter()
            .chain(rates.into_iter().flatten().map(|rate| 1000.0 / rate));
        let mut steps = steps.filter(|step| BELIEVABLE.contains(step));
        Self::listed(data, frames).or_else(|| Some(Self::regular(rate(steps.next()?))))
    }

    fn listed(data: &DataSet, frames: usize) -> Option<Self> {
        // Each is the time since the frame before, so the first says nothing.
        let steps: Vec<f64> = data.numbers(tags::FRAME_TIME_VECTOR).take(frames).skip(1).collect();
        let total: f64 = steps.iter().sum();
        let mean = total / steps.len() as f64;
        let is_sound = |step| (0.0..=*BELIEVABLE.end()).contains(step);
        if steps.len() + 1 != frames || !BELIEVABLE.contains(&mean) || !steps.iter().all(is_sound) {
            return None;
        }
        // Video formats need each frame to come after the last, and some count in milliseconds.
        let nanoseconds = |step: f64| (1e6 * if step == 0.0 { 1.0 } else { step }).round() as u64;
        let starts = steps.iter().scan(0, |now, &step| {
            *now += nanoseconds(step);
            Some(ClockTime::from_nseconds(*now))
        });
        Some(Self { fps: rate(mean), starts: std::iter::once(ClockTime::ZERO).chain(starts).collect() })
    }

    pub fn start(&self, frame: usize) -> ClockTime {
        let listed = frame.min(self.starts.len().saturating_sub(1));
        let seconds = (frame - listed) as f64 / as_f64(self.fps);
        let since = ClockTime::from_nseconds((seconds * 1e9).round().min(1e18) as u64);
        self.starts.get(listed).copied().unwrap_or_default().saturating_add(since)
    }
}

/// Frame times are rounded, so 33.333 ms means 30 frames a second.
fn rate(milliseconds: f64) -> gst::Fraction {
    fraction(1000.0 / milliseconds)
}

/// The simplest fraction that is within 2 parts in 100,000.
fn fraction(value: f64) -> gst::Fraction {
    let numerator = |denominator: i32| (value * f64::from(denominator)).round();
    let is_near =
        |&denominator: &i32| (numerator(denominator) / f64::from(denominator) / value - 1.0).abs() < 2e-5;
    let denominator = (1..10_000).find(is_near).unwrap_or(10_000);
    gst::Fraction::new(numerator(denominator) as i32, denominator)
}

/// The width of a pixel over its height.
pub(super) fn pixel_aspect(data: &DataSet) -> gst::Fraction {
    let ratio = |tag| {
        let mut sides = data.numbers(tag);
        let (height, width) = (sides.next()?, sides.next()?);
        Some(width / height).filter(|ratio| (1.0 / 16.0..=16.0).contains(ratio))
    };
    let stated = [tags::PIXEL_ASPECT_RATIO, tags::PIXEL_SPACING, tags::IMAGER_PIXEL_SPACING];
    stated.into_iter().find_map(ratio).map_or(1.into(), fraction)
}

/// A capture of a scanner's screen may have any vague modality, so only these count.
pub(super) fn is_no_ultrasound(data: &DataSet) -> bool {
    const OTHERS: [&str; 12] = ["CR", "CT", "DX", "ES", "MG", "MR", "NM", "OP", "OPT", "PT", "RF", "XA"];
    data.text(tags::MODALITY).is_some_and(|modality| OTHERS.contains(&modality))
}

/// The rectangles that show tissue. There are none unless all of them fit the picture, since a
/// tool that resizes a picture seldom mends them.
pub(super) fn scan_areas(data: &DataSet, layout: &Layout) -> Vec<Rect> {
    const FLAT_SECTION: usize = 1;
    const TISSUE: usize = 1;
    const COLOUR_FLOW: usize = 2;
    let shows_tissue = |region: &&DataSet| {
        region.count(tags::REGION_SPATIAL_FORMAT) == Some(FLAT_SECTION)
            && matches!(region.count(tags::REGION_DATA_TYPE), Some(TISSUE | COLOUR_FLOW))
    };
    let rect = |region: &DataSet| {
        // The far corner is inside the region, yet many scanners give the size of the picture.
        let span = |first, last, size: usize| {
            let (first, last) = (region.count(first)?, region.count(last)?);
            (first < last && last <= size).then(|| (first, size.min(last + 1) - first))
        };
        let (x, width) = span(tags::REGION_LOCATION_MIN_X0, tags::REGION_LOCATION_MAX_X1, layout.width)?;
        let (y, height) = span(tags::REGION_LOCATION_MIN_Y0, tags::REGION_LOCATION_MAX_Y1, layout.height)?;
        Some(Rect { x, y, width, height })
    };
    let regions = data.children(tags::SEQUENCE_OF_ULTRASOUND_REGIONS).iter().filter(shows_tissue);
    let rects: Option<Vec<_>> = regions.map(rect).collect();
    rects.filter(|rects| rects.len() <= MAX_REGIONS).unwrap_or_default()
}
