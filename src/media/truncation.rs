//! Notices a file that was cut short. Demuxers take the cut for a normal end, so the sizes that a
//! container declares are checked against the file's length.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// A fault after which the frames before it are still good.
#[derive(Debug, thiserror::Error)]
#[error("{0}; --salvage keeps what can be read")]
pub(super) struct Damaged(pub String);

/// The length of the element that starts with `head`, or of its header if its children are to be
/// walked. `None` ends the walk.
type Measure = fn(head: &[u8; 16]) -> Option<u64>;

/// Whether the file ends inside something that it declares.
pub(super) fn is_cut_short(file: &File) -> io::Result<bool> {
    const PACKET: u64 = 188;
    let len = file.metadata()?.len();
    let head_at = |at: u64| {
        let mut head = [0; 16];
        let available = len.saturating_sub(at).min(16) as usize;
        file.read_exact_at(&mut head[..available], at).map(|()| head)
    };
    let head = head_at(0)?;
    let measure: Measure = match (&head[..4], &head[4..8]) {
        (b"RIFF", _) => riff_chunk,
        ([0x1A, 0x45, 0xDF, 0xA3], _) => ebml_element,
        (_, b"ftyp" | b"moov" | b"mdat" | b"wide" | b"free") => iso_box,
        ([0x47, ..], _) if head_at(PACKET)?[0] == 0x47 && head_at(2 * PACKET)?[0] == 0x47 => {
            return Ok(len % PACKET != 0);
        }
        _ => return Ok(false),
    };
    let mut at = 0_u64;
    while at < len {
        let Some(size) = measure(&head_at(at)?) else { return Ok(false) };
        at = at.saturating_add(size);
    }
    Ok(at > len)
}

/// MP4 and QuickTime. Phones append trailers that are no boxes, so only known kinds count.
fn iso_box(head: &[u8; 16]) -> Option<u64> {
    const KINDS: [&[u8]; 12] = [
        b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"free", b"skip", b"wide", b"uuid", b"sidx", b"styp",
        b"meta",
    ];
    let size = match u32::from_be_bytes(*head.first_chunk()?) {
        1 => u64::from_be_bytes(*head.last_chunk()?),
        size => size.into(),
    };
    (size >= 8 && KINDS.contains(&&head[4..8])).then_some(size)
}

/// AVI. A writer that could not seek leaves all ones for the size.
fn riff_chunk(head: &[u8; 16]) -> Option<u64> {
    let size = u32::from_le_bytes(*head[4..].first_chunk()?);
    (head.starts_with(b"RIFF") && size != u32::MAX).then(|| 8 + u64::from(size))
}

/// Matroska and WebM. An element of unknown size, as live writers leave, is entered.
fn ebml_element(head: &[u8; 16]) -> Option<u64> {
    let id_len = Some(head[0].leading_zeros() as usize + 1).filter(|&len| len <= 4)?;
    let size_len = Some(head[id_len].leading_zeros() as usize + 1).filter(|&len| len <= 8)?;
    let all_ones = (1 << (7 * size_len)) - 1;
    let size =
        head[id_len..][..size_len].iter().fold(0, |size, &byte| size << 8 | u64::from(byte)) & all_ones;
    Some((id_len + size_len) as u64 + if size == all_ones { 0 } else { size })
}
