//! The choice of instruction set, and the vector operations that `fearless_simd` lacks.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, i16x16};

use crate::error::{Error, Result};

/// Set this to the name of an instruction set to use it in place of the best one.
const CAP_VARIABLE: &str = "DESPECKLE_SIMD";

/// Floats in the widest vector of any instruction set.
pub(crate) const WIDEST: usize = 16;

pub(crate) fn name(level: Level) -> &'static str {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "x86_64")]
        Level::Sse4_2(_) => "sse4.2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "baseline",
    }
}

/// Every instruction set that this processor has, the best first.
pub fn available() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(best.as_avx2().map(Level::Avx2).into_iter().chain(best.as_sse4_2().map(Level::Sse4_2)));
    levels.push(Level::baseline());
    levels.dedup_by_key(|level| name(*level));
    levels
}

pub fn chosen() -> Result<Level> {
    let Ok(wanted) = std::env::var(CAP_VARIABLE) else { return Ok(Level::new()) };
    let levels = available();
    let found = levels.iter().copied().find(|&level| name(level) == wanted);
    found.ok_or_else(|| Error::unknown(CAP_VARIABLE, &wanted, levels.into_iter().map(name)))
}

/// [`chosen`], for work that belongs to no lane. A wrong name is reported when the lanes open.
pub(crate) fn usual() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| chosen().unwrap_or_else(|_| Level::new()));
    *LEVEL
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, f32x8, f32x16, i16x16, i32x8, i32x16, kernel, u8x16};

    kernel!(
        #[inline(always)]
        pub fn rsqrt_8(simd: Avx2, x: &[f32]) -> f32x8<Avx2> {
            _mm256_rsqrt_ps(f32x8::from_slice(simd, x).into()).simd_into(simd)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn rsqrt_16(simd: Avx512, x: &[f32]) -> f32x16<Avx512> {
            _mm512_rsqrt14_ps(f32x16::from_slice(simd, x).into()).simd_into(simd)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn mulhrs_16(simd: Avx2, a: &[i16], b: &[i16]) -> i16x16<Avx2> {
            let (a, b) = (i16x16::from_slice(simd, a), i16x16::from_slice(simd, b));
            _mm256_mulhrs_epi16(a.into(), b.into()).simd_into(simd)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn widen_8(simd: Avx2, bytes: &[u8]) -> i32x8<Avx2> {
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytemuck::pod_read_unaligned(bytes))).simd_into(simd)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn widen_16(simd: Avx512, bytes: &[u8]) -> i32x16<Avx512> {
            _mm512_cvtepu8_epi32(u8x16::from_slice(simd, bytes).into()).simd_into(simd)
        }
    );
}

/// Vector number `index` of `floats`.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, floats: &[f32], index: usize) -> S::f32s {
    assert!(index < floats.len() / S::f32s::LEN);
    // SAFETY: the assertion keeps the vector inside the slice. Unlike a range's own check, the
    // compiler can hoist it out of a loop.
    S::f32s::from_slice(simd, unsafe {
        floats.get_unchecked(index * S::f32s::LEN..(index + 1) * S::f32s::LEN)
    })
}

/// The inverse of [`load`].
#[inline(always)]
pub(crate) fn store<S: Simd>(vector: S::f32s, floats: &mut [f32], index: usize) {
    assert!(index < floats.len() / S::f32s::LEN);
    // SAFETY: as in `load`.
    vector.store_slice(unsafe { floats.get_unchecked_mut(index * S::f32s::LEN..(index + 1) * S::f32s::LEN) });
}

/// The place of one vector in each of many lines.
///
/// Given a plain index, the compiler steps a pointer along every line, runs out of registers, and spends a
/// third of the loop on moving them about. It cannot see how this grows, so it uses one offset for all.
#[derive(Clone, Copy)]
pub(crate) struct Place<S: Simd> {
    pub simd: S,
    index: usize,
    /// In floats.
    offset: usize,
}

impl<S: Simd> Place<S> {
    /// Of vector number `index`.
    #[inline(always)]
    pub fn new(simd: S, index: usize) -> Self {
        Self { simd, index, offset: opaque(index * S::f32s::LEN) }
    }

    /// Each vector of `len` floats.
    #[inline(always)]
    pub fn all(simd: S, len: usize) -> Places<S> {
        Places { simd, next: 0, count: len / S::f32s::LEN }
    }

    #[inline(always)]
    pub fn load(self, floats: &[f32]) -> S::f32s {
        assert!(self.index < floats.len() / S::f32s::LEN);
        // SAFETY: `offset` is `index` vectors, so the assertion keeps the vector inside the slice.
        S::f32s::from_slice(self.simd, unsafe {
            std::slice::from_raw_parts(floats.as_ptr().add(self.offset), S::f32s::LEN)
        })
    }

    #[inline(always)]
    pub fn load_each<const N: usize>(self, lines: [&[f32]; N]) -> [S::f32s; N] {
        lines.each(
            #[inline(always)]
            |line| self.load(line),
        )
    }

    /// [`Place::load`], for a walk through more than the cache holds: it also asks for what comes 1 KB later.
    #[inline(always)]
    pub fn load_onward(self, floats: &[f32]) -> S::f32s {
        prefetch(floats.as_ptr().wrapping_add(self.offset).wrapping_add(256));
        self.load(floats)
    }

    /// Asks for this place of a line that is needed later.
    #[inline(always)]
    pub fn prefetch(self, floats: &[f32]) {
        prefetch(floats.as_ptr().wrapping_add(self.offset));
    }

    #[inline(always)]
    pub fn store(self, vector: S::f32s, floats: &mut [f32]) {
        assert!(self.index < floats.len() / S::f32s::LEN);
        // SAFETY: as in `load`.
        vector.store_slice(unsafe {
            std::slice::from_raw_parts_mut(floats.as_mut_ptr().add(self.offset), S::f32s::LEN)
        });
    }
}

pub(crate) struct Places<S: Simd> {
    simd: S,
    next: usize,
    count: usize,
}

impl<S: Simd> Iterator for Places<S> {
    type Item = Place<S>;

    #[inline(always)]
    fn next(&mut self) -> Option<Place<S>> {
        let index = self.next;
        if index >= self.count {
            return None;
        }
        self.next += 1;
        Some(Place::new(self.simd, index))
    }
}

#[inline(always)]
fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch faults at no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// `value`, but the compiler does not know that. Unlike `black_box`, it leaves all else in registers.
#[inline(always)]
fn opaque(value: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    let value = {
        let mut value = value;
        // SAFETY: it has no instruction.
        unsafe {
            std::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags))
        };
        value
    };
    value
}

/// A vector's worth of bytes, each in a lane of its own.
#[inline(always)]
pub(crate) fn widen<S: Simd>(simd: S, bytes: &[u8]) -> S::i32s {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(token) => S::i32s::from_slice(simd, x86::widen_16(token, bytes).as_slice()),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(token) => S::i32s::from_slice(simd, x86::widen_8(token, bytes).as_slice()),
        _ => S::i32s::from_fn(simd, |lane| bytes[lane].into()),
    }
}

/// `share` of `value`, rounded. `share` is in 2⁻¹⁵.
#[inline(always)]
pub(crate) fn fraction_of<S: Simd>(simd: S, value: i16x16<S>, share: i16x16<S>) -> i16x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = simd.level().as_avx2() {
        return i16x16::from_slice(
            simd,
            x86::mulhrs_16(token, value.as_slice(), share.as_slice()).as_slice(),
        );
    }
    i16x16::from_fn(simd, |i| ((i32::from(value[i]) * i32::from(share[i]) + (1 << 14)) >> 15) as i16)
}

/// `top / sqrt(x)` to at least 11 bits, without the divider where that is faster.
#[inline(always)]
pub(crate) fn rough_over_root<S: Simd>(simd: S, top: S::f32s, x: S::f32s) -> S::f32s {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(token) => {
            top * S::f32s::from_slice(simd, x86::rsqrt_16(token, x.as_slice()).as_slice())
        }
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(token) => top * S::f32s::from_slice(simd, x86::rsqrt_8(token, x.as_slice()).as_slice()),
        _ => top / x.sqrt(),
    }
}

/// `1 / x` to at least 11 bits, which NEON's estimate does not reach.
#[inline(always)]
pub(crate) fn rough_reciprocal<S: Simd>(x: S::f32s) -> S::f32s {
    if cfg!(target_arch = "x86_64") { x.approximate_recip() } else { x.recip() }
}

/// Adding this to a float leaves the nearest integer in its low bits.
pub(crate) const ROUND: f32 = 12_582_912.0;

/// 2 to the power of `x`, to 6 digits, for x up to 0. It stops at 2⁻⁶⁰, short of denormals, which are slow.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(x: S::f32s) -> S::f32s {
    let x = x.max(-60.0);
    let whole = x + ROUND;
    let rest = x - (whole - ROUND);
    let power = rest
        .mul_add(0.001_321_87, 0.009_671_74)
        .mul_add(rest, 0.055_508_9)
        .mul_add(rest, 0.240_222_4)
        .mul_add(rest, LN_2);
    S::f32s::from_bits(power.mul_add(rest, 1.0).to_bits() + (whole.to_bits() << 23))
}

/// The logarithm to base 2 of a positive `x`, to 6 decimals.
#[inline(always)]
pub(crate) fn log2<S: Simd>(x: S::f32s) -> S::f32s {
    // Splits x into a power of 2 and a factor between √½ and √2.
    const ROOT_HALF: u32 = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits() + (1_f32.to_bits() - ROOT_HALF);
    let (exponent, factor) =
        ((shifted >> 23).to_float::<S::f32s>(), S::f32s::from_bits((shifted & 0x7F_FFFF) + ROOT_HALF));
    let t = (factor - 1.0) / (factor + 1.0);
    let series = (t * t).mul_add(1.0 / 7.0, 1.0 / 5.0).mul_add(t * t, 1.0 / 3.0).mul_add(t * t, 1.0);
    (series * t).mul_add(2.0 * LOG2_E, exponent - 127.0)
}

/// An array's `map`, but always inlined, so that it can stand in or near an inner loop.
pub(crate) trait Each<T, const N: usize> {
    fn each<U: Copy>(self, change: impl Fn(T) -> U) -> [U; N];
}

impl<T: Copy, const N: usize> Each<T, N> for [T; N] {
    #[inline(always)]
    fn each<U: Copy>(self, change: impl Fn(T) -> U) -> [U; N] {
        let mut changed = [change(self[0]); N];
        for i in 1..N {
            changed[i] = change(self[i]);
        }
        changed
    }
}

/// Floats whose first is on a cache line's boundary, as is every 16th after it.
#[derive(Clone, Default)]
pub(crate) struct Aligned(Vec<Line>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; WIDEST]);

impl Aligned {
    /// Holds at least `len` floats afterwards, each of them `value`.
    pub fn reset(&mut self, len: usize, value: f32) {
        self.0.clear();
        self.0.resize(len.div_ceil(WIDEST), Line([value; WIDEST]));
    }
}

impl std::ops::Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl std::ops::DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
