//! The plane that the stages work on.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::Buffer;
use crate::error::Result;
use crate::frame::{Format, Layout, Scale};

/// What a stage's kernel works on, in place. Mirrors `Plane` in `kernels/plane.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DevicePlane {
    pub(super) data: u64,
    /// 0 when every pixel is inside.
    pub mask: u64,
    pub width: u32,
    pub height: u32,
    is_float: u32,
    scale: Scale,
    /// How many planes of this size follow each other in `data`.
    pub slices: u32,
}

/// A plane to read, and another for the result. Mirrors `Swap` in `kernels/window.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Swap {
    pub from: DevicePlane,
    pub to: DevicePlane,
    /// The bytes that those of the result move from.
    pub base: u64,
}

impl DevicePlane {
    /// Over the samples of `format`. Only bytes of luma and floats can be worked on as they are.
    pub(super) fn new(data: u64, mask: u64, format: Format) -> Self {
        let (width, height) = (format.width as u32, format.height as u32);
        let is_float = (format.layout == Layout::FLOAT).into();
        Self { data, mask, width, height, is_float, scale: format.scale(), slices: 1 }
    }

    pub fn size(self) -> [usize; 2] {
        [self.width as usize, self.height as usize]
    }

    /// Its address, if each byte is a grey level as it stands.
    pub fn grey_bytes(self) -> Option<u64> {
        (self.is_float == 0 && self.scale.is_identity()).then_some(self.data)
    }

    /// In quads of four pixels.
    pub fn quads(self) -> [usize; 2] {
        [self.width.div_ceil(4) as usize, self.height as usize]
    }

    /// The same rows, dealt into this many slices.
    pub fn in_slices(self, slices: usize) -> Self {
        Self { height: self.height * self.slices / slices as u32, slices: slices as u32, ..self }
    }

    /// One of its slices.
    pub fn slice(self, index: usize) -> Self {
        let bytes = self.quads().iter().product::<usize>() * (4 << (2 * self.is_float));
        Self { data: self.data + (index * bytes) as u64, slices: 1, ..self }
    }

    /// Moves the plane to `buffer`, for a kernel that cannot work in place to fill.
    pub fn swap(&mut self, stream: &Arc<CudaStream>, buffer: &mut Buffer) -> Result<Swap> {
        let old = *self;
        self.data = buffer.reserve(
            stream,
            self.slices as usize * self.quads().iter().product::<usize>() * (4 << (2 * self.is_float)),
        )?;
        Ok(Swap { from: old, to: *self, base: old.data })
    }

    /// Where a plane of floats in `buffer` would be.
    pub fn floats_in(self, stream: &Arc<CudaStream>, buffer: &mut Buffer) -> Result<Self> {
        let mut floats = Self { is_float: 1, ..self };
        floats.swap(stream, buffer).map(|_| floats)
    }

    /// Another plane, of grey levels, for one stage to hand to another's kernels.
    pub fn with_floats(self, data: u64, mask: Option<u64>, [width, height]: [usize; 2]) -> Self {
        Self {
            data,
            mask: mask.unwrap_or(0),
            width: width as u32,
            height: height as u32,
            is_float: 1,
            ..self
        }
    }
}
