//! A frame as samples, and as the bytes that the search compares.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::device::padded::with_scratch;
use crate::frame::PlaneRef;
use crate::ops::temporal::layout::{Layout, MARGIN};
use crate::ops::temporal::motion::{BLOCK, SHRINK, Vector};
use crate::ops::temporal::sample;
use crate::ops::temporal::sample::UNKNOWN;
use crate::scene::Area;

#[derive(Default)]
pub(super) struct Padded<T> {
    pub layout: Layout,
    values: Vec<T>,
}

impl<T: Copy + Default + Send> Padded<T> {
    pub fn reset(&mut self, layout: Layout) {
        self.layout = layout;
        self.values.clear();
        self.values.resize(layout.pixels(), T::default());
    }

    /// All from `place` on.
    #[inline(always)]
    pub fn onward(&self, place: Vector) -> &[T] {
        &self.values[self.layout.index(place)..]
    }

    /// Bands of `rows` rows. Each starts at its first pixel, past the margin.
    pub fn par_bands(&mut self, rows: usize) -> impl IndexedParallelIterator<Item = &mut [T]> {
        let (pitch, height) = (self.layout.pitch(), self.layout.size[1]);
        self.values[MARGIN * pitch + MARGIN..][..height * pitch].par_chunks_mut(rows * pitch)
    }
}

#[derive(Default)]
pub(super) struct Picture {
    pub samples: Padded<i16>,
    pub bytes: Padded<u8>,
    pub coarse: Padded<u8>,
}

impl Picture {
    pub fn reset(&mut self, layout: Layout) {
        self.samples.reset(layout);
        self.bytes.reset(layout);
        self.coarse.reset(layout.coarse());
    }

    pub fn read(&mut self, level: Level, plane: PlaneRef<'_>, area: &Area) {
        let pitch = self.samples.layout.pitch();
        self.update(level, |top, samples| {
            with_scratch(plane.width(), |[grey]| {
                let grey = &mut grey[..plane.width()];
                dispatch!(level, _simd => for (y, row) in (top..plane.height()).zip(samples.chunks_mut(pitch)) {
                    plane.read_row(y, grey, 0.0);
                    row.iter_mut().zip(&*grey).for_each(|(sample, &grey)| *sample = sample::of_grey(grey));
                    for (sample, &inside) in row.iter_mut().zip(area.mask_row(y).unwrap_or_default()) {
                        *sample = if inside == 1 { *sample } else { UNKNOWN };
                    }
                });
            });
        });
    }

    /// Brings the bytes up to date with the samples.
    pub fn shrink(&mut self, level: Level) {
        self.update(level, |_, _| {});
    }

    /// `fill` is given the first row's number and the samples of each band, before it is shrunk.
    fn update(&mut self, level: Level, fill: impl Fn(usize, &mut [i16]) + Sync) {
        let (layout, coarse_pitch) = (self.samples.layout, self.coarse.layout.pitch());
        let bands = (
            self.samples.par_bands(BLOCK),
            self.bytes.par_bands(BLOCK),
            self.coarse.par_bands(BLOCK / SHRINK),
        );
        bands.into_par_iter().enumerate().for_each(|(index, (samples, bytes, coarse))| {
            fill(index * BLOCK, samples);
            dispatch!(level, _simd => {
                bytes.iter_mut().zip(&*samples).for_each(|(byte, &sample)| *byte = sample::byte(sample));
                for (rows, coarse) in bytes.chunks(SHRINK * layout.pitch()).zip(coarse.chunks_mut(coarse_pitch)) {
                    shrink_row(rows, layout.pitch(), &mut coarse[..layout.size[0] / SHRINK]);
                }
            });
        });
    }
}

/// It takes the four bytes across as one word, so that nothing has to be shuffled.
#[inline(always)]
fn shrink_row(rows: &[u8], pitch: usize, coarse: &mut [u8]) {
    const EVEN_BYTES: u32 = 0x00FF_00FF;
    let len = coarse.len();
    let words = |row: usize| &rows[row * pitch..].as_chunks::<SHRINK>().0[..len];
    let rows = [words(0), words(1), words(2), words(3)];
    for x in 0..len {
        let (mut pairs, mut zeros) = (0_u32, 0);
        for row in rows {
            let word = u32::from_ne_bytes(row[x]);
            pairs = pairs.wrapping_add(word & EVEN_BYTES).wrapping_add((word >> 8) & EVEN_BYTES);
            // Only a byte that is 0 gains its top bit when 1 is taken from it.
            zeros |= word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080;
        }
        let mean = (pairs & 0xFFFF).wrapping_add(pairs >> 16).wrapping_add(8) / 16;
        coarse[x] = if zeros == 0 { mean as u8 } else { 0 };
    }
}
