//! Reads elements into a data set, within fixed limits.
//!
//! The parser of dicom-rs allocates whatever length a file declares, loads all of the pixel data,
//! and decodes text. This one does none of these.

use anyhow::{Context, Result, bail, ensure};
use dicom_core::dictionary::{DataDictionary, VirtualVr};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags};

use super::data_set;
use super::data_set::{DataSet, Values};
use super::stream::Stream;

/// Of sequences within sequences.
const MAX_DEPTH: usize = 32;
/// Elements and items, at every depth together.
const MAX_ELEMENTS: usize = 2_000_000;
/// Of all the values together, the pixel data apart.
const MAX_BYTES: u64 = 256 << 20;

const ITEM: Tag = Tag(0xFFFE, 0xE000);
const ITEM_END: Tag = Tag(0xFFFE, 0xE00D);
const SEQUENCE_END: Tag = Tag(0xFFFE, 0xE0DD);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Implicit,
    Explicit,
    BigEndian,
}

impl Encoding {
    /// From the bytes of a data set's first element, whose group is below 256.
    pub fn guess(first: &[u8]) -> Self {
        match *first {
            [0, 1..=255, _, _, a, b, ..] if VR::from_binary([a, b]).is_some() => Self::BigEndian,
            [_, _, _, _, a, b, ..] if VR::from_binary([a, b]).is_none() => Self::Implicit,
            _ => Self::Explicit,
        }
    }

    pub fn u16(self, bytes: [u8; 2]) -> u16 {
        if self == Self::BigEndian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) }
    }

    pub fn u32(self, bytes: [u8; 4]) -> u32 {
        if self == Self::BigEndian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }
}

/// What comes before a value.
#[derive(Clone, Copy)]
pub(super) struct ElementHeader {
    pub tag: Tag,
    /// `UN` where the file does not say.
    pub vr: VR,
    /// `None` if a delimiter ends the value.
    pub len: Option<u64>,
}

impl ElementHeader {
    pub fn read(stream: &mut Stream, encoding: Encoding) -> Result<Self> {
        let [g0, g1, e0, e1, rest @ ..] = stream.array::<8>()?;
        let tag = Tag(encoding.u16([g0, g1]), encoding.u16([e0, e1]));
        // Some writers lapse into implicit VR within an explicit file.
        let stated = VR::from_binary([rest[0], rest[1]]);
        let (vr, len) = match stated.filter(|_| encoding != Encoding::Implicit && tag.0 != ITEM.0) {
            Some(vr) if data_set::is_long(vr) => (vr, encoding.u32(stream.array()?)),
            Some(vr) => (vr, encoding.u16([rest[2], rest[3]]).into()),
            None => (VR::UN, encoding.u32(rest)),
        };
        Ok(Self { tag, vr, len: (len != u32::MAX).then_some(len.into()) })
    }
}

/// The length of the next item of encapsulated pixel data, or `None` after the last.
pub(super) fn next_fragment(stream: &mut Stream) -> Result<Option<u64>> {
    match ElementHeader::read(stream, Encoding::Implicit)? {
        ElementHeader { tag: ITEM, len: Some(len), .. } => Ok(Some(len)),
        ElementHeader { tag: SEQUENCE_END, .. } => Ok(None),
        _ => bail!("a fragment of the pixel data has a wrong length"),
    }
}

#[derive(Default)]
pub(super) struct Parser {
    elements: usize,
    bytes: u64,
    /// Whether the pixels are signed, which settles the implicit VR of some elements.
    signed: bool,
    /// Elements that were passed over, and why.
    pub losses: Vec<String>,
}

impl Parser {
    /// Reads to the end of the file, or up to the value of the pixel data.
    pub fn until_pixels(
        &mut self,
        stream: &mut Stream,
        encoding: Encoding,
        data: &mut DataSet,
    ) -> Result<Option<ElementHeader>> {
        while !stream.is_at_end()? {
            let head = ElementHeader::read(stream, encoding)?;
            if [tags::PIXEL_DATA, tags::FLOAT_PIXEL_DATA, tags::DOUBLE_FLOAT_PIXEL_DATA].contains(&head.tag) {
                return Ok(Some(head));
            }
            self.element(stream, encoding, head, data, 0)?;
        }
        Ok(None)
    }

    /// Reads the value after `head` into `data`.
    pub fn element(
        &mut self,
        stream: &mut Stream,
        encoding: Encoding,
        head: ElementHeader,
        data: &mut DataSet,
        depth: usize,
    ) -> Result<()> {
        self.count()?;
        let tag = head.tag;
        // Within a value of unknown VR, all is implicit and little endian.
        let (vr, encoding) =
            if head.vr == VR::UN { (self.usual_vr(tag), Encoding::Implicit) } else { (head.vr, encoding) };
        match head.len {
            // A stray delimiter does no harm.
            Some(0) if tag.0 == ITEM.0 => {}
            _ if tag.0 == ITEM.0 => bail!("an item lies outside its sequence, so a length is wrong"),
            // A compressed thumbnail cannot go into an uncompressed file.
            None if tag == tags::PIXEL_DATA => {
                while let Some(len) = next_fragment(stream)? {
                    self.count()?;
                    self.spend(tag, len)?;
                    stream.skip(len)?;
                }
            }
            Some(len) if vr != VR::SQ => self.value(stream, encoding, (tag, vr), len, data)?,
            len => {
                ensure!(depth < MAX_DEPTH, "its sequences are nested more than {MAX_DEPTH} deep");
                data.put(data_set::sequence(tag, self.items(stream, encoding, len, depth + 1)?));
            }
        }
        Ok(())
    }

    fn value(
        &mut self,
        stream: &mut Stream,
        encoding: Encoding,
        (tag, vr): (Tag, VR),
        len: u64,
        data: &mut DataSet,
    ) -> Result<()> {
        let unreadable = || format!("the element {tag} of {len} bytes");
        // Some scanners add their raw echoes, which are no reason to refuse the picture.
        if self.bytes + len > MAX_BYTES && !stream.is_deflated() {
            stream.skip(len).with_context(unreadable)?;
            if tag.0 % 2 == 1 {
                self.losses.push(format!("the private element {tag} is too large to keep"));
                return Ok(());
            }
        }
        self.spend(tag, len)?;
        let mut bytes = Vec::new();
        stream.copy(len, &mut bytes).with_context(unreadable)?;
        if encoding == Encoding::BigEndian {
            bytes.chunks_exact_mut(word_bytes(vr)).for_each(<[u8]>::reverse);
        }
        // Group lengths are retired, and would be wrong in a derived file.
        if tag.1 != 0 {
            data.put(data_set::element(tag, vr, bytes));
        }
        if tag == tags::PIXEL_REPRESENTATION {
            self.signed = data.count(tag) == Some(1);
        }
        Ok(())
    }

    fn items(
        &mut self,
        stream: &mut Stream,
        encoding: Encoding,
        len: Option<u64>,
        depth: usize,
    ) -> Result<Vec<DataSet>> {
        let (mut items, end) = (Vec::new(), len.map(|len| stream.position() + len));
        while let Some(head) = next_within(stream, encoding, end, SEQUENCE_END)? {
            ensure!(head.tag == ITEM, "a sequence holds {}, which is no item", head.tag);
            self.count()?;
            let (mut item, end) = (DataSet::new_empty(), head.len.map(|len| stream.position() + len));
            // An icon has a sign of its own.
            let signed = self.signed;
            while let Some(head) = next_within(stream, encoding, end, ITEM_END)? {
                self.element(stream, encoding, head, &mut item, depth)?;
            }
            self.signed = signed;
            items.push(item);
        }
        Ok(items)
    }

    fn count(&mut self) -> Result<()> {
        self.elements += 1;
        ensure!(self.elements <= MAX_ELEMENTS, "it has more than {MAX_ELEMENTS} elements");
        Ok(())
    }

    fn spend(&mut self, tag: Tag, len: u64) -> Result<()> {
        self.bytes += len;
        ensure!(self.bytes <= MAX_BYTES, "the element {tag} takes the tags past {} MiB", MAX_BYTES >> 20);
        Ok(())
    }

    fn usual_vr(&self, tag: Tag) -> VR {
        // The dictionary would take the private group 7FE1 for a repeat of the pixel data's.
        if tag.0 % 2 == 1 {
            return if (0x10..=0xFF).contains(&tag.1) { VR::LO } else { VR::UN };
        }
        match StandardDataDictionary.by_tag(tag).map(|entry| entry.vr) {
            Some(VirtualVr::Xs) if self.signed => VR::SS,
            Some(vr) => vr.relaxed(),
            None => VR::UN,
        }
    }
}

/// The next head in a sequence or item that stops at `end`, or else at `delimiter`.
fn next_within(
    stream: &mut Stream,
    encoding: Encoding,
    end: Option<u64>,
    delimiter: Tag,
) -> Result<Option<ElementHeader>> {
    if let Some(end) = end.filter(|&end| stream.position() >= end) {
        ensure!(stream.position() == end, "an element overruns its sequence, so a length is wrong");
        return Ok(None);
    }
    Ok(Some(ElementHeader::read(stream, encoding)?).filter(|head| head.tag != delimiter))
}

/// The size of the units whose bytes a big-endian file reverses.
fn word_bytes(vr: VR) -> usize {
    use VR::*;
    match vr {
        AT | OW | SS | US => 2,
        FL | OF | OL | SL | UL => 4,
        FD | OD | OV | SV | UV => 8,
        _ => 1,
    }
}
