//! How a frame's bytes hold its luma.

use super::{Rect, check_size};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    U8,
    U16Le,
    U16Be,
    /// Unrounded grey levels, as they pass from one stage to the next.
    F32,
}

impl Sample {
    pub const fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16Le | Self::U16Be => 2,
            Self::F32 => 4,
        }
    }
}

/// The samples of one pixel, and which of them make up its luma.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    #[doc(hidden)]
    pub sample: Sample,
    #[doc(hidden)]
    pub bits: u32,
    #[doc(hidden)]
    pub per_pixel: usize,
    /// Each sample's share of luma. A sample with none is never written.
    #[doc(hidden)]
    pub weights: [f32; 4],
}

impl Layout {
    /// One byte a pixel: grey, or the first plane of I420, NV12 and their kin.
    pub const GRAY8: Self = Self::luma(Sample::U8, 1, 0);
    /// Two bytes a pixel, the low one first.
    pub const GRAY16: Self = Self::luma(Sample::U16Le, 1, 0);
    /// Luma and chroma by turns, luma first.
    pub const YUY2: Self = Self::luma(Sample::U8, 2, 0);
    /// Luma and chroma by turns, chroma first.
    pub const UYVY: Self = Self::luma(Sample::U8, 2, 1);
    /// Red, green, blue.
    pub const RGB: Self = Self::rgb(Sample::U8, 3, [0, 1, 2]);
    /// Blue, green, red.
    pub const BGR: Self = Self::rgb(Sample::U8, 3, [2, 1, 0]);
    /// Red, green, blue, then alpha or padding.
    pub const RGBA: Self = Self::rgb(Sample::U8, 4, [0, 1, 2]);
    /// Blue, green, red, then alpha or padding.
    pub const BGRA: Self = Self::rgb(Sample::U8, 4, [2, 1, 0]);
    /// Red, green, blue, then alpha or padding, in two bytes each, the low one first.
    pub const RGBA16: Self = Self::rgb(Sample::U16Le, 4, [0, 1, 2]);
    pub(crate) const FLOAT: Self = Self::luma(Sample::F32, 1, 0);

    #[doc(hidden)]
    pub const fn luma(sample: Sample, per_pixel: usize, at: usize) -> Self {
        let mut weights = [0.0; 4];
        weights[at] = 1.0;
        Self { sample, bits: 8 * sample.bytes() as u32, per_pixel, weights }
    }

    /// BT.601 in 65536ths. They sum to exactly 1, so the luma of a grey pixel is that grey.
    #[doc(hidden)]
    pub const fn rgb(sample: Sample, per_pixel: usize, [r, g, b]: [usize; 3]) -> Self {
        let mut layout = Self::luma(sample, per_pixel, r);
        layout.weights[r] = 19_595.0 / 65_536.0;
        layout.weights[g] = 38_470.0 / 65_536.0;
        layout.weights[b] = 7_471.0 / 65_536.0;
        layout
    }

    #[doc(hidden)]
    pub const fn pixel_bytes(self) -> usize {
        self.per_pixel * self.sample.bytes()
    }

    fn largest(self) -> f32 {
        ((1_u64 << self.bits) - 1) as f32
    }
}

/// Which luma values stand for black and for white.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Range {
    /// Zero and the largest value that the depth allows.
    Full,
    /// 16 and 235, or their equivalents at a greater depth.
    Limited,
    /// These two values.
    Between(u16, u16),
    /// The lowest and the highest value seen so far, which suits 12 bits stored in 16.
    Used,
}

impl Range {
    /// The smallest explicit range that covers both. Any other kind of range gives way.
    #[doc(hidden)]
    pub fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Between(a, b), Self::Between(c, d)) => Self::Between(a.min(c), b.max(d)),
            (Self::Between(..), _) => self,
            _ => other,
        }
    }
}

/// The size of a frame and the meaning of its bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) layout: Layout,
    pub(crate) range: Range,
    pub(crate) interlaced: bool,
}

impl Format {
    /// A progressive frame of 1 to 16,384 pixels a side.
    pub fn new(width: usize, height: usize, layout: Layout, range: Range) -> Result<Self> {
        check_size(width, height)?;
        Ok(Self { width, height, layout, range, interlaced: false })
    }

    /// In pixels.
    pub fn width(self) -> usize {
        self.width
    }

    /// In pixels.
    pub fn height(self) -> usize {
        self.height
    }

    /// The samples of one pixel.
    pub fn layout(self) -> Layout {
        self.layout
    }

    /// The values of black and white.
    pub fn range(self) -> Range {
        self.range
    }

    /// As set by [`Format::interlaced`].
    pub fn is_interlaced(self) -> bool {
        self.interlaced
    }

    /// Whether the even and the odd rows are two fields, to be filtered apart.
    #[must_use]
    pub fn interlaced(self, interlaced: bool) -> Self {
        Self { interlaced, ..self }
    }

    /// All of the frame.
    pub fn bounds(self) -> Rect {
        Rect { x: 0, y: 0, width: self.width, height: self.height }
    }

    /// The bytes that the pixels of one row take, which is the least stride.
    pub fn row_bytes(self) -> usize {
        self.width * self.layout.pixel_bytes()
    }

    /// Whether each byte is a grey level as it stands.
    pub(crate) fn holds_grey(self) -> bool {
        self.layout == Layout::GRAY8 && self.scale().is_identity()
    }

    /// A plane of the same size that holds unrounded grey levels.
    pub(crate) fn as_floats(self) -> Self {
        Self { layout: Layout::FLOAT, range: Range::Between(0, 255), ..self }
    }

    #[doc(hidden)]
    pub fn scale(self) -> Scale {
        let largest = self.layout.largest();
        let (black, span) = match self.range {
            Range::Full | Range::Used => (0.0, largest),
            Range::Limited => (16.0 * (largest + 1.0) / 256.0, 219.0 * (largest + 1.0) / 256.0),
            Range::Between(black, white) => (black.into(), white.saturating_sub(black).max(1).into()),
        };
        Scale { black, gain: 255.0 / span, step: span / 255.0, largest }
    }
}

/// Maps samples to grey levels 0..255, and changes back. Mirrored in `kernels/plane.cuh`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scale {
    black: f32,
    gain: f32,
    step: f32,
    largest: f32,
}

impl Scale {
    #[inline(always)]
    pub fn is_identity(self) -> bool {
        self.black == 0.0 && self.gain == 1.0
    }

    #[inline(always)]
    pub fn grey(self, sample: f32) -> f32 {
        limit((sample - self.black) * self.gain, 255.0)
    }

    /// The sample that stands for a grey level.
    pub fn sample(self, grey: f32) -> u16 {
        self.moved(self.black, grey) as u16
    }

    /// The sample for a grey level, when the two are the same.
    #[inline(always)]
    pub fn nearest(self, grey: f32) -> f32 {
        limit((grey + 0.5).floor(), 255.0)
    }

    /// A sample moves by the change in grey, so what a stage leaves alone keeps its bits, even
    /// below black or above white.
    #[inline(always)]
    pub fn moved(self, sample: f32, change: f32) -> f32 {
        limit(sample + (change * self.step + 0.5).floor(), self.largest)
    }
}

/// Clamps to `0..=top` in a form that compiles to one vector instruction a side.
#[inline(always)]
pub(super) fn limit(value: f32, top: f32) -> f32 {
    let value = if value > 0.0 { value } else { 0.0 };
    if value < top { value } else { top }
}
