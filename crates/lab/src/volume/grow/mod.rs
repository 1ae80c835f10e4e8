//! Region growing: the voxels of a range that can be reached from seeds, face to face.
//!
//! The range is tested as slices arrive, so a volume takes one bit for each voxel. Both devices then
//! work on runs of bits, in a time that does not depend on how far the region winds.

mod cpu;
mod cuda;
pub mod reference;

use despeckle_engine::Result;
use despeckle_engine::device::Device;

const WORD: usize = u64::BITS as usize;

/// A set of voxels. Each row begins a word, at its lowest bit, and is padded with zeros.
#[derive(Clone)]
pub struct Mask {
    width: usize,
    height: usize,
    words: Vec<u64>,
}

impl Mask {
    /// With no slices yet.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, words: Vec::new() }
    }

    /// Adds a slice, of those `samples` that pass `test`.
    pub fn push<T: Copy>(&mut self, samples: &[T], test: impl Fn(T) -> bool) {
        assert_eq!(samples.len(), self.width * self.height);
        for piece in samples.chunks(self.width).flat_map(|row| row.chunks(WORD)) {
            // By way of bytes, so that the test vectorises.
            let mut flags = [0; WORD];
            flags.iter_mut().zip(piece).for_each(|(flag, &sample)| *flag = test(sample).into());
            self.words.push(pack(flags));
        }
    }

    pub fn count(&self) -> u64 {
        self.words.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Each slice as bytes: `label` for the members, and 0 for the rest.
    pub fn slices(&self, label: u8) -> impl Iterator<Item = Vec<u8>> {
        self.words.chunks(self.slice_words()).map(move |words| {
            let mut slice = vec![0; self.width * self.height];
            let pieces = slice.chunks_mut(self.width).flat_map(|row| row.chunks_mut(WORD));
            for (piece, word) in pieces.zip(words).filter(|(_, word)| **word != 0) {
                piece.iter_mut().zip(0..).for_each(|(byte, bit)| *byte = label * (word >> bit & 1) as u8);
            }
            slice
        })
    }

    fn row_words(&self) -> usize {
        self.width.div_ceil(WORD)
    }

    fn slice_words(&self) -> usize {
        self.row_words() * self.height
    }

    /// The number of a voxel's bit among all the words, if it is a member.
    fn member(&self, [x, y, z]: [usize; 3]) -> Option<usize> {
        let word = self.words.chunks(self.slice_words()).nth(z)?.get(y * self.row_words() + x / WORD)?;
        (x < self.width && word >> (x % WORD) & 1 == 1)
            .then(|| (z * self.height + y) * self.row_words() * WORD + x)
    }
}

/// Turns bytes of 0 and 1 into bits.
fn pack(flags: [u8; WORD]) -> u64 {
    // The product gathers the low bits of eight bytes in its top byte.
    let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |word, eight| word << 8 | byte(eight))
}

/// A device, ready to grow regions.
pub struct Grower(Option<cuda::Grower>);

impl Grower {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self(match device {
            Device::Cpu(_) => None,
            Device::Cuda(gpu) => Some(cuda::Grower::new(gpu)?),
        }))
    }

    /// The parts of `open` that hold a seed. Seeds that are not in `open` add nothing.
    pub fn grow(&mut self, open: Mask, seeds: &[[usize; 3]]) -> Result<Mask> {
        let seeds = Vec::from_iter(seeds.iter().filter_map(|&seed| open.member(seed)));
        match &mut self.0 {
            Some(gpu) => gpu.grow(open, &seeds),
            None => Ok(cpu::grow(open, &seeds)),
        }
    }
}
