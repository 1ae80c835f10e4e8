//! Reads a picture's chroma, however its format stores colour.

use super::{Format, Layout, Picture, PictureRef, Plane, Sample};
use crate::error::{Error, Result};

/// The chroma of grey, in 8 bits.
pub const NEUTRAL: u8 = 128;

/// How many pixels of planar YUV share a chroma sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subsampling {
    /// Two across and two down, as in I420 and NV12.
    Yuv420,
    /// Two across.
    Yuv422,
    /// Four across.
    Yuv411,
    /// Each pixel has its own.
    Yuv444,
}

impl Subsampling {
    pub(crate) fn shift(self) -> [u32; 2] {
        match self {
            Self::Yuv420 => [1, 1],
            Self::Yuv422 => [1, 0],
            Self::Yuv411 => [2, 0],
            Self::Yuv444 => [0, 0],
        }
    }
}

/// The planes that follow the luma of planar YUV.
#[derive(Clone, Copy)]
pub(crate) struct ChromaPlanes<D> {
    pub first: Plane<D>,
    /// `None` when the first holds both components by turns.
    pub second: Option<Plane<D>>,
    shift: [u32; 2],
}

impl<D: AsRef<[u8]>> ChromaPlanes<D> {
    /// Each plane comes with its stride. Without a second, the first holds both components.
    pub(super) fn new(
        luma: Format,
        shift: [u32; 2],
        first: (D, usize),
        second: Option<(D, usize)>,
    ) -> Result<Self> {
        if luma.layout.per_pixel != 1 {
            return Err(Error::Frame("a packed format has no chroma planes".into()));
        }
        let format = luma.of_chroma(shift, second.is_none());
        let plane = |(data, stride)| Plane::new(data, stride, format);
        Ok(Self { first: plane(first)?, second: second.map(plane).transpose()?, shift })
    }

    pub(super) fn view(&self) -> ChromaPlanes<&[u8]> {
        ChromaPlanes {
            first: self.first.view(),
            second: self.second.as_ref().map(Plane::view),
            shift: self.shift,
        }
    }

    /// Planes of the same shapes, one after the other in `bytes`.
    pub(super) fn laid_over<'a>(&self, bytes: &'a [u8]) -> Result<ChromaPlanes<&'a [u8]>> {
        let like = |plane: &Plane<D>, start: usize| {
            Plane::new(bytes.get(start..).unwrap_or_default(), plane.stride(), plane.format())
        };
        let second = self.second.as_ref().map(|plane| like(plane, self.first.stride() * self.first.height()));
        Ok(ChromaPlanes { first: like(&self.first, 0)?, second: second.transpose()?, shift: self.shift })
    }

    pub fn planes(self) -> impl Iterator<Item = Plane<D>> {
        std::iter::once(self.first).chain(self.second)
    }
}

impl ChromaPlanes<&mut [u8]> {
    pub(super) fn reborrow(&mut self) -> ChromaPlanes<&mut [u8]> {
        let second = self.second.as_mut().map(Plane::view_mut);
        ChromaPlanes { first: self.first.view_mut(), second, shift: self.shift }
    }
}

impl Format {
    /// That of a chroma plane beside this luma.
    pub(crate) fn of_chroma(self, shift: [u32; 2], is_interleaved: bool) -> Self {
        Self {
            width: self.width.div_ceil(1 << shift[0]),
            height: self.height.div_ceil(1 << shift[1]),
            layout: Layout { per_pixel: if is_interleaved { 2 } else { 1 }, ..self.layout },
            ..self
        }
    }
}

/// Where one component lies in a row, counted in samples.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub first: usize,
    pub step: usize,
}

impl Layout {
    pub(super) fn is_rgb(self) -> bool {
        !self.weights.contains(&1.0)
    }

    /// The places of the samples that make up luma.
    pub(super) fn channels(self) -> impl Iterator<Item = usize> {
        (0..self.per_pixel).filter(move |&at| self.weights[at] > 0.0)
    }

    /// The two components of packed YUV, and the shift from a pixel's column to theirs.
    pub(super) fn packed_chroma(self) -> Option<([Site; 2], u32)> {
        let luma = self.weights.iter().position(|&weight| weight == 1.0)?;
        let sites = |firsts: [usize; 2]| firsts.map(|first| Site { first, step: 4 });
        match (self.per_pixel, luma) {
            (2, _) => Some((sites([1 - luma, 3 - luma]), 1)),
            (4, 1) => Some((sites([2, 3]), 0)),
            _ => None,
        }
    }

    /// Whether it is grey, or each pixel has 8-bit chroma of its own.
    pub(crate) fn has_chroma_for_each_pixel(self) -> bool {
        self.per_pixel == 1 || self.sample == Sample::U8 && self.per_pixel > 2
    }

    /// Where the chroma is, if it lies among the luma, in samples: the two components, the green that
    /// they are measured from in RGB, and the step to the next.
    pub(crate) fn chroma_in_pixels(self) -> Option<([usize; 2], Option<usize>, usize)> {
        let packed = self.packed_chroma().map(|([u, v], _)| ([u.first, v.first], None, u.step));
        let first = self.channels().next().filter(|_| self.is_rgb());
        packed.or(first.map(|first| ([first, first + 2], Some(first + 1), self.per_pixel)))
    }

    /// Fills `values` with the top 8 bits of the samples at `site`, from number `start` on.
    #[inline(always)]
    fn gather(self, row: &[u8], site: Site, start: usize, values: &mut [u8]) {
        let bytes = self.sample.bytes();
        let row = row.get((site.first + start * site.step) * bytes..).unwrap_or_default();
        match (self.sample, site.step) {
            (Sample::U8, 1) => values.copy_from_slice(&row[..values.len()]),
            (Sample::U8, 2) => every::<2>(row, values),
            (Sample::U8, 3) => every::<3>(row, values),
            (Sample::U8, _) => every::<4>(row, values),
            // All deep formats that have colour are little-endian.
            _ => values.iter_mut().zip(row.chunks(site.step * bytes)).for_each(|(value, sample)| {
                *value = (u16::from_le_bytes([sample[0], sample[1]]) >> (self.bits - 8)) as u8;
            }),
        }
    }
}

/// Every `STEP`th byte of `row`. The step is constant so that the loop vectorises.
#[inline(always)]
fn every<const STEP: usize>(row: &[u8], values: &mut [u8]) {
    let (whole, rest) = row.as_chunks::<STEP>();
    values.iter_mut().zip(whole).for_each(|(value, group)| *value = group[0]);
    if let Some(last) = values.get_mut(whole.len()) {
        // A row of packed YUV of odd width ends before its last chroma sample.
        *last = rest.first().copied().unwrap_or(NEUTRAL);
    }
}

impl<'a> Picture<'a> {
    /// Adds the two chroma planes of planar YUV such as I420, each with its stride in bytes.
    pub fn with_chroma_planes(
        self,
        subsampling: Subsampling,
        u: (&'a mut [u8], usize),
        v: (&'a mut [u8], usize),
    ) -> Result<Self> {
        self.with_planes(subsampling.shift(), u, Some(v))
    }

    /// Adds the one plane that holds both chroma components by turns, as in NV12, with its stride in bytes.
    pub fn with_interleaved_chroma(
        self,
        subsampling: Subsampling,
        uv: (&'a mut [u8], usize),
    ) -> Result<Self> {
        self.with_planes(subsampling.shift(), uv, None)
    }

    /// Adds planes of chroma, each with its stride. Without a second, the first holds both components.
    #[doc(hidden)]
    pub fn with_planes(
        self,
        shift: [u32; 2],
        first: (&'a mut [u8], usize),
        second: Option<(&'a mut [u8], usize)>,
    ) -> Result<Self> {
        Ok(Self { chroma: Some(ChromaPlanes::new(self.plane.format(), shift, first, second)?), ..self })
    }

    /// The shifts from a pixel's column and row to those of its chroma. `None` for grey.
    #[doc(hidden)]
    pub fn chroma_shift(&self) -> Option<[u32; 2]> {
        self.view().chroma_shift()
    }

    /// As [`PictureRef::read_chroma`], of the input.
    #[inline(always)]
    pub(crate) fn read_chroma(&self, x: usize, y: usize, components: [&mut [u8]; 2]) {
        self.view().read_chroma(x, y, components);
    }
}

impl PictureRef<'_> {
    /// As [`Picture::chroma_shift`].
    pub(crate) fn chroma_shift(&self) -> Option<[u32; 2]> {
        let layout = self.plane.format().layout;
        let packed = layout.packed_chroma().map(|(_, shift)| [shift, 0]);
        self.chroma.map(|planes| planes.shift).or(packed).or(layout.is_rgb().then_some([0, 0]))
    }

    /// The two chroma components in 8 bits, from column `x` of row `y` of the chroma.
    /// RGB gives half of each other channel's difference from green.
    #[inline(always)]
    pub(crate) fn read_chroma(&self, x: usize, y: usize, [u, v]: [&mut [u8]; 2]) {
        let input = self.plane;
        let layout = input.format().layout;
        if let Some(ChromaPlanes { first, second, .. }) = &self.chroma {
            let step = first.format().layout.per_pixel;
            layout.gather(first.row(y), Site { first: 0, step }, x, u);
            layout.gather(second.as_ref().unwrap_or(first).row(y), Site { first: step - 1, step }, x, v);
        } else if let Some((sites, _)) = layout.packed_chroma() {
            layout.gather(input.row(y), sites[0], x, u);
            layout.gather(input.row(y), sites[1], x, v);
        } else {
            // Green is the middle channel in every order.
            let first = layout.channels().next().unwrap_or(0);
            let site = |channel| Site { first: first + channel, step: layout.per_pixel };
            let mut green = [0; 256];
            for (index, (u, v)) in u.chunks_mut(green.len()).zip(v.chunks_mut(green.len())).enumerate() {
                let start = x + index * green.len();
                layout.gather(input.row(y), site(1), start, &mut green[..u.len()]);
                for (values, channel) in [(u, 0), (v, 2)] {
                    layout.gather(input.row(y), site(channel), start, values);
                    for (value, green) in values.iter_mut().zip(&green) {
                        *value = ((u16::from(*value) + 256 - u16::from(*green)) / 2) as u8;
                    }
                }
            }
        }
    }
}
