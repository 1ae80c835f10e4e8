//! The segments that JPEG and JPEG-LS share, and the bits of their scans.

use anyhow::{Context, Result, bail, ensure};

use super::checks::{ends_in_zeros, fit};
use crate::formats::dicom::layout::{Layout, Photometric};

pub(super) const START: &[u8] = b"\xFF\xD8\xFF";
pub(super) const LOSSLESS: u8 = 0xC3;
pub(super) const JPEG_LS: u8 = 0xF7;
pub(super) const SCAN: u8 = 0xDA;
pub(super) const RESTART_INTERVAL: u8 = 0xDD;
const APP0: u8 = 0xE0;
const PROGRESSIVE: u8 = 0xC2;
const END: u8 = 0xD9;
const RESTARTS: std::ops::RangeInclusive<u8> = 0xD0..=0xD7;

/// Each scan costs a pass over the picture, however short it is.
const MAX_SCANS: usize = 64;
const MAX_SEGMENTS: usize = 4096;

pub(super) const CUT_SHORT: &str = "the JPEG data is cut short";

pub(super) struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// The entropy-coded data after the header of a scan.
    coded: &'a [u8],
}

/// A JPEG whose size agrees with the tags.
pub(super) struct Picture<'a> {
    pub layout: Layout,
    /// Without the end marker, only decoding tells whether the last scan is whole.
    pub has_end: bool,
    /// The marker of its frame header.
    pub process: u8,
    pub bits: u32,
    /// The name, the sampling factors and the quantisation table of each.
    pub components: &'a [[u8; 3]],
    pub segments: Vec<Segment<'a>>,
}

impl<'a> Picture<'a> {
    pub fn parse(bytes: &'a [u8], layout: &Layout) -> Result<Self> {
        ensure!(bytes.starts_with(START), "the data is not JPEG");
        let (segments, has_end) = segments(&bytes[2..])?;
        ensure!(has_end || !ends_in_zeros(bytes), CUT_SHORT);
        let scans = segments.iter().filter(|segment| segment.marker == SCAN).count();
        ensure!((1..=MAX_SCANS).contains(&scans), "the JPEG data has {scans} scans");
        let is_header =
            |marker| matches!(marker, 0xC0..=0xC3 | 0xC5..=0xC7 | 0xC9..=0xCB | 0xCD..=0xCF | JPEG_LS);
        let mut headers = segments.iter().filter(|segment| is_header(segment.marker));
        let (Some(&Segment { marker: process, body, .. }), None) = (headers.next(), headers.next()) else {
            bail!("the JPEG data must have one frame header")
        };
        let [bits, h0, h1, w0, w1, count, ref components @ ..] = *body else { bail!(CUT_SHORT) };
        let sides = [[w0, w1], [h0, h1]].map(|side| u16::from_be_bytes(side).into());
        let layout = fit(sides, count.into(), bits.into(), layout)?;
        let covered: usize = segments
            .iter()
            .filter(|segment| segment.marker == SCAN)
            .filter_map(|scan| scan.body.first())
            .map(|&count| usize::from(count))
            .sum();
        ensure!(has_end || process != PROGRESSIVE && covered == layout.samples, CUT_SHORT);
        let components = components.as_chunks().0.get(..count.into()).context(CUT_SHORT)?;
        Ok(Self { layout, has_end, process, bits: bits.into(), components, segments })
    }

    /// The same JPEG, without comments, application segments or stray bytes between segments.
    /// `filler` follows its last scan.
    pub fn bare(&self, filler: &[u8]) -> Vec<u8> {
        let mut bytes = START[..2].to_vec();
        for &Segment { marker, body, coded } in self.segments.iter().filter(|segment| segment.marker < APP0) {
            let [high, low] = (body.len() as u16 + 2).to_be_bytes();
            for part in [&[0xFF, marker, high, low], body, coded] {
                bytes.extend(part);
            }
        }
        bytes.extend(filler.iter().chain(&[0xFF, END]));
        bytes
    }

    /// Many files are labelled with the colours that went into the encoder, not those that came out.
    pub fn colours(&self) -> Photometric {
        let names = self.components.iter().map(|component| component[0].to_ascii_uppercase());
        let is_jfif =
            self.segments.iter().any(|segment| segment.marker == APP0 && segment.body.starts_with(b"JFIF"));
        match self.layout.colours {
            _ if names.eq(*b"RGB") => Photometric::Rgb,
            Photometric::Rgb if is_jfif && self.process != JPEG_LS || self.is_subsampled() => {
                Photometric::Ybr { limited: false }
            }
            colours => colours,
        }
    }

    pub fn is_lossy(&self) -> bool {
        let mut scans = self.segments.iter().filter(|segment| segment.marker == SCAN);
        scans.any(|scan| match (self.process, scan.body) {
            (JPEG_LS, [.., near, _, _]) => *near > 0,
            (LOSSLESS, [.., dropped]) => dropped & 15 > 0,
            _ => true,
        })
    }

    fn is_subsampled(&self) -> bool {
        self.components.iter().any(|component| component[1] != self.components[0][1])
    }

    /// Reads the header of a scan. `seen` marks the components that earlier scans have coded.
    pub fn scan(&self, header: &[u8], seen: &mut [bool]) -> Result<Scan> {
        ensure!(!self.is_subsampled(), "lossless JPEG with subsampled colour is not supported");
        let [count @ 1..=3, ref rest @ ..] = *header else { bail!("a JPEG scan has a bad header") };
        let (pairs, rest) = rest.split_at_checked(2 * usize::from(count)).context(CUT_SHORT)?;
        let mut components = Vec::new();
        for &[name, table] in pairs.as_chunks().0 {
            let index = (0..seen.len()).find(|&index| self.components[index][0] == name && !seen[index]);
            let index = index.context("a JPEG scan names a wrong component")?;
            seen[index] = true;
            components.push((index, table));
        }
        Ok(Scan { components, parameters: *rest.first_chunk().context(CUT_SHORT)? })
    }
}

pub(super) struct Scan {
    /// The place of each in a pixel, and the tables that it uses.
    pub components: Vec<(usize, u8)>,
    /// Their meaning depends on the process.
    pub parameters: [u8; 3],
}

/// Where the next marker is. Within coded data, a byte of 0xFF is followed by one below 0x80.
fn find_marker(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> Option<usize> {
    bytes.windows(2).position(|pair| pair[0] == 0xFF && (0x80..0xFF).contains(&pair[1]) && wanted(pair[1]))
}

/// Also returns whether the end marker follows them.
fn segments(mut rest: &[u8]) -> Result<(Vec<Segment<'_>>, bool)> {
    let has_body = |marker| !RESTARTS.contains(&marker);
    let mut segments = Vec::new();
    loop {
        rest = &rest[find_marker(rest, has_body).context(CUT_SHORT)?..];
        let (marker, len) = match *rest {
            [_, END, ..] => return Ok((segments, true)),
            [_, marker, high, low, ..] => (marker, usize::from(u16::from_be_bytes([high, low]))),
            _ => bail!(CUT_SHORT),
        };
        let body = rest.get(4..2 + len).context(CUT_SHORT)?;
        rest = &rest[2 + len..];
        let Some(coded_len) = (if marker == SCAN { find_marker(rest, has_body) } else { Some(0) }) else {
            segments.push(Segment { marker, body, coded: rest.strip_suffix(&[0xFF]).unwrap_or(rest) });
            return Ok((segments, false));
        };
        segments.push(Segment { marker, body, coded: &rest[..coded_len] });
        rest = &rest[coded_len..];
        ensure!(segments.len() <= MAX_SEGMENTS, "the JPEG data has more than {MAX_SEGMENTS} segments");
    }
}

impl<'a> Segment<'a> {
    /// The body as one number.
    pub fn number(&self) -> usize {
        self.body.iter().take(4).fold(0, |sum, &byte| sum << 8 | usize::from(byte))
    }

    /// The coded data from each restart to the next, and then empty ones without end.
    pub fn intervals(&self, process: u8) -> impl Iterator<Item = Bits<'a>> {
        let mut rest = self.coded;
        std::iter::repeat_with(move || {
            let (bytes, after) = rest.split_at(find_marker(rest, |_| true).unwrap_or(rest.len()));
            rest = after.get(2..).unwrap_or_default();
            let stuffing = if process == JPEG_LS { 1 } else { 8 };
            Bits { bytes, stuffing, is_stuffed: false, held: 0, count: 0 }
        })
    }
}

/// Reads coded data, the highest bit first. Past the end it gives zeros, and notes the overrun.
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    /// How many bits of zero follow each byte of 0xFF.
    stuffing: i64,
    is_stuffed: bool,
    /// The next bits, at the top, and how many they are: fewer than none after an overrun.
    held: u64,
    count: i64,
}

impl Bits<'_> {
    /// The next 32 bits, which stay to be read.
    #[inline]
    pub fn peek(&mut self) -> u32 {
        while self.count < 32
            && let [byte, ref rest @ ..] = *self.bytes
        {
            self.count += if self.is_stuffed { 8 - self.stuffing } else { 8 };
            self.held |= u64::from(byte).unbounded_shl(64 - self.count as u32);
            (self.bytes, self.is_stuffed) = (rest, byte == 0xFF);
        }
        (self.held >> 32) as u32
    }

    /// Up to 32 bits.
    #[inline]
    pub fn take(&mut self, count: u32) -> u32 {
        let value = self.peek().unbounded_shr(32 - count);
        (self.held, self.count) = (self.held << count, self.count - i64::from(count));
        value
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.count >= 0, CUT_SHORT);
        Ok(())
    }
}
