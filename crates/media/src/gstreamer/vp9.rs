//! The uncompressed header of a VP9 key frame.

use super::bits::Bits;

pub(super) struct KeyFrame<'a> {
    pub has_full_range: bool,
    /// What follows its colours.
    rest: Bits<'a>,
    is_error_resilient: bool,
}

impl<'a> KeyFrame<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        const SYNC_CODE: usize = 0x49_83_42;
        const RGB: usize = 7;
        let mut bits = Bits::new(packet);
        bits.skip(2);
        let profile = bits.number(1)? + 2 * bits.number(1)?;
        bits.skip(usize::from(profile == 3) + 3);
        let is_error_resilient = bits.flag()?;
        bits.number(24).filter(|&code| code == SYNC_CODE)?;
        bits.skip(usize::from(profile >= 2));
        let is_rgb = bits.number(3)? == RGB;
        let has_full_range = is_rgb || bits.flag()?;
        // The odd profiles give their subsampling, and a reserved bit.
        bits.skip(profile % 2 * if is_rgb { 1 } else { 3 });
        Some(Self { has_full_range, rest: bits, is_error_resilient })
    }

    /// It is if its quantizer is 0 in every plane.
    pub fn is_lossless(&self) -> Option<bool> {
        let mut bits = self.rest.clone();
        // The frame's size, the size to show it at, its contexts, and its loop filter with six deltas.
        bits.skip(32);
        bits.skip_optional(32)?;
        bits.skip(if self.is_error_resilient { 2 } else { 4 } + 9);
        if bits.flag()? && bits.flag()? {
            (0..6).try_for_each(|_| bits.skip_optional(7).map(drop))?;
        }
        Some(bits.number(8 + 3)? == 0)
    }
}
