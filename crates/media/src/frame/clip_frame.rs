//! A frame with its place in a clip.

use anyhow::Result;
use despeckle_engine::frame::{Frame, Picture, Range};
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::mapped::{MappedFrame, begin_info, blank, from_packed};
use super::rate::time_of;

/// One frame of a clip, and its place there.
pub struct ClipFrame {
    pub pixels: MappedFrame,
    /// When it is shown, on the clip's own clock.
    pub time: gst::ClockTime,
    pub duration: Option<gst::ClockTime>,
    /// The number in its file's name, or else its index.
    pub number: u64,
    /// For 16-bit data, the values that the whole clip uses.
    pub range: Option<Range>,
}

impl ClipFrame {
    /// Frame `index` of a clip at the constant rate that `pixels` states.
    pub fn regular(pixels: MappedFrame, index: u64) -> Self {
        let fps = pixels.info().fps();
        let time = |index| time_of(index, fps);
        Self {
            pixels,
            time: time(index),
            duration: Some(time(index + 1) - time(index)),
            number: index,
            range: None,
        }
    }

    /// As [`ClipFrame::regular`], from rows of 8-bit grey.
    pub fn grey(grey: &[u8], width: usize, fps: gst::Fraction, index: u64) -> Result<Self> {
        let info =
            begin_info(VideoFormat::Gray8, width as u32, (grey.len() / width) as u32)?.fps(fps).build()?;
        Ok(Self::regular(from_packed(&info, grey)?, index))
    }

    pub fn duplicate(&self) -> Result<Self> {
        let mut pixels = blank(self.info())?;
        self.pixels.copy(&mut pixels)?;
        Ok(Self { pixels, ..*self })
    }

    pub fn info(&self) -> &VideoInfo {
        self.pixels.info()
    }
}

impl Frame for ClipFrame {
    fn picture(&mut self) -> despeckle_engine::Result<Picture<'_>> {
        let mut picture = self.pixels.picture()?;
        if let Some(range) = self.range {
            picture.plane = picture.plane.with_range(range);
        }
        Ok(picture)
    }
}
