//! Decodes lossless and near-lossless scans, in all three ways of interleaving colour.

use anyhow::{Result, bail, ensure};

use super::model::{Coding, RUN_BITS, Rows, Statistics};
use super::{MALFORMED, PRESETS};
use crate::formats::dicom::codec::markers::{
    Bits, CUT_SHORT, JPEG_LS, Picture, RESTART_INTERVAL, SCAN, Scan,
};
use crate::formats::dicom::layout::Layout;

const APP8: u8 = 0xE8;
const BY_SAMPLE: u8 = 2;

pub fn decode(picture: &Picture<'_>, layout: &Layout) -> Result<Vec<u16>> {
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

struct Decoder<'a> {
    coding: Coding,
    bits: Bits<'a>,
    regular: [Statistics; 365],
    run_ends: [Statistics; 2],
}

impl<'a> Decoder<'a> {
    fn new(coding: Coding, bits: Bits<'a>) -> Self {
        let fresh = Statistics::new(&coding);
        Self { coding, bits, regular: [fresh; 365], run_ends: [fresh; 2] }
    }

    fn rows(&mut self, values: &mut [u16], scan: &Scan, layout: &Layout) -> Result<()> {
        let mut planes = vec![Rows::new(layout.width); scan.components.len()];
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
    fn regular(&mut self, context: i64, around: [i64; 4]) -> Result<i64> {
        let (sign, index) = (if context < 0 { -1 } else { 1 }, context.unsigned_abs() as usize);
        let seen = self.regular[index];
        let low_bits = seen.low_bits(0);
        let code = self.golomb(low_bits, self.coding.longest)?;
        let is_negative = (code % 2 == 1) != seen.leans_negative(low_bits, &self.coding);
        let error = if is_negative { !(code / 2) } else { code / 2 };
        self.regular[index].learn(error, &self.coding);
        Ok(self.coding.sample(seen.predict(around, sign, &self.coding), sign * error))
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
        let error = if is_odd == seen.run_end_leans_negative(low_bits) { -magnitude } else { magnitude };
        self.run_ends[usize::from(is_flat)].add((code + 1 - flat) / 2, (error < 0).into(), self.coding.reset);
        Ok(match is_flat {
            true => self.coding.sample(a, error),
            false => self.coding.sample(b, if b < a { -error } else { error }),
        })
    }
}
