//! The outline of a file: preamble, meta group, data set, pixel data, and what follows that.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use despeckle_system::interrupt::Interrupted;
use dicom_core::dictionary::DataDictionary;
use dicom_core::{Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags, uids};

use super::data_set;
use super::data_set::{DataSet, Values};
use super::frames::{FrameCount, Frames};
use super::layout::Layout;
use super::origin::Origin;
use super::parser::{ElementHeader, Encoding, Parser};
use super::stream::{Stream, Truncated};
use super::syntax::TransferSyntax;
use crate::error::NoPicture;
use crate::file::head;

const PREAMBLE: usize = 128;
const MAGIC: &[u8] = b"DICM";
const META_GROUP: u16 = 2;
const DEFLATED: &str = "1.2.840.10008.1.2.1.99";

/// `head` is the first 512 bytes of a file, or all of a shorter one.
pub(crate) fn recognises(head: &[u8]) -> bool {
    after_magic(head).is_some() || starts_with_elements(head)
}

pub(crate) fn is_dicom(path: &Path) -> io::Result<bool> {
    Ok(recognises(&head(path, 512)?))
}

fn after_magic(head: &[u8]) -> Option<usize> {
    let at = [PREAMBLE, 0].into_iter().find(|&at| head.get(at..).is_some_and(|rest| rest.starts_with(MAGIC)));
    at.map(|at| at + MAGIC.len())
}

/// Whether three short elements that come before a picture's size follow each other in order.
fn starts_with_elements(mut bytes: &[u8]) -> bool {
    let encoding = Encoding::guess(bytes);
    let mut next_tag = || {
        let &[g0, g1, e0, e1, a, b, c, d] = bytes.first_chunk()?;
        let size = match VR::from_binary([a, b]) {
            Some(vr) if data_set::is_long(vr) => 12 + encoding.u32(*bytes[8..].first_chunk()?) as usize,
            Some(_) => 8 + usize::from(encoding.u16([c, d])),
            None => 8 + encoding.u32([a, b, c, d]) as usize,
        };
        bytes = bytes.get(size..).unwrap_or_default();
        Some(Tag(encoding.u16([g0, g1]), encoding.u16([e0, e1])))
    };
    let tags = [next_tag(), next_tag(), next_tag()];
    let is_early = |tag: Tag| match tag.0 {
        META_GROUP | 8 => true,
        group => (9..=tags::ROWS.0).contains(&group) && StandardDataDictionary.by_tag(tag).is_some(),
    };
    tags.iter().all(|tag| tag.is_some_and(is_early)) && tags.is_sorted_by(|a, b| a < b)
}

/// Reads every element, and leaves the frames to be read in order.
pub(super) fn open(file: File) -> Result<(Origin, FrameCount, Frames)> {
    let (mut stream, mut parser) = (Stream::new(file)?, Parser::default());
    let meta = read_meta(&mut stream, &mut parser)?;
    let uid = meta.text(tags::TRANSFER_SYNTAX_UID);
    if uid == Some(DEFLATED) {
        stream = stream.inflated();
    }
    // The meta group may be missing or wrong about this, and the first element cannot be.
    let encoding = Encoding::guess(&stream.peek(6)?);
    let mut data = DataSet::new_empty();
    let Some(pixels) = parser.until_pixels(&mut stream, encoding, &mut data)? else {
        return Err(why_no_pixels(&data));
    };
    let syntax = match pixels.len {
        Some(_) => TransferSyntax::Native,
        None if stream.is_deflated() => bail!("its pixel data has no length"),
        None => {
            TransferSyntax::compressed(uid.context("its pixels are compressed, and it does not say how")?)?
        }
    };
    let layout = Layout::read(&data, syntax, pixels)?;
    ensure!(
        !layout.is_float || syntax == TransferSyntax::Native && encoding != Encoding::BigEndian,
        "floating-point samples that are compressed or big-endian are not supported"
    );

    let start = stream.position();
    let survey = FrameCount::make(&mut stream, syntax, &layout, pixels.len, &data)?;
    if survey.damage.is_none() {
        match parser.until_pixels(&mut stream, encoding, &mut data) {
            Ok(None) => {}
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) if stream.is_deflated() && !error.is::<Truncated>() => {
                return Err(error.context("its deflated data goes on past the picture"));
            }
            _ => parser
                .losses
                .push("what follows the source's pixel data is malformed, and is left out".into()),
        }
    }
    // The meta group repeats these two, and is the only place where some writers put them.
    for (tag, twin) in [
        (tags::SOP_CLASS_UID, tags::MEDIA_STORAGE_SOP_CLASS_UID),
        (tags::SOP_INSTANCE_UID, tags::MEDIA_STORAGE_SOP_INSTANCE_UID),
    ] {
        if let (None, Some(uid)) = (data.text(tag), meta.text(twin)) {
            data.put(data_set::element(tag, VR::UI, uid));
        }
    }
    let swapped = encoding == Encoding::BigEndian && (pixels.vr == VR::OW || layout.sample_bytes == 2);
    let frames = Frames::new(stream.rewind_to(start)?, syntax, &survey, swapped);
    // A codestream that was cut down to a rate does not show it, so only the tag can deny that.
    let may_be_cut = uid == Some(uids::JPEG2000) && data.text(tags::LOSSY_IMAGE_COMPRESSION) != Some("00");
    let lossy = Arc::new((syntax.is_lossy() || may_be_cut).into());
    Ok((Origin { data, layout, lossy, original_file: None, losses: parser.losses }, survey, frames))
}

fn read_meta(stream: &mut Stream, parser: &mut Parser) -> Result<DataSet> {
    let start = after_magic(&stream.peek(PREAMBLE + MAGIC.len())?);
    stream.skip(start.unwrap_or(0) as u64)?;
    let mut meta = DataSet::new_empty();
    while stream.peek(2)? == META_GROUP.to_le_bytes() {
        let head = ElementHeader::read(stream, Encoding::Explicit)?;
        parser.element(stream, Encoding::Explicit, head, &mut meta, 0)?;
    }
    Ok(meta)
}

/// Elements come in order. So an image that was cut between two of them either has its Rows, or
/// has nothing that would follow them.
fn why_no_pixels(data: &DataSet) -> anyhow::Error {
    let has = |tag| data.get(tag).is_some();
    let is_past_rows = data.tags().any(|tag| tag.0 > tags::ROWS.0);
    if has(tags::DIRECTORY_RECORD_SEQUENCE) {
        NoPicture("it is a DICOMDIR, which only lists other files".into()).into()
    } else if has(tags::SPECTROSCOPY_DATA) || (is_past_rows && !has(tags::ROWS) && !has(tags::BITS_ALLOCATED))
    {
        let modality = data.text(tags::MODALITY).filter(|text| text.len() <= 16);
        let kind = modality.map(|text| format!(" ({})", text.escape_default())).unwrap_or_default();
        NoPicture(format!("it is a DICOM file with no picture{kind}")).into()
    } else {
        anyhow!("it ends before its pixel data, so the file is truncated")
    }
}
