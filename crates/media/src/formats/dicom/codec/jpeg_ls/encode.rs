//! Encodes a frame without loss, as one scan in which colours take turns row by row.

use anyhow::Result;

use super::PRESETS;
use super::model::{Coding, RUN_BITS, Rows, Statistics};
use crate::formats::dicom::codec::Raster;
use crate::formats::dicom::codec::markers::{JPEG_LS, SCAN};

pub fn encode(raster: &Raster<'_>) -> Result<Vec<u8>> {
    let Raster { width, samples, sample_bytes, .. } = *raster;
    // Decoders take the size of a sample from its precision.
    let bits = raster.bits.max(if sample_bytes == 1 { 2 } else { 9 });
    let coding = Coding::new(bits, 0, [0; 5])?;
    let fresh = Statistics::new(&coding);
    let output = BitWriter { bytes: header(raster, bits, &coding), pending: 0, count: 0 };
    let mut encoder = Encoder { coding, output, regular: [fresh; 365], run_ends: [fresh; 2] };
    let mut planes = vec![(Rows::new(width), 0); samples];
    for row in raster.bytes.chunks(width * samples * sample_bytes) {
        for (component, (plane, run_index)) in planes.iter_mut().enumerate() {
            plane.advance();
            let values = row.chunks(sample_bytes).skip(component).step_by(samples);
            for (value, bytes) in plane.current[1..].iter_mut().zip(values) {
                *value = i64::from(u16::from_le_bytes([bytes[0], bytes[sample_bytes - 1]])) & coding.largest;
            }
            encoder.row(plane, width, run_index);
        }
    }
    Ok([&encoder.output.finish()[..], b"\xFF\xD9"].concat())
}

fn header(raster: &Raster<'_>, bits: u32, coding: &Coding) -> Vec<u8> {
    let mut bytes = b"\xFF\xD8".to_vec();
    let mut segment = |marker: u8, parts: &[&[u8]]| {
        let body = parts.concat();
        bytes.extend([[0xFF, marker], (body.len() as u16 + 2).to_be_bytes()].concat());
        bytes.extend(body);
    };
    let count = raster.samples as u8;
    let [height, width] = [raster.height, raster.width].map(|side| (side as u16).to_be_bytes());
    let components = Vec::from_iter((1..=count).flat_map(|id| [id, 0x11, 0]));
    segment(JPEG_LS, &[&[bits as u8], &height, &width, &[count], &components]);
    // Some decoders get the defaults wrong for more than 12 bits.
    if bits > 12 {
        let [t1, t2, t3] = coding.thresholds;
        let presets = [coding.largest, t1, t2, t3, coding.reset].map(|preset| (preset as u16).to_be_bytes());
        segment(PRESETS, &[&[1], presets.as_flattened()]);
    }
    let components = Vec::from_iter((1..=count).flat_map(|id| [id, 0]));
    segment(SCAN, &[&[count], &components, &[0, u8::from(count > 1), 0]]);
    bytes
}

struct Encoder {
    coding: Coding,
    output: BitWriter,
    regular: [Statistics; 365],
    run_ends: [Statistics; 2],
}

impl Encoder {
    fn row(&mut self, plane: &Rows, width: usize, run_index: &mut usize) {
        let mut x = 1;
        while x <= width {
            let around = plane.around(x);
            let context = self.coding.context(around);
            if context != 0 {
                self.regular(context, around, plane.current[x]);
                x += 1;
                continue;
            }
            let run = plane.current[x..=width].iter().take_while(|&&value| value == around[0]).count();
            x += run;
            self.run(run, x > width, run_index);
            if x <= width {
                self.run_end(plane.around(x), plane.current[x], RUN_BITS[*run_index]);
                *run_index = run_index.saturating_sub(1);
                x += 1;
            }
        }
    }

    /// The error nearest to zero that leads to the same sample.
    fn wrapped(&self, error: i64) -> i64 {
        let half = self.coding.range / 2;
        ((error + half) & self.coding.largest) - half
    }

    #[inline]
    fn golomb(&mut self, code: i64, low_bits: u32, longest: u32) {
        let (zeros, most) = (code >> low_bits, longest - self.coding.error_bits - 1);
        let (zeros, rest, length) = match zeros < i64::from(most) {
            true => (zeros as u32, code & ((1 << low_bits) - 1), low_bits),
            false => (most, code - 1, self.coding.error_bits),
        };
        self.output.put(1, zeros + 1);
        self.output.put(rest as u64, length);
    }

    #[inline]
    fn regular(&mut self, context: i64, around: [i64; 4], value: i64) {
        let (sign, index) = (context.signum(), context.unsigned_abs() as usize);
        let seen = self.regular[index];
        let error = self.wrapped(sign * (value - seen.predict(around, sign, &self.coding)));
        let low_bits = seen.low_bits(0);
        let is_odd = (error < 0) != seen.leans_negative(low_bits, &self.coding);
        self.golomb(2 * error.max(!error) + i64::from(is_odd), low_bits, self.coding.longest);
        self.regular[index].learn(error, &self.coding);
    }

    fn run(&mut self, mut length: usize, ends_row: bool, index: &mut usize) {
        while length >= 1 << RUN_BITS[*index] {
            self.output.put(1, 1);
            length -= 1 << RUN_BITS[*index];
            *index = (*index + 1).min(RUN_BITS.len() - 1);
        }
        if !ends_row {
            self.output.put(length as u64, RUN_BITS[*index] + 1);
        } else if length > 0 {
            self.output.put(1, 1);
        }
    }

    /// The sample that ends a run.
    fn run_end(&mut self, [a, b, ..]: [i64; 4], value: i64, run_bits: u32) {
        let (flat, seen) = (i64::from(a == b), self.run_ends[usize::from(a == b)]);
        let error = self.wrapped(if b < a { b - value } else { value - b });
        let low_bits = seen.low_bits(flat * (seen.count / 2));
        let is_odd = error != 0 && (error < 0) == seen.run_end_leans_negative(low_bits);
        let code = 2 * error.abs() - flat - i64::from(is_odd);
        self.golomb(code, low_bits, self.coding.longest - run_bits - 1);
        self.run_ends[usize::from(a == b)].add((code + 1 - flat) / 2, (error < 0).into(), self.coding.reset);
    }
}

/// A byte that follows 0xFF holds only seven bits, so that the two are no marker.
struct BitWriter {
    bytes: Vec<u8>,
    /// Its lowest `count` bits are not written yet.
    pending: u64,
    count: u32,
}

impl BitWriter {
    /// `length` is at most 56.
    #[inline]
    fn put(&mut self, value: u64, length: u32) {
        (self.pending, self.count) = (self.pending << length | value, self.count + length);
        while self.count >= self.room() {
            let room = self.room();
            self.count -= room;
            self.bytes.push((self.pending >> self.count) as u8 & (u8::MAX >> (8 - room)));
        }
    }

    /// How many bits the next byte holds.
    #[inline]
    fn room(&self) -> u32 {
        if self.bytes.last() == Some(&0xFF) { 7 } else { 8 }
    }

    fn finish(mut self) -> Vec<u8> {
        if self.count > 0 || self.room() == 7 {
            self.put(0, self.room() - self.count);
        }
        self.bytes
    }
}
