//! The prediction and the statistics, which the encoder and the decoder keep in step.

use anyhow::{Result, ensure};

use super::MALFORMED;

/// The number of bits in the length of a run, as runs get longer.
pub(super) const RUN_BITS: [u32; 32] =
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The parameters of a scan.
#[derive(Clone, Copy)]
pub(super) struct Coding {
    pub largest: i64,
    /// By how much a sample may be off.
    pub near: i64,
    pub thresholds: [i64; 3],
    /// The count at which a context's sums are halved.
    pub reset: i64,
    /// How many different errors there are, and the bits that takes.
    pub range: i64,
    pub error_bits: u32,
    /// Of a code, in bits.
    pub longest: u32,
}

impl Coding {
    /// A preset of zero stands for the default.
    pub fn new(bits: u32, near: i64, [largest, t1, t2, t3, reset]: [i64; 5]) -> Result<Self> {
        let or = |preset, default| if preset == 0 { default } else { preset };
        let largest = or(largest, (1 << bits) - 1);
        ensure!(near <= largest / 2, MALFORMED);
        let mut floor = near + 1;
        let thresholds =
            [(t1, 3, 2, 3), (t2, 7, 3, 5), (t3, 21, 4, 7)].map(|(preset, basic, least, slope)| {
                let scaled = match largest {
                    128.. => (largest.min(4095) + 128) / 256 * (basic - least) + least + slope * near,
                    _ => (basic / (256 / (largest + 1)) + slope * near).max(least),
                };
                floor = or(preset, if (floor..=largest).contains(&scaled) { scaled } else { floor });
                floor
            });
        let range = (largest + 2 * near) / (2 * near + 1) + 1;
        let (error_bits, bits) = ((range - 1).ilog2() + 1, (largest.ilog2() + 1).max(2));
        let longest = 2 * (bits + bits.max(8));
        Ok(Self { largest, near, thresholds, reset: or(reset, 64), range, error_bits, longest })
    }

    /// The context of a sample: zero in a flat place, and negative for a mirror image.
    #[inline]
    pub fn context(&self, [a, b, c, d]: [i64; 4]) -> i64 {
        let class = |slope: i64| {
            let above = self.thresholds.iter().filter(|&&threshold| slope.abs() >= threshold).count();
            if slope.abs() <= self.near { 0 } else { slope.signum() * (1 + above as i64) }
        };
        81 * class(d - b) + 9 * class(b - c) + class(c - a)
    }

    #[inline]
    pub fn sample(&self, predicted: i64, error: i64) -> i64 {
        let step = 2 * self.near + 1;
        let value = predicted + error * step;
        let wraps = i64::from(value < -self.near) - i64::from(value > self.largest + self.near);
        (value + wraps * self.range * step).clamp(0, self.largest)
    }
}

/// What has been learnt of the errors in one context.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    pub count: i64,
    pub magnitudes: i64,
    /// Their sum. At the end of a run, how many were negative.
    pub bias: i64,
    pub correction: i64,
}

impl Statistics {
    pub fn new(coding: &Coding) -> Self {
        Self { count: 1, magnitudes: ((coding.range + 32) / 64).max(2), bias: 0, correction: 0 }
    }

    /// The sample that its neighbours lead one to expect. `sign` is that of the context.
    #[inline]
    pub fn predict(&self, [a, b, c, _]: [i64; 4], sign: i64, coding: &Coding) -> i64 {
        ((a + b - c).clamp(a.min(b), a.max(b)) + sign * self.correction).clamp(0, coding.largest)
    }

    /// Whether a negative error gets the shorter code of its pair.
    #[inline]
    pub fn leans_negative(&self, low_bits: u32, coding: &Coding) -> bool {
        coding.near == 0 && low_bits == 0 && 2 * self.bias <= -self.count
    }

    /// The same at the end of a run.
    pub fn run_end_leans_negative(&self, low_bits: u32) -> bool {
        low_bits != 0 || 2 * self.bias >= self.count
    }

    /// Takes in the error of a sample outside a run.
    #[inline]
    pub fn learn(&mut self, error: i64, coding: &Coding) {
        self.add(error.abs(), error * (2 * coding.near + 1), coding.reset);
        if self.bias <= -self.count {
            self.bias = (self.bias + self.count).max(1 - self.count);
            self.correction = (self.correction - 1).max(-128);
        } else if self.bias > 0 {
            self.bias = (self.bias - self.count).min(0);
            self.correction = (self.correction + 1).min(127);
        }
    }

    #[inline]
    pub fn add(&mut self, magnitude: i64, bias: i64, reset: i64) {
        let halving = u32::from(self.count == reset);
        self.magnitudes = (self.magnitudes + magnitude) >> halving;
        self.bias = (self.bias + bias) >> halving;
        self.count = (self.count >> halving) + 1;
    }

    /// The parameter of the Golomb code.
    #[inline]
    pub fn low_bits(&self, extra: i64) -> u32 {
        (0..32).find(|k| self.count << k >= self.magnitudes + extra).unwrap_or(32)
    }
}

/// Two rows of one component, each with a sample to spare at both ends.
#[derive(Clone)]
pub(super) struct Rows {
    pub above: Vec<i64>,
    pub current: Vec<i64>,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { above: vec![0; width + 2], current: vec![0; width + 2] }
    }

    pub fn advance(&mut self) {
        std::mem::swap(&mut self.above, &mut self.current);
        let end = self.above.len() - 1;
        (self.current[0], self.above[end]) = (self.above[1], self.above[end - 1]);
    }

    #[inline]
    pub fn around(&self, x: usize) -> [i64; 4] {
        [self.current[x - 1], self.above[x], self.above[x - 1], self.above[x + 1]]
    }
}
