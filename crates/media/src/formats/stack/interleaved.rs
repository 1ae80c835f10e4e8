//! Sequences whose fastest axis is the list of frames, as 3D Slicer writes them. Each voxel has its
//! samples of all frames side by side, so both ways take several passes over a large file.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};
use despeckle_system::interrupt;

use super::header::Header;

/// The most that one pass holds, unless a single frame is larger.
const PASS_BYTES: usize = if cfg!(test) { 100 } else { 256 << 20 };
const LARGEST_FRAME: usize = 1 << 30;
const MAX_FRAMES: usize = 1 << 20;

/// A frame is a picture or a whole volume.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    frames: usize,
    /// In a frame.
    voxels: usize,
    /// In a slice.
    pixels: usize,
    sample_bytes: usize,
}

impl Shape {
    pub fn of(header: &Header) -> Result<Self> {
        let (frames, pixels) = (header.size[header.size.len() - 1], header.size[0] * header.size[1]);
        let (voxels, sample_bytes) = (header.slices() / frames * pixels, header.scalar.bytes());
        ensure!(
            frames <= MAX_FRAMES && voxels * sample_bytes <= LARGEST_FRAME,
            "its sequence is beyond the limits of {MAX_FRAMES} frames of 1 GiB"
        );
        Ok(Self { frames, voxels, pixels, sample_bytes })
    }

    /// `frames` holds one frame after another.
    pub fn interleave(self, frames: &File, to: &mut dyn Write) -> Result<()> {
        let len = self.sample_bytes;
        let band = (PASS_BYTES / (self.frames * len)).max(1);
        for first in (0..self.voxels).step_by(band) {
            let mut part = vec![0; band.min(self.voxels - first) * len];
            let mut mixed = vec![0; part.len() * self.frames];
            for frame in 0..self.frames {
                interrupt::check()?;
                frames.read_exact_at(&mut part, ((frame * self.voxels + first) * len) as u64)?;
                let places = mixed.chunks_exact_mut(len).skip(frame).step_by(self.frames);
                places.zip(part.chunks_exact(len)).for_each(|(place, sample)| place.copy_from_slice(sample));
            }
            to.write_all(&mixed)?;
        }
        Ok(())
    }
}

pub(super) struct Deinterleaver {
    shape: Shape,
    /// The frames of the last pass, and their samples, still interleaved.
    held: Range<usize>,
    samples: Vec<u8>,
}

impl Deinterleaver {
    pub fn new(shape: Shape) -> Self {
        Self { shape, held: 0..0, samples: Vec::new() }
    }

    pub fn holds(&self, slice: usize) -> bool {
        self.held.contains(&(slice * self.shape.pixels / self.shape.voxels))
    }

    /// Takes the next frames from all of the file's samples.
    pub fn pass(&mut self, data: impl Read) -> Result<()> {
        let Shape { frames, voxels, sample_bytes: len, .. } = self.shape;
        let next = self.held.end..frames.min(self.held.end + (PASS_BYTES / (voxels * len)).max(1));
        let (mut data, mut voxel) =
            (BufReader::new(data.take((voxels * frames * len) as u64)), vec![0; frames * len]);
        self.samples.clear();
        for _ in 0..voxels {
            interrupt::check()?;
            data.read_exact(&mut voxel).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => {
                    anyhow::anyhow!("the file is truncated, and each frame lacks a part")
                }
                _ => anyhow::Error::new(error).context("its data is damaged"),
            })?;
            self.samples.extend(&voxel[next.start * len..next.end * len]);
        }
        self.held = next;
        Ok(())
    }

    /// One that it [holds](Self::holds).
    pub fn slice(&self, slice: usize) -> Vec<u8> {
        let Shape { voxels, pixels, sample_bytes, .. } = self.shape;
        let (frame, first) = (slice * pixels / voxels, slice * pixels % voxels);
        let samples =
            self.samples.chunks_exact(sample_bytes).skip(first * self.held.len() + frame - self.held.start);
        samples.step_by(self.held.len()).take(pixels).flatten().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::super::{Geometry, Scalar};
    use super::*;

    #[test]
    fn slices_come_back_from_any_number_of_passes() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..100 {
            let size = (0..random.random_range(3..=4)).map(|_| random.random_range(1..7)).collect();
            let header = Header::new(size, Scalar::I16, Geometry::default());
            let plain: Vec<u8> =
                (0..header.slices() * header.slice_bytes()).map(|_| random.random()).collect();
            let (shape, file, mut mixed) =
                (Shape::of(&header).unwrap(), tempfile::tempfile().unwrap(), Vec::new());
            file.write_all_at(&plain, 0).unwrap();
            shape.interleave(&file, &mut mixed).unwrap();
            assert_eq!(mixed[2 * (shape.frames - 1)..][..2], plain[plain.len() - 2 * shape.voxels..][..2]);
            let mut reader = Deinterleaver::new(shape);
            for (index, slice) in plain.chunks(header.slice_bytes()).enumerate() {
                if !reader.holds(index) {
                    reader.pass(&mixed[..]).unwrap();
                }
                assert_eq!(reader.slice(index), slice, "{:?}", header.size);
            }
        }
    }
}
