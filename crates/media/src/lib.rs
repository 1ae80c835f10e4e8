//! Reading and writing clips and stills.

mod audio;
mod avi;
mod bitstream;
pub mod container;
mod content;
pub mod convert;
mod decode;
mod destination;
mod dicom;
mod dropouts;
mod encode;
mod faults;
mod geometry;
mod holes;
pub mod igtl;
mod losses;
pub mod pipeline;
mod quirks;
mod range;
pub mod rate;
mod reader;
mod rotation;
pub mod stack;
pub mod still;
mod truncation;
mod writer;
mod y4m;

use anyhow::{Result, anyhow};
pub use content::{Content, shows_pictures};
use despeckle_engine::frame::{Frame, Picture, Range, Rect, check_size};
pub use destination::Destination;
pub use geometry::{Orientation, side_by_side};
use gst_video::prelude::*;
use gst_video::video_frame::Writable;
use gst_video::{VideoFormat, VideoFrame, VideoInfo};
pub(crate) use reader::Origin;
pub use reader::{Facts, Input, NoPicture, ReadOptions, Reader};
pub use writer::{WriteOptions, Writer};

pub type MappedFrame = VideoFrame<Writable>;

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

    /// Only that part of it, if there is a `rect`.
    pub fn cropped(self, rect: Option<Rect>) -> Result<Self> {
        let Some(rect) = rect else { return Ok(self) };
        Ok(Self { pixels: geometry::crop(self.pixels, rect)?, ..self })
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

/// When frame `index` is shown, at a constant rate.
fn time_of(index: u64, fps: gst::Fraction) -> gst::ClockTime {
    gst::ClockTime::SECOND
        .mul_div_round(index * fps.denom() as u64, fps.numer().max(1) as u64)
        .unwrap_or_default()
}

pub fn as_f64(fraction: gst::Fraction) -> f64 {
    f64::from(fraction.numer()) / f64::from(fraction.denom())
}

/// Begins the description of a frame, unless its size is out of bounds.
pub fn begin_info<'a>(
    format: VideoFormat,
    width: u32,
    height: u32,
) -> Result<gst_video::VideoInfoBuilder<'a>> {
    check_size(width as usize, height as usize)?;
    Ok(VideoInfo::builder(format, width, height))
}

/// Maps a buffer for writing, which copies it if something else still uses it.
pub fn map(mut buffer: gst::Buffer, info: &VideoInfo) -> Result<MappedFrame> {
    buffer.make_mut();
    VideoFrame::from_buffer_writable(buffer, info)
        .map_err(|_| anyhow!("a frame is smaller than its format says"))
}

fn blank(info: &VideoInfo) -> Result<MappedFrame> {
    map(gst::Buffer::from_mut_slice(vec![0; info.size()]), info)
}

/// The shape of one plane of a frame.
#[derive(Clone, Copy)]
struct PlaneShape {
    index: u32,
    width: usize,
    height: usize,
    pixel_bytes: usize,
    stride: usize,
}

impl PlaneShape {
    fn all(pixels: &MappedFrame) -> Vec<Self> {
        let shape = |index: u32| {
            let component = (0..pixels.n_components()).find(|&c| pixels.comp_plane(c) == index).unwrap_or(0);
            Self {
                index,
                width: pixels.comp_width(component) as usize,
                height: pixels.comp_height(component) as usize,
                pixel_bytes: pixels.comp_pstride(component) as usize,
                stride: pixels.plane_stride()[index as usize] as usize,
            }
        };
        (0..pixels.n_planes()).map(shape).collect()
    }

    fn row_bytes(self) -> usize {
        self.width * self.pixel_bytes
    }

    fn rows(self, pixels: &MappedFrame) -> Result<impl Iterator<Item = &[u8]>> {
        Ok(pixels
            .plane_data(self.index)?
            .chunks(self.stride)
            .take(self.height)
            .map(move |row| &row[..self.row_bytes()]))
    }

    fn rows_mut(self, pixels: &mut MappedFrame) -> Result<impl Iterator<Item = &mut [u8]>> {
        let rows = pixels.plane_data_mut(self.index)?.chunks_mut(self.stride);
        Ok(rows.take(self.height).map(move |row| &mut row[..self.row_bytes()]))
    }
}

/// A frame read from planes that follow each other, with no padding after their rows.
pub fn from_packed(info: &VideoInfo, mut packed: impl std::io::Read) -> Result<MappedFrame> {
    let mut pixels = blank(info)?;
    for shape in PlaneShape::all(&pixels) {
        shape.rows_mut(&mut pixels)?.try_for_each(|row| packed.read_exact(row))?;
    }
    Ok(pixels)
}

/// The inverse of [`from_packed`].
pub fn write_packed(pixels: &MappedFrame, mut packed: impl std::io::Write) -> Result<()> {
    for shape in PlaneShape::all(pixels) {
        shape.rows(pixels)?.try_for_each(|row| packed.write_all(row))?;
    }
    Ok(())
}
