//! Reads the headers of compressed video, bit by bit.

/// Bytes, and how many of their bits have been read.
#[derive(Clone)]
pub(super) struct Bits<'a>(&'a [u8], usize);

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes, 0)
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.1 += 1;
        Some(self.0.get((self.1 - 1) / 8)? << ((self.1 - 1) % 8) >= 0x80)
    }

    pub fn number(&mut self, bits: usize) -> Option<usize> {
        (0..bits).try_fold(0, |number, _| Some(number << 1 | usize::from(self.flag()?)))
    }

    /// A number in exponential Golomb code.
    pub fn golomb(&mut self) -> Option<usize> {
        let zeros = std::iter::from_fn(|| self.flag()).take(32).position(|is_one| is_one)?;
        Some((1 << zeros) - 1 + self.number(zeros)?)
    }

    pub fn skip(&mut self, bits: usize) {
        self.1 += bits;
    }

    /// Skips a flag, and the `bits` that follow if it is set.
    pub fn skip_optional(&mut self, bits: usize) -> Option<bool> {
        self.flag().inspect(|&is_present| self.skip(if is_present { bits } else { 0 }))
    }
}
