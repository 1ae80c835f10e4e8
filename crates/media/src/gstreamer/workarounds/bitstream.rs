//! The range that VP9 and AV1 state, which GStreamer 1.22 drops unless they name a colour matrix too.

use crate::gstreamer::bits::Bits;
use crate::gstreamer::vp9::KeyFrame;

/// Whether the first packet of a stream of this media type says that its range is full.
pub(crate) fn has_full_range(kind: &str, packet: &[u8]) -> Option<bool> {
    match kind {
        "video/x-vp9" => KeyFrame::parse(packet).map(|frame| frame.has_full_range),
        "video/x-av1" => of_av1(Bits::new(sequence_header(packet)?)),
        _ => None,
    }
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
            bits.golomb()?;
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
