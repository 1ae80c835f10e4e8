//! Reads a picture's chroma, and paints on it, however its format stores colour.

use gst_video::VideoInfo;

use super::format::MAX_SIDE;
use super::{Format, Layout, Picture, Plane, PlaneMut, Sample};
use crate::error::Result;

/// The chroma of grey, in 8 bits.
pub(crate) const NEUTRAL: u8 = 128;

/// The planes that follow the luma of planar YUV.
pub(crate) struct ChromaPlanes<'a> {
    first: PlaneMut<'a>,
    /// `None` when the first holds both components by turns.
    second: Option<PlaneMut<'a>>,
    shift: [u32; 2],
}

/// What to paint with. Green is low in both chroma components, so their order never matters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Paint {
    Black,
    /// White on a grey format.
    Green,
}

/// Where one component lies in a row, counted in samples.
#[derive(Clone, Copy)]
struct Site {
    first: usize,
    step: usize,
}

impl Layout {
    fn is_rgb(self) -> bool {
        !self.weights.contains(&1.0)
    }

    /// The places of the samples that make up luma.
    fn channels(self) -> impl Iterator<Item = usize> {
        (0..self.per_pixel).filter(move |&at| self.weights[at] > 0.0)
    }

    /// The two components of packed YUV, and the shift from a pixel's column to theirs.
    fn packed_chroma(self) -> Option<([Site; 2], u32)> {
        let luma = self.weights.iter().position(|&weight| weight == 1.0)?;
        let sites = |firsts: [usize; 2]| firsts.map(|first| Site { first, step: 4 });
        match (self.per_pixel, luma) {
            (2, _) => Some((sites([1 - luma, 3 - luma]), 1)),
            (4, 1) => Some((sites([2, 3]), 0)),
            _ => None,
        }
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

    /// Sets the samples at `site` whose flags are not 0.
    fn scatter(self, row: &mut [u8], site: Site, flags: &[u8], value: u16) {
        let bytes = self.sample.bytes();
        let word = if self.sample == Sample::U16Be { value.to_be_bytes() } else { value.to_le_bytes() };
        let row = row.get_mut(site.first * bytes..).unwrap_or_default();
        for (sample, _) in row.chunks_mut(site.step * bytes).zip(flags).filter(|(_, flag)| **flag != 0) {
            sample[bytes - 1] = word[bytes - 1];
            sample[0] = word[0];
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
    /// Adds the second and third plane of a frame, if its format keeps chroma there.
    pub(crate) fn with_chroma(self, video: &VideoInfo, [first, second]: [&'a mut [u8]; 2]) -> Result<Self> {
        let (info, strides) = (video.format_info(), video.stride());
        if info.n_planes() == 1 {
            return Ok(self);
        }
        let (luma, shift) = (self.plane.format(), [info.w_sub()[1], info.h_sub()[1]]);
        let woven = info.n_planes() == 2;
        let format = Format {
            width: luma.width.div_ceil(1 << shift[0]),
            height: luma.height.div_ceil(1 << shift[1]),
            layout: Layout { per_pixel: if woven { 2 } else { 1 }, ..luma.layout },
            ..luma
        };
        let plane = |data, index: usize| Plane::new(data, strides[index].max(0) as usize, format);
        let (first, second) = (plane(first, 1)?, (!woven).then(|| plane(second, 2)).transpose()?);
        Ok(Self { chroma: Some(ChromaPlanes { first, second, shift }), ..self })
    }

    /// The shifts from a pixel's column and row to those of its chroma. `None` for grey.
    pub(crate) fn chroma_shift(&self) -> Option<[u32; 2]> {
        let layout = self.plane.format().layout;
        let packed = layout.packed_chroma().map(|(_, shift)| [shift, 0]);
        self.chroma.as_ref().map(|planes| planes.shift).or(packed).or(layout.is_rgb().then_some([0, 0]))
    }

    /// The input's two chroma components in 8 bits, from column `x` of row `y` of the chroma.
    /// RGB gives half of each other channel's difference from green.
    #[inline(always)]
    pub(crate) fn read_chroma(&self, x: usize, y: usize, [u, v]: [&mut [u8]; 2]) {
        let input = self.input();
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

    /// Paints the pixels that `choose` sets to 1 in each row's flags. Alpha stays. Chroma that
    /// chosen pixels share with others turns green, so that thin lines show, but never black.
    pub(crate) fn paint(&mut self, paint: Paint, mut choose: impl FnMut(usize, &mut [u8])) {
        let format = self.plane.format();
        let (layout, shift) = (format.layout, self.chroma_shift());
        let grey = |channel: usize| match paint {
            Paint::Green if shift.is_none() => 255.0,
            Paint::Green if !layout.is_rgb() => 150.0,
            Paint::Green if layout.weights[channel] > 0.5 => 255.0,
            _ => 0.0,
        };
        let chroma = u16::from(if paint == Paint::Green { 32 } else { NEUTRAL }) << (layout.bits - 8);
        let [across, down] = shift.unwrap_or_default();
        let (mut flags, mut shared) = ([0; MAX_SIDE], [0; MAX_SIDE]);
        let (flags, shared) = (&mut flags[..format.width], &mut shared[..format.width.div_ceil(1 << across)]);
        let join = |a: u8, b: &u8| if paint == Paint::Green { a | b } else { a & b };
        for row in 0..format.height.div_ceil(1 << down) {
            shared.fill((paint == Paint::Black).into());
            for y in row << down..format.height.min((row + 1) << down) {
                choose(y, flags);
                for first in layout.channels() {
                    let site = Site { first, step: layout.per_pixel };
                    layout.scatter(self.plane.row_mut(y), site, flags, format.scale().sample(grey(first)));
                }
                for (shared, flags) in shared.iter_mut().zip(flags.chunks(1 << across)) {
                    *shared = flags.iter().fold(*shared, join);
                }
            }
            if let Some(ChromaPlanes { first, second, .. }) = &mut self.chroma {
                let step = first.format().layout.per_pixel;
                layout.scatter(first.row_mut(row), Site { first: 0, step }, shared, chroma);
                let last = second.as_mut().unwrap_or(first);
                layout.scatter(last.row_mut(row), Site { first: step - 1, step }, shared, chroma);
            } else if let Some((sites, _)) = layout.packed_chroma() {
                for site in sites {
                    layout.scatter(self.plane.row_mut(row), site, shared, chroma);
                }
            }
        }
    }
}
