//! Decodes the frames of a file one by one, and passes over damaged ones if it may.

use std::sync::atomic::Ordering;

use anyhow::{Result, bail, ensure};
use despeckle_system::interrupt;
use gst_video::VideoInfo;
use itertools::Itertools;

use super::codec;
use super::codec::Samples;
use super::display::DisplayTransform;
use super::frames::Frames;
use super::layout::Photometric;
use super::origin::Origin;
use super::syntax::TransferSyntax;
use crate::error::Damaged;
use crate::frame::{ClipFrame, from_packed};

/// If this many fail from the start, the fault is no damage, and salvage would not help.
const MAX_TRIES: usize = 8;
/// In a warning.
const MAX_NAMED: usize = 20;

pub(super) struct FrameDecoder {
    frames: Frames,
    transform: DisplayTransform,
    info: VideoInfo,
    salvage: bool,
    /// Those still to be read.
    numbers: std::ops::Range<usize>,
    lost: Vec<usize>,
    first_fault: Option<anyhow::Error>,
    /// What the first frame shows the samples to be, if their labels are wrong.
    colours: Option<Photometric>,
    warnings: Vec<String>,
}

impl FrameDecoder {
    pub fn new(
        frames: Frames,
        count: usize,
        transform: DisplayTransform,
        info: VideoInfo,
        salvage: bool,
    ) -> Self {
        Self {
            frames,
            transform,
            info,
            salvage,
            numbers: 0..count,
            lost: Vec::new(),
            first_fault: None,
            colours: None,
            warnings: Vec::new(),
        }
    }

    pub fn next(&mut self, origin: &Origin) -> Result<Option<ClipFrame>> {
        while let Some(number) = self.numbers.next() {
            interrupt::check()?;
            let is_first = number == self.lost.len();
            match self.decode(origin, is_first) {
                Ok(rows) => {
                    ensure!(self.salvage || self.lost.is_empty(), self.damage());
                    let pixels = from_packed(&self.info, &rows[..])?;
                    return Ok(Some(ClipFrame { number: number as u64, ..ClipFrame::regular(pixels, 0) }));
                }
                Err(error) => {
                    self.lost.push(number);
                    self.first_fault.get_or_insert(error);
                    match (self.salvage, is_first) {
                        (false, false) => bail!(self.damage()),
                        (false, true) if self.lost.len() == MAX_TRIES => break,
                        _ => {}
                    }
                }
            }
        }
        let all_failed = self.lost.len() == self.numbers.start;
        match self.first_fault.take_if(|_| all_failed) {
            Some(error) => Err(error.context("its picture cannot be decoded")),
            None => Ok(None),
        }
    }

    fn decode(&mut self, origin: &Origin, is_first: bool) -> Result<Vec<u8>> {
        let bytes = self.frames.next(&origin.layout)?;
        if let Some(source) = origin.original_file.as_ref().filter(|_| origin.layout.is_float) {
            return Ok(source.window.levels(bytes));
        }
        let mut samples = codec::decode(self.frames.syntax, &bytes, &origin.layout)?;
        origin.lossy.fetch_or(samples.is_lossy, Ordering::Relaxed);
        if is_first {
            self.judge_colours(&samples, origin);
        }
        if let Some(warning) =
            samples.warning.filter(|warning| !self.warnings.iter().any(|known| known == warning))
        {
            self.warnings.push(warning.into());
        }
        samples.colours = self.colours.unwrap_or(samples.colours);
        Ok(self.transform.display(samples))
    }

    /// JPEG's labels are often wrong, so there the pixels decide. Elsewhere they only raise a warning.
    fn judge_colours(&mut self, samples: &Samples, origin: &Origin) {
        let (name, evident) = match (samples.colours, evident_colours(samples, origin.layout.bits)) {
            (Photometric::Rgb, Some(evident @ Photometric::Ybr { .. })) => ("YBR", evident),
            (Photometric::Ybr { .. }, Some(evident @ Photometric::Rgb)) => ("RGB", evident),
            _ => return,
        };
        self.colours = matches!(self.frames.syntax, TransferSyntax::Jpeg { .. }).then_some(evident);
        if evident != origin.layout.colours {
            let outcome =
                if self.colours.is_some() { "are read as such" } else { "are read as labelled all the same" };
            self.warnings
                .push(format!("its colours look mislabelled: they seem to be {name}, and {outcome}"));
        }
    }

    fn damage(&self) -> Damaged {
        let (count, cause) =
            (self.lost.len(), self.first_fault.iter().map(|error| format!("{error:#}")).join(""));
        let more = if count > MAX_NAMED { format!(" and {} more", count - MAX_NAMED) } else { String::new() };
        let named = self.lost.iter().take(MAX_NAMED).join(", ");
        Damaged(format!(
            "frame{} {named}{more} cannot be decoded: {cause}",
            if count == 1 { "" } else { "s" }
        ))
    }

    pub fn warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The frames that salvaging has passed over, in words.
    pub fn lost(&self) -> Option<String> {
        (!self.lost.is_empty()).then(|| format!("{}; the others keep their times", self.damage().0))
    }
}

/// Much of a scan is grey, which is three equal samples in RGB, and two neutral ones in YBR.
fn evident_colours(samples: &Samples, bits: u32) -> Option<Photometric> {
    if !matches!(samples.colours, Photometric::Rgb | Photometric::Ybr { .. }) {
        return None;
    }
    let (pixels, neutral) = (samples.values.as_chunks::<3>().0, 1_u16 << (bits - 1));
    let greys = |level: fn(u16, u16) -> u16| {
        let is_grey = |&&[first, second, third]: &&[u16; 3]| {
            // Mid-grey is the same in both.
            first.abs_diff(neutral) > neutral / 8
                && [second, third].iter().all(|other| other.abs_diff(level(first, neutral)) <= neutral / 64)
        };
        pixels.iter().filter(is_grey).count()
    };
    let (as_rgb, as_ybr) = (greys(|first, _| first), greys(|_, neutral| neutral));
    let prevails = |ours: usize, theirs: usize| 3 * ours > pixels.len() && ours > 20 * theirs;
    prevails(as_rgb, as_ybr)
        .then_some(Photometric::Rgb)
        .or(prevails(as_ybr, as_rgb).then_some(Photometric::Ybr { limited: false }))
}
