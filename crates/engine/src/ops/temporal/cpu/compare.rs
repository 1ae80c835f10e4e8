//! The cost of a vector, which is most of the search's time.

use fearless_simd::Simd;

use super::picture::Padded;
use crate::ops::temporal::motion;
use crate::ops::temporal::motion::{NO_MATCH, Vector, WINDOW, Window};

type Rows = [[u8; WINDOW[0]]; WINDOW[1]];

/// A window of the present frame.
pub(super) struct Template {
    window: Window,
    rows: Rows,
    known: u32,
}

impl Template {
    #[inline(always)]
    pub fn new(bytes: &Padded<u8>, window: Window) -> Self {
        let (from, stride) = (bytes.onward(window.corner), window.row_step * bytes.layout.pitch());
        let (mut rows, mut known) = (Rows::default(), [0_u8; WINDOW[0]]);
        for (y, row) in rows.iter_mut().enumerate() {
            row.copy_from_slice(&from[y * stride..][..WINDOW[0]]);
            known.iter_mut().zip(row).for_each(|(known, byte)| *known = known.wrapping_add((*byte).min(1)));
        }
        Self { window, rows, known: known.into_iter().map(u32::from).fold(0, u32::wrapping_add) }
    }

    #[inline(always)]
    pub fn cost<S: Simd>(&self, simd: S, past: &Padded<u8>, [dx, dy]: Vector) -> u32 {
        if self.known == 0 {
            return NO_MATCH;
        }
        let Window { corner: [x, y], row_step } = self.window;
        let (past, stride) = (past.onward([x + dx, y + dy]), row_step * past.layout.pitch());
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2()
            && self.known == x86::PIXELS
            && let Some(sum) = x86::compare_known(avx2, &self.rows, past, stride)
        {
            return motion::cost(sum, x86::PIXELS, x86::PIXELS);
        }
        let [sum, common] = compare(simd, &self.rows, past, stride);
        motion::cost(sum, common, self.known)
    }
}

/// The sum of absolute differences over the pixels that both know, and their number.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only x86 has a path of its own"))]
fn compare<S: Simd>(simd: S, rows: &Rows, past: &[u8], stride: usize) -> [u32; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return x86::compare(avx2, rows, past, stride);
    }
    let (mut sums, mut counts) = ([0_u16; WINDOW[0]], [0_u8; WINDOW[0]]);
    for (y, row) in rows.iter().enumerate() {
        for (x, (&a, &b)) in row.iter().zip(&past[y * stride..][..WINDOW[0]]).enumerate() {
            let common = a.min(b) > 0;
            sums[x] = sums[x].wrapping_add(if common { a.abs_diff(b) } else { 0 }.into());
            counts[x] = counts[x].wrapping_add(common.into());
        }
    }
    [sums.map(u32::from), counts.map(u32::from)].map(|columns| columns.into_iter().fold(0, u32::wrapping_add))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::kernel;

    use super::{Rows, WINDOW};

    pub const PIXELS: u32 = (WINDOW[0] * WINDOW[1]) as u32;

    /// The rows of a window that starts at the first byte.
    #[inline(always)]
    fn window(bytes: &[u8], stride: usize) -> impl Iterator<Item = __m256i> {
        assert!(stride <= bytes.len() && (WINDOW[1] - 1) * stride + WINDOW[0] <= bytes.len());
        // SAFETY: the assertion keeps the last row inside `bytes`.
        (0..WINDOW[1]).map(move |y| unsafe {
            bytes.as_ptr().add(y.wrapping_mul(stride)).cast::<__m256i>().read_unaligned()
        })
    }

    kernel!(
        #[inline(always)]
        fn total(_simd: Avx2, quarters: __m256i) -> u64 {
            let halves =
                _mm_add_epi64(_mm256_castsi256_si128(quarters), _mm256_extracti128_si256::<1>(quarters));
            _mm_cvtsi128_si64(_mm_add_epi64(halves, _mm_unpackhi_epi64(halves, halves))) as u64
        }
    );
    kernel!(
        #[inline(always)]
        pub fn compare(simd: Avx2, rows: &Rows, past: &[u8], stride: usize) -> [u32; 2] {
            let zero = _mm256_setzero_si256();
            let (mut sums, mut missing) = (zero, zero);
            for (b, &row) in window(past, stride).zip(rows) {
                let a = bytemuck::cast(row);
                let low = _mm256_min_epu8(a, b);
                let unknown = _mm256_cmpeq_epi8(low, zero);
                let high = _mm256_andnot_si256(unknown, _mm256_max_epu8(a, b));
                sums = _mm256_add_epi64(sums, _mm256_sad_epu8(high, low));
                missing = _mm256_sub_epi8(missing, unknown);
            }
            let both =
                total(simd, _mm256_or_si256(sums, _mm256_slli_epi64::<32>(_mm256_sad_epu8(missing, zero))));
            [both as u32, PIXELS - (both >> 32) as u32]
        }
    );
    // The usual case takes half the work: `rows` are all known. `None` unless the past's are too.
    kernel!(
        #[inline(always)]
        pub fn compare_known(simd: Avx2, rows: &Rows, past: &[u8], stride: usize) -> Option<u32> {
            let zero = _mm256_setzero_si256();
            let (mut sums, mut least) = (zero, _mm256_set1_epi8(-1));
            for (b, &row) in window(past, stride).zip(rows) {
                sums = _mm256_add_epi64(sums, _mm256_sad_epu8(b, bytemuck::cast(row)));
                least = _mm256_min_epu8(least, b);
            }
            let sum = total(simd, sums) as u32;
            (_mm256_movemask_epi8(_mm256_cmpeq_epi8(least, zero)) == 0).then_some(sum)
        }
    );
}
