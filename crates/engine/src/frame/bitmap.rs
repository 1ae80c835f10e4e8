//! A bit for each pixel.

use fearless_simd::{Level, dispatch};

/// The lowest bit of a word is its leftmost pixel. Bits beyond the width are clear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bitmap {
    size: [usize; 2],
    pub words: Vec<u64>,
}

impl Bitmap {
    /// With every bit clear.
    pub fn new(size: [usize; 2]) -> Self {
        Self { size, words: vec![0; size[0].div_ceil(64) * size[1]] }
    }

    /// Clears every bit.
    pub fn reset(&mut self, size: [usize; 2]) -> &mut Self {
        self.size = size;
        self.words.clear();
        self.words.resize(self.pitch() * size[1], 0);
        self
    }

    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// Words in a row.
    pub fn pitch(&self) -> usize {
        self.size[0].div_ceil(64)
    }

    pub fn row(&self, y: usize) -> &[u64] {
        &self.words[y * self.pitch()..][..self.pitch()]
    }

    pub fn get(&self, [x, y]: [usize; 2]) -> bool {
        self.row(y)[x / 64] >> (x % 64) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, x: usize, y: usize) {
        self.set_run(x, y, 1);
    }

    /// Sets the bits of `pattern`, the lowest at column `x`. They must all lie in one word.
    #[inline(always)]
    pub fn set_run(&mut self, x: usize, y: usize, pattern: u64) {
        let at = y * self.pitch() + x / 64;
        self.words[at] |= pattern << (x % 64);
    }

    /// Sets the bits of row `y` whose `flags` are 1. The others are 0.
    pub fn pack(&mut self, y: usize, flags: &[u8]) {
        let (eights, rest) = flags.as_chunks::<8>();
        for (index, &eight) in eights.iter().enumerate() {
            self.set_run(8 * index, y, gathered(eight));
        }
        (8 * eights.len()..).zip(rest).for_each(|(x, &flag)| self.set_run(x, y, flag.into()));
    }

    /// The inverse of [`Bitmap::pack`], from column `left` on, which is a multiple of 8.
    pub fn unpack(&self, left: usize, y: usize, flags: &mut [u8]) {
        const { assert!(cfg!(target_endian = "little")) };
        let bytes = &bytemuck::cast_slice::<_, u8>(self.row(y))[left / 8..];
        let (eights, rest) = flags.as_chunks_mut::<8>();
        eights.iter_mut().zip(bytes).for_each(|(eight, &bits)| *eight = spread(bits).to_le_bytes());
        rest.copy_from_slice(
            &spread(bytes.get(eights.len()).copied().unwrap_or(0)).to_le_bytes()[..rest.len()],
        );
    }

    /// Calls `visit` with the column of each bit that is set in row `y`.
    #[inline(always)]
    pub fn visit(&self, y: usize, mut visit: impl FnMut(usize)) {
        for (index, mut word) in self.row(y).iter().copied().enumerate() {
            while word != 0 {
                visit(64 * index + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    pub fn count(&self) -> u64 {
        // The baseline instruction set has no instruction for it.
        dispatch!(Level::new(), _simd => self.words.iter().map(|word| u64::from(word.count_ones())).sum())
    }
}

/// A bit for each of eight bytes of 0 or 1.
#[inline(always)]
fn gathered(flags: [u8; 8]) -> u64 {
    u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// A word of a [`Bitmap`], from flags of 0 or 1.
#[inline(always)]
pub(crate) fn packed(flags: &[u8; 64]) -> u64 {
    flags.as_chunks().0.iter().rev().fold(0, |word, &eight| word << 8 | gathered(eight))
}

/// A byte of 0 or 1 for each of eight bits.
#[inline(always)]
pub(super) fn spread(bits: u8) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    (((u64::from(bits) * ONES) & 0x8040_2010_0804_0201) + 0x7F * ONES) >> 7 & ONES
}

/// The middle one of three words in a row, with every bit set that is within `reach` of a set one.
#[inline(always)]
pub(crate) fn dilated([before, word, after]: [u64; 3], reach: usize) -> u64 {
    (1..=reach)
        .fold(word, |wide, by| wide | word << by | word >> by | before >> (64 - by) | after << (64 - by))
}
