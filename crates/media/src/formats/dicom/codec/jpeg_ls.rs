//! JPEG-LS (ITU-T T.87), lossless and near-lossless, in all three ways of interleaving colour.
//!
//! Single letters are the standard's own: a sample's neighbours are `a` to the left, `b` above,
//! `c` above left and `d` above right.

use anyhow::{Result, bail, ensure};

use super::markers::{Bits, CUT_SHORT, JPEG_LS, Picture, RESTART_INTERVAL, SCAN, Scan};
use crate::formats::dicom::layout::Layout;

const PRESETS: u8 = 0xF8;
const APP8: u8 = 0xE8;
const BY_SAMPLE: u8 = 2;
const MALFORMED: &str = "the JPEG-LS data is malformed";

/// The number of bits in the length of a run, as runs get longer.
const RUN_BITS: [u32; 32] =
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15];

pub(super) fn decode(picture: &Picture<'_>, layout: &Layout) -> Result<Vec<u16>> {
    let mut values = vec![0; layout.pixels() * layout.samples];
    let (mut presets, mut interval, mut seen) = ([0; 5], 0, vec![false; layout.samples]);
    for segment in &picture.segments {
        match (segment.marker, segment.body) {
            (PRESETS, [1, words @ ..]) => {
                for (preset, &word) in presets.iter_mut().zip(words.as_chunks().0) {
                    *preset = u16::from_be_bytes(word).into();
                }
            }
            (PRESETS, _) | (APP8, [b'm', b'r', b'f', b'x', 1..=255]) => {
                bail!("JPEG-LS with a mapping table or a colour transform is not supported")
            }
            (RESTART_INTERVAL, _) => interval = segment.number(),
            (SCAN, header) => {
                let scan = picture.scan(header, &mut seen)?;
                let [near, interleave, dropped] = scan.parameters;
                ensure!(interleave <= BY_SAMPLE && dropped == 0, MALFORMED);
                let coding = Coding::new(picture.bits, near.into(), presets)?;
                let rows = if interval == 0 { layout.height } else { interval };
                let parts = values.chunks_mut(rows * layout.width * layout.samples);
                for (part, bits) in parts.zip(segment.intervals(JPEG_LS)) {
                    Decoder::new(coding, bits).rows(part, &scan, layout)?;
                }
            }
            _ => {}
        }
    }
    ensure!(!seen.contains(&false), CUT_SHORT);
    Ok(values)
}

/// The parameters of a scan.
#[derive(Clone, Copy)]
struct Coding {
    largest: i64,
    /// By how much a sample may be off.
    near: i64,
    thresholds: [i64; 3],
    /// The count at which a context's sums are halved.
    reset: i64,
    /// How many different errors there are, and the bits that takes.
    range: i64,
    error_bits: u32,
    /// Of a code, in bits.
    longest: u32,
}

impl Coding {
    /// A preset of zero stands for the default.
    fn new(bits: u32, near: i64, [largest, t1, t2, t3, reset]: [i64; 5]) -> Result<Self> {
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
    fn context(&self, [a, b, c, d]: [i64; 4]) -> i64 {
        let class = |slope: i64| {
            let above = self.thresholds.iter().filter(|&&threshold| slope.abs() >= threshold).count();
            if slope.abs() <= self.near { 0 } else { slope.signum() * (1 + above as i64) }
        };
        81 * class(d - b) + 9 * class(b - c) + class(c - a)
    }

    #[inline]
    fn sample(&self, predicted: i64, error: i64) -> i64 {
        let step = 2 * self.near + 1;
        let value = predicted + error * step;
        let wraps = i64::from(value < -self.near) - i64::from(value > self.largest + self.near);
        (value + wraps * self.range * step).clamp(0, self.largest)
    }
}

/// What has been learnt of the errors in one context.
#[derive(Clone, Copy)]
struct Statistics {
    count: i64,
    magnitudes: i64,
    /// Their sum. At the end of a run, how many were negative.
    bias: i64,
    correction: i64,
}

impl Statistics {
    #[inline]
    fn add(&mut self, magnitude: i64, bias: i64, reset: i64) {
        let halving = u32::from(self.count == reset);
        self.magnitudes = (self.magnitudes + magnitude) >> halving;
        self.bias = (self.bias + bias) >> halving;
        self.count = (self.count >> halving) + 1;
    }

    /// The parameter of the Golomb code.
    #[inline]
    fn low_bits(&self, extra: i64) -> u32 {
        (0..32).find(|k| self.count << k >= self.magnitudes + extra).unwrap_or(32)
    }
}

/// Two rows of one component, each with a sample to spare at both ends.
#[derive(Clone)]
struct Rows {
    above: Vec<i64>,
    current: Vec<i64>,
}

impl Rows {
    fn advance(&mut self) {
        std::mem::swap(&mut self.above, &mut self.current);
        let end = self.above.len() - 1;
        (self.current[0], self.above[end]) = (self.above[1], self.above[end - 1]);
    }

    #[inline]
    fn around(&self, x: usize) -> [i64; 4] {
        [self.current[x - 1], self.above[x], self.above[x - 1], self.above[x + 1]]
    }
}

struct Decoder<'a> {
    coding: Coding,
    bits: Bits<'a>,
    regular: [Statistics; 365],
    run_ends: [Statistics; 2],
}

impl<'a> Decoder<'a> {
    fn new(coding: Coding, bits: Bits<'a>) -> Self {
        let fresh =
            Statistics { count: 1, magnitudes: ((coding.range + 32) / 64).max(2), bias: 0, correction: 0 };
        Self { coding, bits, regular: [fresh; 365], run_ends: [fresh; 2] }
    }

    fn rows(&mut self, values: &mut [u16], scan: &Scan, layout: &Layout) -> Result<()> {
        let blank = vec![0; layout.width + 2];
        let mut planes = vec![Rows { above: blank.clone(), current: blank }; scan.components.len()];
        let together = if scan.parameters[1] == BY_SAMPLE { planes.len() } else { 1 };
        let mut run_indices = [0; 3];
        for row in values.chunks_mut(layout.width * layout.samples) {
            planes.iter_mut().for_each(Rows::advance);
            for (planes, run_index) in planes.chunks_mut(together).zip(&mut run_indices) {
                self.row(planes, layout.width, run_index)?;
            }
            self.bits.check()?;
            for (plane, &(component, _)) in planes.iter().zip(&scan.components) {
                let samples = row[component..].iter_mut().step_by(layout.samples);
                samples.zip(&plane.current[1..]).for_each(|(sample, &value)| *sample = value as u16);
            }
        }
        Ok(())
    }

    /// One row of components that are interleaved by sample, or of one alone.
    fn row(&mut self, planes: &mut [Rows], width: usize, run_index: &mut usize) -> Result<()> {
        let mut x = 1;
        while x <= width {
            let mut contexts = [0; 3];
            for (context, plane) in contexts.iter_mut().zip(&*planes) {
                *context = self.coding.context(plane.around(x));
            }
            if contexts != [0; 3] {
                for (plane, context) in planes.iter_mut().zip(contexts) {
                    plane.current[x] = self.regular(context, plane.around(x))?;
                }
                x += 1;
                continue;
            }
            let run = self.run(width + 1 - x, run_index)?;
            for plane in &mut *planes {
                let value = plane.current[x - 1];
                plane.current[x..x + run].fill(value);
            }
            x += run;
            if x <= width {
                let is_alone = planes.len() == 1;
                for plane in &mut *planes {
                    plane.current[x] = self.run_end(plane.around(x), is_alone, RUN_BITS[*run_index])?;
                }
                *run_index = run_index.saturating_sub(1);
                x += 1;
            }
        }
        Ok(())
    }

    #[inline]
    fn golomb(&mut self, low_bits: u32, longest: u32) -> Result<i64> {
        let mut zeros = self.bits.peek().leading_zeros().min(24);
        self.bits.take(zeros);
        while self.bits.take(1) == 0 {
            zeros += 1;
            ensure!(zeros < longest, MALFORMED);
        }
        let value = if zeros + self.coding.error_bits + 1 < longest {
            i64::from(zeros) << low_bits | i64::from(self.bits.take(low_bits))
        } else {
            i64::from(self.bits.take(self.coding.error_bits)) + 1
        };
        ensure!(value <= 2 * self.coding.range, MALFORMED);
        Ok(value)
    }

    #[inline]
    fn regular(&mut self, context: i64, [a, b, c, _]: [i64; 4]) -> Result<i64> {
        let Coding { near, reset, largest, longest, .. } = self.coding;
        let (sign, index) = (if context < 0 { -1 } else { 1 }, context.unsigned_abs() as usize);
        let mut seen = self.regular[index];
        let predicted = ((a + b - c).clamp(a.min(b), a.max(b)) + sign * seen.correction).clamp(0, largest);
        let low_bits = seen.low_bits(0);
        let code = self.golomb(low_bits, longest)?;
        let leans_negative = near == 0 && low_bits == 0 && 2 * seen.bias <= -seen.count;
        let error = if (code % 2 == 1) != leans_negative { !(code / 2) } else { code / 2 };

        seen.add(error.abs(), error * (2 * near + 1), reset);
        if seen.bias <= -seen.count {
            seen.bias = (seen.bias + seen.count).max(1 - seen.count);
            seen.correction = (seen.correction - 1).max(-128);
        } else if seen.bias > 0 {
            seen.bias = (seen.bias - seen.count).min(0);
            seen.correction = (seen.correction + 1).min(127);
        }
        self.regular[index] = seen;
        Ok(self.coding.sample(predicted, sign * error))
    }

    /// The length of a run, where `room` samples are left in the row.
    fn run(&mut self, room: usize, index: &mut usize) -> Result<usize> {
        let mut run = 0;
        while run < room {
            if self.bits.take(1) == 0 {
                run += self.bits.take(RUN_BITS[*index]) as usize;
                ensure!(run < room, MALFORMED);
                break;
            }
            run += 1 << RUN_BITS[*index];
            if run <= room {
                *index = (*index + 1).min(RUN_BITS.len() - 1);
            }
        }
        Ok(run.min(room))
    }

    /// The sample that ends a run.
    fn run_end(&mut self, [a, b, ..]: [i64; 4], is_alone: bool, run_bits: u32) -> Result<i64> {
        let is_flat = is_alone && (a - b).abs() <= self.coding.near;
        let (flat, seen) = (i64::from(is_flat), self.run_ends[usize::from(is_flat)]);
        let low_bits = seen.low_bits(flat * (seen.count / 2));
        let code = self.golomb(low_bits, self.coding.longest - run_bits - 1)?;
        let (magnitude, is_odd) = ((code + flat + 1) / 2, (code + flat) % 2 == 1);
        let error =
            if is_odd == (low_bits != 0 || 2 * seen.bias >= seen.count) { -magnitude } else { magnitude };
        self.run_ends[usize::from(is_flat)].add((code + 1 - flat) / 2, (error < 0).into(), self.coding.reset);
        Ok(match is_flat {
            true => self.coding.sample(a, error),
            false => self.coding.sample(b, if b < a { -error } else { error }),
        })
    }
}
