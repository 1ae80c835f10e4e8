//! The range that VP9 and AV1 state, which GStreamer 1.22 drops unless they name a colour matrix too.

/// Whether the first packet of a stream of this media type says that its range is full.
pub(crate) fn has_full_range(kind: &str, packet: &[u8]) -> Option<bool> {
    match kind {
        "video/x-vp9" => of_vp9(Bits(packet, 0)),
        "video/x-av1" => of_av1(Bits(sequence_header(packet)?, 0)),
        _ => None,
    }
}

/// Bytes, and how many of their bits have been read.
struct Bits<'a>(&'a [u8], usize);

impl Bits<'_> {
    fn flag(&mut self) -> Option<bool> {
        self.1 += 1;
        Some(self.0.get((self.1 - 1) / 8)? << ((self.1 - 1) % 8) >= 0x80)
    }

    fn number(&mut self, bits: usize) -> Option<usize> {
        (0..bits).try_fold(0, |number, _| Some(number << 1 | usize::from(self.flag()?)))
    }

    fn skip(&mut self, bits: usize) {
        self.1 += bits;
    }

    /// Skips a flag, and the `bits` that follow if it is set.
    fn skip_optional(&mut self, bits: usize) -> Option<bool> {
        self.flag().inspect(|&is_present| self.skip(if is_present { bits } else { 0 }))
    }
}

/// The uncompressed header of a key frame.
fn of_vp9(mut bits: Bits<'_>) -> Option<bool> {
    const SYNC_CODE: usize = 0x49_83_42;
    const RGB: usize = 7;
    bits.skip(2);
    let profile = bits.number(1)? + 2 * bits.number(1)?;
    bits.skip(usize::from(profile == 3) + 4);
    bits.number(24).filter(|&code| code == SYNC_CODE)?;
    bits.skip(usize::from(profile >= 2));
    Some(bits.number(3)? == RGB || bits.flag()?)
}

fn sequence_header(mut units: &[u8]) -> Option<&[u8]> {
    loop {
        let header = *units.first()?;
        let rest = units.get(1 + usize::from(header & 4 != 0)..).filter(|_| header & 2 != 0)?;
        let digits = 1 + rest.iter().take(4).position(|&byte| byte < 0x80)?;
        let size = rest[..digits].iter().rfold(0, |size, &byte| size << 7 | usize::from(byte & 0x7F));
        let (payload, later) = rest[digits..].split_at_checked(size)?;
        if header >> 3 == 1 {
            return Some(payload);
        }
        units = later;
    }
}

fn of_av1(mut bits: Bits<'_>) -> Option<bool> {
    const SRGB: usize = 0x01_0D_00;
    let (profile, _, is_reduced) = (bits.number(3)?, bits.flag()?, bits.flag()?);
    if is_reduced {
        bits.skip(5)
    } else {
        skip_operating_points(&mut bits)?
    }
    let size_bits = bits.number(4)? + bits.number(4)? + 2;
    bits.skip(size_bits);
    if !is_reduced {
        // Frame ids, seven coding tools, order hints, and screen content with its integer motion.
        bits.skip_optional(7)?;
        bits.skip(7);
        let has_order_hints = bits.skip_optional(2)?;
        if (bits.flag()? || bits.flag()?) && !bits.flag()? {
            bits.skip(1);
        }
        bits.skip(if has_order_hints { 3 } else { 0 });
    }
    bits.skip(if is_reduced { 6 } else { 3 });
    bits.skip_optional(usize::from(profile == 2))?;
    let is_grey = profile != 1 && bits.flag()?;
    let is_srgb = bits.flag()? && bits.number(24)? == SRGB;
    Some(is_srgb && !is_grey || bits.flag()?)
}

fn skip_operating_points(bits: &mut Bits<'_>) -> Option<()> {
    let mut delay_bits = None;
    if bits.skip_optional(64)? {
        if bits.flag()? {
            let zeros = std::iter::from_fn(|| bits.flag()).position(|is_one| is_one)?;
            bits.skip(zeros);
        }
        if bits.flag()? {
            delay_bits = Some(bits.number(5)? + 1);
            bits.skip(42);
        }
    }
    let has_display_delays = bits.flag()?;
    for _ in 0..=bits.number(5)? {
        bits.skip(12);
        let has_tier = bits.number(5)? > 7;
        bits.skip(has_tier.into());
        for length in delay_bits.map(|delay| 2 * delay + 1).into_iter().chain(has_display_delays.then_some(4))
        {
            bits.skip_optional(length)?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;

    #[test]
    fn a_damaged_packet_gets_an_answer() {
        for (kind, packet) in [
            ("video/x-vp9", &b"\x82\x49\x83\x42\x10\x03\xf0\x02\xf6"[..]),
            ("video/x-av1", b"\x12\x00\x0a\x0a\x00\x00\x00\x02\xaf\xf7\x9b\x5f\x21\x08"),
        ] {
            assert_eq!(has_full_range(kind, packet), Some(true), "{kind}");
            assert!(
                mutants::of(packet)
                    .take(1000)
                    .filter(|bytes| has_full_range(kind, bytes) != Some(true))
                    .count()
                    > 100
            );
        }
    }
}
