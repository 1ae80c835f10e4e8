//! Recognises a container's family, and measures the elements that it is made of.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::mp4::BoxHeader;

/// Enough for the longest header of an element, which is Ogg's.
type Head = [u8; 27 + 255];

/// The length of the element that starts with `head`, or of its header if its children are to be
/// walked. `None` ends the walk.
pub(super) type ElementSize = fn(head: &Head) -> Option<u64>;

/// How a container's bytes are divided.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Riff,
    Matroska,
    Flv,
    Ogg,
    Asf,
    /// H.264, HEVC or MPEG video with no container.
    Bare,
    /// Packets of one size, which has room for a time before each in some.
    Transport {
        size: u64,
    },
    /// Frames of one size for NTSC, and another for PAL.
    Dv {
        size: u64,
    },
    /// Elements that state their own lengths. `start` is at or near the start of many.
    Elements {
        measure: ElementSize,
        start: &'static [u8],
    },
}

impl Layout {
    pub fn of(head: &Head) -> Self {
        let elements = |measure, start| Self::Elements { measure, start };
        match *head {
            [b'R', b'I', b'F', b'F', ..] => Self::Riff,
            [0x1A, 0x45, 0xDF, 0xA3, ..] => Self::Matroska,
            [b'F', b'L', b'V', ..] => Self::Flv,
            [b'O', b'g', b'g', b'S', ..] => Self::Ogg,
            [0x30, 0x26, 0xB2, 0x75, ..] => Self::Asf,
            [0x06, 0x0E, 0x2B, 0x34, ..] => elements(mxf_triplet, &[0x06, 0x0E, 0x2B, 0x34]),
            [0, 0, 1, 0xBA, ..] => elements(program_stream_packet, &[0, 0, 1, 0xBA]),
            [0x1F, 0x07, 0x00, system, ..] => {
                Self::Dv { size: if system < 0x80 { 120_000 } else { 144_000 } }
            }
            [0x47, ..] if head[188] == 0x47 => Self::Transport { size: 188 },
            [_, _, _, _, 0x47, ..] if head[196] == 0x47 => Self::Transport { size: 192 },
            [0, 0, 1, ..] | [0, 0, 0, 1, ..] if iso_box(head).is_none() => Self::Bare,
            _ => elements(iso_box, b"\x10mfhd"),
        }
    }
}

pub(super) fn head_at(file: &File, at: u64, len: u64) -> io::Result<Head> {
    let mut head: Head = [0; _];
    let available = len.saturating_sub(at).min(head.len() as u64) as usize;
    file.read_exact_at(&mut head[..available], at).map(|()| head)
}

/// Flash video, with the size that follows each tag and the file's header.
pub(super) fn flv_tag(head: &Head) -> Option<u64> {
    match *head {
        [b'F', b'L', b'V', ..] => Some(9 + 4),
        [8 | 9 | 18, a, b, c, ..] => Some(11 + u64::from(u32::from_be_bytes([0, a, b, c])) + 4),
        _ => None,
    }
}

/// A key, a length in BER, and a value.
fn mxf_triplet(head: &Head) -> Option<u64> {
    let digits = head[17..25].get(..usize::from(head[16].saturating_sub(0x80)))?;
    let long = digits.iter().fold(0, |len, &byte| len << 8 | u64::from(byte));
    let len = if digits.is_empty() { u64::from(head[16] & 0x7F) } else { long };
    head.starts_with(&[0x06, 0x0E, 0x2B, 0x34]).then(|| len.saturating_add(17 + digits.len() as u64))
}

/// MPEG-1 and MPEG-2 files.
fn program_stream_packet(head: &Head) -> Option<u64> {
    match *head {
        [0, 0, 1, 0xBA, version, ..] => {
            Some(if version >> 6 == 1 { 14 + u64::from(head[13] & 7) } else { 12 })
        }
        [0, 0, 1, 0xBB..=0xFF, high, low, ..] => Some(6 + u64::from(u16::from_be_bytes([high, low]))),
        _ => None,
    }
}

pub(super) fn ogg_page(head: &Head) -> Option<u64> {
    let segments = &head[27..][..head[26].into()];
    head.starts_with(b"OggS").then(|| 27 + segments.iter().map(|&len| 1 + u64::from(len)).sum::<u64>())
}

/// Windows Media's header and data.
pub(super) fn asf_object(head: &Head) -> Option<u64> {
    let size = u64::from_le_bytes(*head[16..].first_chunk()?);
    (head[1..4] == [0x26, 0xB2, 0x75] && size >= 24).then_some(size)
}

/// MP4 and QuickTime. Phones append trailers that are no boxes, so only known kinds count.
fn iso_box(head: &Head) -> Option<u64> {
    const KINDS: [&[u8]; 12] = [
        b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"free", b"skip", b"wide", b"uuid", b"sidx", b"styp",
        b"meta",
    ];
    let BoxHeader { name, size, .. } = BoxHeader::parse(head)?;
    size.filter(|&size| size >= 8 && KINDS.contains(&&name[..]))
}

/// AVI. A writer that could not seek leaves all ones for the size.
pub(super) fn riff_chunk(head: &Head) -> Option<u64> {
    let size = u32::from_le_bytes(*head[4..].first_chunk()?);
    (head.starts_with(b"RIFF") && size != u32::MAX).then(|| 8 + u64::from(size))
}

/// Matroska and WebM. An element of unknown size, as live writers leave, is entered.
pub(super) fn ebml_element(head: &Head) -> Option<u64> {
    // Those of a file, of its segment, and of a cluster.
    const IDS: [u32; 19] = [
        0x1A45DFA3, 0x18538067, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1F43B675, 0x1C53BB6B, 0x1941A469,
        0x1043A770, 0x1254C367, 0xEC, 0xBF, 0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF,
    ];
    let id_len = Some(head[0].leading_zeros() as usize + 1).filter(|&len| len <= 4)?;
    IDS.contains(&(u32::from_be_bytes(*head.first_chunk()?) >> (32 - 8 * id_len))).then_some(())?;
    let size_len = Some(head[id_len].leading_zeros() as usize + 1).filter(|&len| len <= 8)?;
    let all_ones = (1 << (7 * size_len)) - 1;
    let size =
        head[id_len..][..size_len].iter().fold(0, |size, &byte| size << 8 | u64::from(byte)) & all_ones;
    Some((id_len + size_len) as u64 + if size == all_ones { 0 } else { size })
}
