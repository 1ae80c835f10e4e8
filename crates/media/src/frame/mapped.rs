//! Frames in memory: allocating and mapping them, and walking their planes.

use anyhow::{Result, anyhow};
use despeckle_engine::frame::check_size;
use gst_video::prelude::*;
use gst_video::video_frame::Writable;
use gst_video::{VideoFormat, VideoFrame, VideoInfo};

pub type MappedFrame = VideoFrame<Writable>;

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

pub(crate) fn blank(info: &VideoInfo) -> Result<MappedFrame> {
    map(gst::Buffer::from_mut_slice(vec![0; info.size()]), info)
}

/// The shape of one plane of a frame.
#[derive(Clone, Copy)]
pub(crate) struct PlaneShape {
    pub index: u32,
    pub width: usize,
    pub height: usize,
    pub pixel_bytes: usize,
    pub stride: usize,
}

impl PlaneShape {
    pub fn all(pixels: &MappedFrame) -> Vec<Self> {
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

    pub fn row_bytes(self) -> usize {
        self.width * self.pixel_bytes
    }

    pub fn rows(self, pixels: &MappedFrame) -> Result<impl Iterator<Item = &[u8]>> {
        Ok(pixels
            .plane_data(self.index)?
            .chunks(self.stride)
            .take(self.height)
            .map(move |row| &row[..self.row_bytes()]))
    }

    pub fn rows_mut(self, pixels: &mut MappedFrame) -> Result<impl Iterator<Item = &mut [u8]>> {
        let rows = pixels.plane_data_mut(self.index)?.chunks_mut(self.stride);
        Ok(rows.take(self.height).map(move |row| &mut row[..self.row_bytes()]))
    }

    /// The plane as one long row if its rows have no padding, so that one call can read or write it.
    fn joined(self) -> Self {
        if self.stride != self.row_bytes() {
            return self;
        }
        Self { width: self.width * self.height, height: 1, stride: self.stride * self.height, ..self }
    }
}

/// A frame read from planes that follow each other, with no padding after their rows.
pub fn from_packed(info: &VideoInfo, packed: impl std::io::Read) -> Result<MappedFrame> {
    let mut pixels = blank(info)?;
    read_packed(&mut pixels, packed).map(|()| pixels)
}

pub(super) fn read_packed(pixels: &mut MappedFrame, mut packed: impl std::io::Read) -> Result<()> {
    for shape in PlaneShape::all(pixels) {
        shape.joined().rows_mut(pixels)?.try_for_each(|row| packed.read_exact(row))?;
    }
    Ok(())
}

/// The inverse of [`from_packed`].
pub fn write_packed(pixels: &MappedFrame, mut packed: impl std::io::Write) -> Result<()> {
    for shape in PlaneShape::all(pixels) {
        shape.joined().rows(pixels)?.try_for_each(|row| packed.write_all(row))?;
    }
    Ok(())
}
