//! A layer's 3x3 convolution, which is where the CPU's time goes.
//!
//! Rows are made four at a time by Winograd's F(4, 3) down the columns: six sums of input rows,
//! each convolved along the row alone, give them all. That takes 18 products in place of 36.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use itertools::iproduct;
use rayon::prelude::*;

use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::simd::{Each, WIDEST, load, store};
use crate::network::{GROUP, Layer, MOST_INPUTS};

const ROWS: usize = 4;
/// How each of the six terms weighs a kernel's three rows.
const TERMS: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];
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

/// Both padded planes have the layer's size.
pub(super) fn convolve(level: Level, layer: &Layer, input: &PaddedPlane, output: &mut PaddedPlane) {
    let (weights, pitch) = (layer.transformed.get_or_init(|| transform(layer)), input.pitch());
    let offsets: [u32; MOST_TAPS] =
        std::array::from_fn(|tap| (WIDEST + tap / 3 * pitch + tap % 3 - 1) as u32);
    output.par_groups::<ROWS>().for_each(|mut rows| {
        let len = WIDEST + layer.inputs.max(layer.outputs) * pitch;
        with_scratch(len, |mut lines: [_; TERMS.len() + 1]| {
            dispatch!(level, simd => {
                let vectors = input.size()[0].div_ceil(lanes(simd));
                // Each term's products go where the sums of the term before it were.
                let [_, sums @ ..] = &mut lines;
                sum_rows(simd, input, rows[0].y, WIDEST + layer.inputs * pitch, sums);
                for (term, weights) in weights.chunks(weights.len() / TERMS.len()).enumerate() {
                    let (products, sums) = lines[term..].split_at_mut(1);
                    for (group, weights) in weights.chunks(3 * layer.inputs).enumerate() {
                        let taps = Taps { sums: sums[0], offsets: &offsets[..weights.len()], weights };
                        taps.along_row(simd, vectors, &mut products[0][GROUP * group * pitch..], pitch);
                    }
                }
                let [products @ .., _] = &lines;
                combine(simd, layer, input, products, &mut rows);
            });
        });
    });
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// Each term's input for the rows from `y` on: `len` floats of every channel, and the zeros around each.
#[inline(always)]
fn sum_rows<S: Simd>(
    simd: S,
    input: &PaddedPlane,
    y: usize,
    len: usize,
    sums: &mut [&mut [f32]; TERMS.len()],
) {
    // The first row below the padded plane is all zeros, and stands in for those after it.
    let below = (input.size()[1] - y) as isize;
    let rows =
        [-1, 0, 1, 2, 3, 4].each(|down| &input.onward(y, 0, [-(WIDEST as isize), below.min(down)])[..len]);
    let mut sums = sums.each_mut().map(|sums| &mut sums[..len]);
    for i in 0..len / S::f32s::LEN {
        let [a, b, c, d, e, f] = rows.each(
            #[inline(always)]
            |row| load(simd, row, i),
        );
        let (even, odd, near, far) = (c.mul_add(-4.0, e), b.mul_add(-4.0, d), e - c, d - b);
        let terms = [
            (a - c).mul_add(4.0, near),
            even + odd,
            even - odd,
            far.mul_add(2.0, near),
            far.mul_add(-2.0, near),
            far.mul_add(-4.0, f - d),
        ];
        for (sums, term) in sums.iter_mut().zip(terms) {
            store::<S>(term, sums, i);
        }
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
    input: &PaddedPlane,
    products: &[&mut [f32]; TERMS.len()],
    rows: &mut [Row<'_>; ROWS],
) {
    let ([width, height], floor) = (input.size(), layer.floor);
    let (len, count) = (width.next_multiple_of(S::f32s::LEN), ROWS.min(height - rows[0].y));
    for (output, &bias) in layer.biases.iter().enumerate() {
        let products = [0, 1, 2, 3, 4, 5].each(|term| &products[term][output * input.pitch()..][..len]);
        let mut targets: [&mut [f32]; ROWS] = Default::default();
        for (target, row) in targets.iter_mut().zip(&mut rows[..count]) {
            *target = &mut row.line(output)[..len];
        }
        for i in 0..len / S::f32s::LEN {
            let [a, b, c, d, e, f] = products.each(
                #[inline(always)]
                |line| load(simd, line, i),
            );
            let (even, odd, far_even, far_odd) = (b + c + bias, b - c + bias, d + e, d - e);
            let sums = [
                a + even + far_even,
                far_odd.mul_add(2.0, odd),
                far_even.mul_add(4.0, even),
                far_odd.mul_add(8.0, odd + f),
            ];
            for (target, sum) in targets.iter_mut().zip(sums) {
                if !target.is_empty() {
                    store::<S>(sum.max(floor), target, i);
                }
            }
        }
    }
}
