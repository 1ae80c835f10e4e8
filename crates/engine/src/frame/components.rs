//! Presents each of a picture's two chroma components as a plane of its own, for a stage to filter.

use fearless_simd::{Level, dispatch};
use itertools::izip;

use super::colour::ChromaPlanes;
use super::{Format, Layout, NEUTRAL, Picture, Plane, PlaneMut, Range, Rect, with_codec};

/// YUV's components are worked on where they lie. Those of RGB are made, and held here: half of red's
/// and of blue's difference from luma.
#[derive(Default)]
pub struct Components([Vec<f32>; 2]);

impl Components {
    /// Call it before the picture's luma changes, which may clip a channel.
    pub fn split(&mut self, picture: &Picture<'_>) {
        let input = picture.input();
        let Some(channels) = Channels::of(input.format()) else { return };
        let width = input.width();
        self.0.iter_mut().for_each(|plane| plane.resize(width * input.height(), 0.0));
        let ([red, blue], mut rgb) = (&mut self.0, [(); 3].map(|()| vec![0.0; width]));
        dispatch!(Level::new(), _simd => {
            for (y, (red, blue)) in red.chunks_mut(width).zip(blue.chunks_mut(width)).enumerate() {
                channels.read(input.row(y), &mut rgb);
                for (red, blue, &r, &g, &b) in izip!(red, blue, &rgb[0], &rgb[1], &rgb[2]) {
                    [*red, *blue] = channels.differences([r, g, b]);
                }
            }
        });
    }

    /// Component 0 or 1, in which every sample's value counts. `None` for grey.
    pub fn plane<'a>(&'a mut self, picture: &'a mut Picture<'_>, index: usize) -> Option<PlaneMut<'a>> {
        let luma = picture.plane.format();
        if luma.layout.is_rgb() {
            let format = luma.as_floats();
            return Plane::new(bytemuck::cast_slice_mut(&mut self.0[index]), format.row_bytes(), format).ok();
        }
        let (plane, width, per_pixel, at) = match &mut picture.chroma {
            Some(ChromaPlanes { first, second: Some(second), .. }) => {
                let width = first.width();
                (if index == 0 { first.view_mut() } else { second.view_mut() }, width, 1, 0)
            }
            Some(ChromaPlanes { first, .. }) => {
                let width = first.width();
                (first.view_mut(), width, 2, index)
            }
            None => {
                // A row of odd width ends in half a pair of samples, which is left out.
                let (sites, shift) =
                    luma.layout.packed_chroma().filter(|(_, shift)| luma.width >> shift > 0)?;
                (picture.plane.view_mut(), luma.width >> shift, sites[index].step, sites[index].first)
            }
        };
        let (stride, layout) = (plane.stride(), luma.layout.one_of(per_pixel, at));
        let format = Format { width, layout, range: Range::Full, ..plane.format() };
        Plane::new(plane.into_data(), stride, format).ok()
    }

    /// Gives the pixels of [`Plane::part`] the components as they are now. Their luma stays.
    pub fn merge(&self, picture: &mut Picture<'_>, rect: Rect, row_step: usize) {
        let (pitch, mut part) = (picture.plane.width(), picture.plane.part_mut(rect, row_step));
        let Some(channels) = Channels::of(part.format()) else { return };
        let ([for_red, for_green, for_blue], mut rgb) =
            (channels.weights, [(); 3].map(|()| vec![0.0; rect.width]));
        dispatch!(Level::new(), _simd => for y in 0..rect.height {
            let [red, blue] = self.0.each_ref().map(|plane| &plane[(rect.y + y * row_step) * pitch + rect.x..]);
            channels.read(part.row(y), &mut rgb);
            let [r, g, b] = &mut rgb;
            for (red, blue, r, g, b) in izip!(red, blue, r, g, b) {
                let [old_red, old_blue] = channels.differences([*r, *g, *b]);
                let (redder, bluer) = (2.0 * (red - old_red), 2.0 * (blue - old_blue));
                (*r, *g, *b) = (*r + redder, *g - (for_red * redder + for_blue * bluer) / for_green, *b + bluer);
            }
            channels.write(part.row_mut(y), &rgb);
        });
    }
}

impl Layout {
    /// Takes sample `at` of every `per_pixel` for luma.
    fn one_of(self, per_pixel: usize, at: usize) -> Self {
        Self { bits: self.bits, ..Self::luma(self.sample, per_pixel, at) }
    }
}

/// The three channels of a row of RGB. Which of the outer two is red does not matter.
struct Channels {
    formats: [Format; 3],
    weights: [f32; 3],
}

impl Channels {
    fn of(format: Format) -> Option<Self> {
        let layout = format.layout;
        let first = layout.channels().next().filter(|_| layout.is_rgb())?;
        let places = [first, first + 1, first + 2];
        Some(Self {
            formats: places.map(|at| Format { layout: layout.one_of(layout.per_pixel, at), ..format }),
            weights: places.map(|at| layout.weights[at]),
        })
    }

    #[inline(always)]
    fn read(&self, row: &[u8], rgb: &mut [Vec<f32>; 3]) {
        for (&format, levels) in self.formats.iter().zip(rgb) {
            with_codec!(format, codec => codec.read(row, levels, 0.0));
        }
    }

    #[inline(always)]
    fn write(&self, row: &mut [u8], rgb: &[Vec<f32>; 3]) {
        for (&format, levels) in self.formats.iter().zip(rgb) {
            with_codec!(format, codec => codec.write(row, levels, 0.0));
        }
    }

    #[inline(always)]
    fn differences(&self, [r, g, b]: [f32; 3]) -> [f32; 2] {
        let luma = self.weights[0] * r + self.weights[1] * g + self.weights[2] * b;
        [(r - luma) / 2.0 + f32::from(NEUTRAL), (b - luma) / 2.0 + f32::from(NEUTRAL)]
    }
}
