//! Turning, cropping, padding and joining frames.

use anyhow::Result;
use despeckle_engine::frame::Rect;
use gst_video::VideoFormat;
use gst_video::prelude::*;

use super::clip_frame::ClipFrame;
use super::convert;
use super::convert::like;
use super::mapped::{MappedFrame, PlaneShape, blank};

/// How stored frames are turned for display: mirrored left to right, then rotated clockwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    mirrored: bool,
    quarter_turns: u32,
}

impl Orientation {
    /// From GStreamer's `image-orientation` tag, as in `flip-rotate-90`.
    pub(crate) fn from_tag(tag: &str) -> Self {
        let degrees = tag.rsplit('-').next().and_then(|degrees| degrees.parse::<u32>().ok());
        Self { mirrored: tag.starts_with("flip"), quarter_turns: degrees.unwrap_or(0) / 90 % 4 }
    }

    /// Clockwise quarter turns, if that is all it takes.
    pub(crate) fn as_rotation(self) -> Option<u32> {
        (!self.mirrored).then_some(self.quarter_turns)
    }

    /// What undoes it.
    pub fn inverse(self) -> Self {
        if self.mirrored { self } else { Self { quarter_turns: (4 - self.quarter_turns) % 4, ..self } }
    }

    /// The frame as it is displayed.
    pub fn apply(self, pixels: MappedFrame) -> Result<MappedFrame> {
        if self == Self::default() {
            return Ok(pixels);
        }
        let sideways = self.quarter_turns % 2 == 1;
        let pixels = movable(pixels, sideways)?;
        let size =
            if sideways { (pixels.height(), pixels.width()) } else { (pixels.width(), pixels.height()) };
        rearrange(&pixels, size, sideways, |x, y, width, height| {
            let (x, y) = match self.quarter_turns {
                1 => (y, height - 1 - x),
                2 => (width - 1 - x, height - 1 - y),
                3 => (width - 1 - y, x),
                _ => (x, y),
            };
            (if self.mirrored { width - 1 - x } else { x }, y)
        })
    }
}

/// Repeats the last column and row up to `width` by `height`.
pub(crate) fn pad(pixels: MappedFrame, width: u32, height: u32) -> Result<MappedFrame> {
    if (pixels.width(), pixels.height()) == (width, height) {
        return Ok(pixels);
    }
    rearrange(&pixels, (width, height), false, |x, y, width, height| (x.min(width - 1), y.min(height - 1)))
}

impl ClipFrame {
    /// Only that part of it, if there is a `rect`.
    pub fn cropped(self, rect: Option<Rect>) -> Result<Self> {
        let Some(rect) = rect else { return Ok(self) };
        Ok(Self { pixels: crop(self.pixels, rect)?, ..self })
    }
}

/// `rect` starts where a chroma sample does.
fn crop(pixels: MappedFrame, rect: Rect) -> Result<MappedFrame> {
    let pixels = movable(pixels, false)?;
    let mut part = resized(&pixels, (rect.width as u32, rect.height as u32), false)?;
    for (from, to) in PlaneShape::all(&pixels).into_iter().zip(PlaneShape::all(&part)) {
        let (info, is_chroma) = (pixels.format_info(), matches!(from.index, 1 | 2));
        let [across, down] = if is_chroma { [1 << info.w_sub()[1], 1 << info.h_sub()[1]] } else { [1, 1] };
        let (left, top) = (rect.x / across, rect.y / down);
        for (row, source) in to.rows_mut(&mut part)?.zip(from.rows(&pixels)?.skip(top)) {
            row.copy_from_slice(&source[left * from.pixel_bytes..][..to.row_bytes()]);
        }
    }
    Ok(part)
}

/// Two frames of one format and size, as one.
pub fn side_by_side(left: MappedFrame, right: MappedFrame) -> Result<MappedFrame> {
    let (left, right) = (movable(left, false)?, movable(right, false)?);
    let mut joined = resized(&left, (2 * left.width(), left.height()), false)?;
    for (whole, a, b) in
        itertools::izip!(PlaneShape::all(&joined), PlaneShape::all(&left), PlaneShape::all(&right))
    {
        for (row, a, b) in itertools::izip!(whole.rows_mut(&mut joined)?, a.rows(&left)?, b.rows(&right)?) {
            // With an odd width, the halves share a column of chroma.
            let start = row.len() - b.len();
            row[..a.len()].copy_from_slice(a);
            row[start..].copy_from_slice(b);
        }
    }
    Ok(joined)
}

/// In a format whose planes can each be moved pixel by pixel.
fn movable(pixels: MappedFrame, sideways: bool) -> Result<MappedFrame> {
    let info = pixels.format_info();
    let format = match info.depth()[0] {
        _ if !info.is_yuv() || info.w_sub()[1] == info.h_sub()[1] => return Ok(pixels),
        10 if sideways => VideoFormat::Y44410le,
        12 if sideways => VideoFormat::Y44412le,
        _ if sideways => VideoFormat::Y444,
        _ if info.n_planes() == 1 => VideoFormat::Y42b,
        _ => return Ok(pixels),
    };
    convert::to(pixels, format)
}

fn resized(pixels: &MappedFrame, (width, height): (u32, u32), sideways: bool) -> Result<MappedFrame> {
    let (info, par) = (pixels.info(), pixels.info().par());
    let par = if sideways { gst::Fraction::new(par.denom(), par.numer()) } else { par };
    blank(&like(info, info.format(), width, height).par(par).colorimetry(&info.colorimetry()).build()?)
}

/// `origin` maps a place in a new plane to one in the old plane, whose size it is also given.
fn rearrange(
    pixels: &MappedFrame,
    size: (u32, u32),
    sideways: bool,
    origin: impl Fn(usize, usize, usize, usize) -> (usize, usize),
) -> Result<MappedFrame> {
    let mut target = resized(pixels, size, sideways)?;
    for (from, to) in PlaneShape::all(pixels).into_iter().zip(PlaneShape::all(&target)) {
        let source = pixels.plane_data(from.index)?;
        for (y, row) in to.rows_mut(&mut target)?.enumerate() {
            for (x, pixel) in row.chunks_mut(to.pixel_bytes).enumerate() {
                let (x, y) = origin(x, y, from.width, from.height);
                pixel.copy_from_slice(&source[y * from.stride + x * from.pixel_bytes..][..from.pixel_bytes]);
            }
        }
    }
    Ok(target)
}
