//! Notices a file whose structure breaks off in the middle. Demuxers skip to where it makes sense again,
//! and say nothing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::avi;
use super::layout::{ElementSize, Layout, asf_object, ebml_element, flv_tag, head_at, ogg_page};
use crate::file::{bytes_from, find};

/// How a search for the first corrupt span ended.
pub(super) struct Scan {
    /// The offset at which the corrupt span shows.
    pub corrupt_at: Option<u64>,
    /// How far the sizes of the outermost elements were followed. It may be beyond the file's end.
    pub reached: u64,
}

pub(super) fn scan(file: &File, len: u64, layout: Layout) -> io::Result<Scan> {
    let corrupt_at = match layout {
        Layout::Matroska => return in_matroska(file, len),
        Layout::Elements { measure, start } => return among_elements(file, len, measure, start),
        Layout::Flv => return in_flv(file, len),
        Layout::Ogg => return in_ogg(file, len),
        Layout::Riff if avi::recognises(&head_at(file, 0, len)?) => avi::first_corruption(file)?,
        Layout::Riff => None,
        Layout::Transport { size } => in_transport_stream(file, size)?,
        Layout::Dv { size } => {
            let is_corrupt =
                |at: &u64| head_at(file, *at, len).is_ok_and(|frame| frame[0] >> 4 != 1 || frame[1] != 7);
            (0..len).step_by(size as usize).find(is_corrupt)
        }
        Layout::Asf => in_asf(file, len)?,
        Layout::Bare => in_bare_stream(file)?,
    };
    // These have few outermost elements, or none that states a size.
    Ok(Scan { corrupt_at, reached: 0 })
}

fn in_matroska(file: &File, len: u64) -> io::Result<Scan> {
    const SEGMENT: [u8; 4] = [0x18, 0x53, 0x80, 0x67];
    const CLUSTER: [u8; 4] = [0x1F, 0x43, 0xB6, 0x75];
    // Where the segment and the cluster say that they end. A live writer declares neither.
    let (mut at, mut ends, mut corrupt_at) = (0, [None; 2], None);
    while at < len {
        ends[1].take_if(|end| at >= *end);
        let head = head_at(file, at, len)?;
        let size = ebml_element(&head).filter(|size| ends.iter().flatten().all(|&end| at + size <= end));
        let Some(size) = size else {
            let is_inside = ends[0].map_or_else(
                || bytes_from(file, at).map(|mut rest| rest.any(|byte| byte != 0)),
                |end| Ok(at < end),
            );
            corrupt_at = is_inside?.then_some(at);
            break;
        };
        let entered = [SEGMENT, CLUSTER].iter().position(|id| head.starts_with(id));
        let header = 4 + u64::from(head[4].leading_zeros()) + 1;
        entered.inspect(|&level| ends[level] = Some(at + size).filter(|_| size > header));
        at += if entered.is_some() { header } else { size };
    }
    Ok(Scan { corrupt_at, reached: ends[0].or(ends[1]).unwrap_or(at) })
}

/// Each page has a checksum.
fn in_ogg(file: &File, len: u64) -> io::Result<Scan> {
    const CHECKSUM: Range<usize> = 22..26;
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::Algorithm { xorout: 0, ..crc::CRC_32_CKSUM });
    let (mut at, mut page) = (0, Vec::new());
    while let Some(size) = ogg_page(&head_at(file, at, len)?) {
        if at + size > len {
            return Ok(Scan { corrupt_at: None, reached: at + size });
        }
        page.resize(size as usize, 0);
        file.read_exact_at(&mut page, at)?;
        let stated = Vec::from_iter(page.splice(CHECKSUM, [0; 4]));
        if stated != CRC.checksum(&page).to_le_bytes() {
            return Ok(Scan { corrupt_at: Some(at), reached: at + size });
        }
        at += size;
    }
    Ok(Scan { corrupt_at: find(file, at, b"OggS\0")?.and(Some(at)), reached: at })
}

/// What is no tag is a corrupt span, and no trailer, if the file ends in a tag. Each is followed by its size.
fn in_flv(file: &File, len: u64) -> io::Result<Scan> {
    let mut at = 0;
    while let Some(size) = flv_tag(&head_at(file, at, len)?) {
        at += size;
    }
    let [a, b, c, d, ..] = head_at(file, len.saturating_sub(4), len)?;
    let last = 4 + u64::from(u32::from_be_bytes([a, b, c, d]));
    let is_corrupt = at < len && flv_tag(&head_at(file, len.saturating_sub(last), len)?) == Some(last);
    Ok(Scan { corrupt_at: is_corrupt.then_some(at), reached: at })
}

/// The data follows the header. Its packets are of one size, and begin alike.
fn in_asf(file: &File, len: u64) -> io::Result<Option<u64>> {
    const DATA_HEADER: u64 = 50;
    let start = asf_object(&head_at(file, 0, len)?).unwrap_or(len);
    let data = head_at(file, start, len)?;
    let count = data[40..].first_chunk().map_or(0, |&count| u64::from_le_bytes(count));
    let size = asf_object(&data).and_then(|size| size.checked_sub(DATA_HEADER)?.checked_div(count));
    let Some(size) = size.filter(|&size| size > 0 && data[DATA_HEADER as usize] == 0x82) else {
        return Ok(None);
    };
    let mut packets = (start + DATA_HEADER..len).step_by(size as usize).take(count as usize);
    Ok(packets.find(|&at| head_at(file, at, len).is_ok_and(|packet| packet[0] != 0x82)))
}

/// These codecs have four zeros in a row only before a start code, whose next byte is 1.
fn in_bare_stream(file: &File) -> io::Result<Option<u64>> {
    let mut zeros = 0;
    let corrupt_at = bytes_from(file, 0)?.position(|byte| {
        let is_corrupt = zeros > 3 && byte > 1;
        zeros = if byte == 0 { zeros + 1 } else { 0_u64 };
        is_corrupt
    });
    Ok(corrupt_at.map(|at| at as u64))
}

/// What is no element may be padding or a trailer. It is a corrupt span if it is long, and elements follow it.
fn among_elements(file: &File, len: u64, measure: ElementSize, start: &[u8]) -> io::Result<Scan> {
    const MAX_PADDING: u64 = 32;
    /// A Video CD is padded with empty sectors.
    const SECTOR: u64 = 2324;
    let is_empty_sector = |at: u64| {
        at.is_multiple_of(SECTOR)
            && bytes_from(file, at).is_ok_and(|rest| rest.take(SECTOR as usize).all(|byte| byte == 0))
    };
    let (mut at, mut last_end, mut first_gap, mut corrupt_at) = (0, 0, None, None);
    while at < len {
        let size = measure(&head_at(file, at, len)?);
        first_gap = first_gap.or(size.is_none().then_some(at));
        match size {
            Some(size) => (at, last_end) = (at.saturating_add(size), at.saturating_add(size)),
            None if is_empty_sector(at) => (at, last_end) = (at + SECTOR, at + SECTOR),
            None if at < last_end + MAX_PADDING => at += 1,
            None => {
                corrupt_at = find(file, at, start)?.and(Some(last_end));
                break;
            }
        }
    }
    // Part of a trailer may look like an element, so no size after a gap proves a cut.
    Ok(Scan { corrupt_at, reached: first_gap.unwrap_or(at) })
}

/// Every packet has a sync byte, and those of each stream count on from one another.
fn in_transport_stream(file: &File, size: u64) -> io::Result<Option<u64>> {
    const PROGRAM_TABLE: u16 = 0;
    let (mut packets, mut bytes) = (BufReader::with_capacity(1 << 16, file), vec![0; size as usize]);
    packets.rewind()?;
    // For each stream of pictures or sound, its last count and where that was.
    let (mut counts, mut last_table, mut lost_sync) = (HashMap::<u16, (u8, u64)>::new(), 0, None);
    for at in (0..file.metadata()?.len() / size).map(|index| index * size) {
        packets.read_exact(&mut bytes)?;
        let packet = &bytes[bytes.len() - 188..];
        // Some recorders pad the end of the file.
        if packet[0] != 0x47 {
            lost_sync.get_or_insert(at);
            continue;
        }
        if lost_sync.is_some() {
            return Ok(lost_sync);
        }
        let (stream, count) = (u16::from_be_bytes([packet[1] & 0x1F, packet[2]]), packet[3] & 15);
        let [is_unit_start, has_field, has_payload] =
            [packet[1] & 0x40, packet[3] & 0x20, packet[3] & 0x10].map(|bit| bit != 0);
        let payload =
            packet.get(if has_field { 5 + usize::from(packet[4]) } else { 4 }..).unwrap_or_default();
        last_table = if stream == PROGRAM_TABLE { at } else { last_table };
        if has_field && packet[4] > 0 && packet[5] & 0x80 != 0 {
            // It announces a break in the count.
            counts.remove(&stream);
        }
        let is_media = counts.contains_key(&stream) || is_unit_start && payload.starts_with(&[0, 0, 1]);
        if !has_payload || !is_media {
            continue;
        }
        if let Some((last, last_at)) = counts.insert(stream, (count, at)) {
            // Where two recordings are joined, the second begins with its tables and a whole unit.
            let is_join = is_unit_start && last_table > last_at;
            if count.wrapping_sub(last) & 15 > 1 && !is_join {
                return Ok(Some(at));
            }
        }
    }
    Ok(None)
}
