//! A layer's 3x3 convolution, which is where the CPU's time goes.
//!
//! Rows are made two at a time by Winograd's F(2, 3) down the columns: four sums of input rows,
//! each convolved along the row alone, give both. That takes 12 products in place of 18.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use itertools::iproduct;
use rayon::prelude::*;

use crate::device::sheet::{Row, Sheet, with_scratch};
use crate::device::simd::{Each, WIDEST, load, store};
use crate::network::{GROUP, Layer, MOST_INPUTS};

/// How each of the four terms weighs a kernel's three rows.
const TERMS: [[f32; 3]; 4] = [[1.0, 0.0, 0.0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]];
const MOST_TAPS: usize = 3 * MOST_INPUTS;

/// The weights by term, group of outputs, input and column.
fn transform(layer: &Layer) -> Vec<[f32; GROUP]> {
    let mut taps = Vec::with_capacity(TERMS.len() * layer.weights.len() / (3 * GROUP));
    for (term, first) in iproduct!(TERMS, (0..layer.outputs).step_by(GROUP)) {
        for input in 0..layer.inputs {
            let kernels: [_; GROUP] = std::array::from_fn(|i| layer.kernel(first + i, input));
            taps.extend(
                [0, 1, 2].each(|dx| kernels.each(|k| (0..3).map(|dy| term[dy] * k[3 * dy + dx]).sum())),
            );
        }
    }
    taps
}

/// Both sheets have the layer's size.
pub(super) fn convolve(level: Level, layer: &Layer, input: &Sheet, output: &mut Sheet) {
    let (weights, pitch) = (layer.transformed.get_or_init(|| transform(layer)), input.pitch());
    let offsets: [u32; MOST_TAPS] =
        std::array::from_fn(|tap| (WIDEST + tap / 3 * pitch + tap % 3 - 1) as u32);
    output.par_groups::<2>().for_each(|mut rows| {
        with_scratch(WIDEST + layer.inputs.max(layer.outputs) * pitch, |[sums, a, b, c, d]| {
            dispatch!(level, simd => {
                let vectors = input.size()[0].div_ceil(lanes(simd));
                let products = [a, b, c, d];
                for (term, weights) in weights.chunks(weights.len() / TERMS.len()).enumerate() {
                    sum_rows(simd, term, input, rows[0].y, &mut sums[..WIDEST + layer.inputs * pitch]);
                    for (group, weights) in weights.chunks(3 * layer.inputs).enumerate() {
                        let taps = Taps { sums, offsets: &offsets[..weights.len()], weights };
                        taps.along_row(simd, vectors, &mut products[term][GROUP * group * pitch..], pitch);
                    }
                }
                combine(simd, layer, input, &products, &mut rows);
            });
        });
    });
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// One term's input for rows `y` and `y + 1`: every channel, with the zeros before and after each.
#[inline(always)]
fn sum_rows<S: Simd>(simd: S, term: usize, input: &Sheet, y: usize, sums: &mut [f32]) {
    let (first, second, sign) = [(-1, 1, -1.0), (0, 1, 1.0), (1, 0, -1.0), (0, 2, -1.0)][term];
    let [first, second] =
        [first, second].each(|down| &input.onward(y, 0, [-(WIDEST as isize), down])[..sums.len()]);
    for i in 0..sums.len() / S::f32s::LEN {
        store::<S>(load(simd, second, i).mul_add(sign, load(simd, first, i)), sums, i);
    }
}

/// Where each tap of a group of outputs reads, in rising order, and its weights.
struct Taps<'a> {
    sums: &'a [f32],
    offsets: &'a [u32],
    weights: &'a [[f32; GROUP]],
}

impl Taps<'_> {
    /// Writes one line of `products` for each output of the group.
    #[inline(always)]
    fn along_row<S: Simd>(&self, simd: S, vectors: usize, products: &mut [f32], pitch: usize) {
        for pair in 0..vectors / 2 {
            self.tile::<S, 2>(simd, 2 * pair * S::f32s::LEN, products, pitch);
        }
        if vectors % 2 == 1 {
            self.tile::<S, 1>(simd, (vectors - 1) * S::f32s::LEN, products, pitch);
        }
    }

    /// Does `N` vectors from cell `at` on. A group by two vectors is enough sums to hide a product's
    /// latency. With more, the compiler spills some on AVX2, which halves the speed.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the sums must stay in registers")]
    fn tile<S: Simd, const N: usize>(&self, simd: S, at: usize, products: &mut [f32], pitch: usize) {
        let (cells, len) = (&self.sums[at..], N * S::f32s::LEN);
        assert!(self.offsets[self.offsets.len() - 1] as usize + len <= cells.len());
        let mut sums = [[S::f32s::splat(simd, 0.0); N]; GROUP];
        for tap in 0..self.offsets.len().min(self.weights.len()) {
            let start = self.offsets[tap] as usize;
            // SAFETY: the offsets rise, and the assertion covers the last.
            let line = unsafe { std::slice::from_raw_parts(cells.as_ptr().add(start), len) };
            for output in 0..GROUP {
                for i in 0..N {
                    sums[output][i] = load(simd, line, i).mul_add(self.weights[tap][output], sums[output][i]);
                }
            }
        }
        for output in 0..GROUP {
            let line = &mut products[output * pitch + at..][..len];
            for i in 0..N {
                store::<S>(sums[output][i], line, i);
            }
        }
    }
}

#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    layer: &Layer,
    input: &Sheet,
    products: &[&mut [f32]; 4],
    rows: &mut [Row<'_>; 2],
) {
    let ([width, height], floor) = (input.size(), layer.floor);
    let (len, biases) = (width.next_multiple_of(S::f32s::LEN), &layer.biases);
    for (parity, row) in rows.iter_mut().enumerate().filter(|(_, row)| row.y < height) {
        let sign = [1.0, -1.0][parity];
        for (output, &bias) in biases.iter().enumerate() {
            let [a, b, c] = [0, 1, 2].each(|term| &products[parity + term][output * input.pitch()..][..len]);
            let target = &mut row.line(output)[..len];
            for i in 0..len / S::f32s::LEN {
                let sum = (load(simd, b, i) + load(simd, c, i)).mul_add(sign, load(simd, a, i) + bias);
                store::<S>(sum.max(floor), target, i);
            }
        }
    }
}
