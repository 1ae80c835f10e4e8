//! The tags of a derived image: those of its source, less what no longer holds, and its history.

use std::io::Write;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileDicomObject, FileMetaTableBuilder};
use gst::glib;
use itertools::Itertools;

use super::data_set::{DataSet, Values, element, sequence, short};
use super::frame_lists::list_frames;
use super::layout::{Layout, Photometric};
use super::origin::Origin;
use super::palette;

/// Names this program as the writer of a file.
const IMPLEMENTATION: &str = "2.25.191370465882046713508127764019583642217";
/// The most that a short text, and so the derivation description, can hold.
const SHORT_TEXT: usize = 1024;
/// The same for a long string, such as the series description.
const LONG_STRING: usize = 64;

/// What describes the source's bytes, and not ours.
const STALE: [Tag; 19] = [
    Tag(0x0008, 0x0001), // Length to End
    tags::INSTANCE_CREATION_DATE,
    tags::INSTANCE_CREATION_TIME,
    tags::INSTANCE_CREATOR_UID,
    tags::PLANAR_CONFIGURATION,
    tags::SMALLEST_IMAGE_PIXEL_VALUE,
    tags::LARGEST_IMAGE_PIXEL_VALUE,
    tags::SMALLEST_PIXEL_VALUE_IN_SERIES,
    tags::LARGEST_PIXEL_VALUE_IN_SERIES,
    tags::HISTOGRAM_SEQUENCE,
    tags::ICON_IMAGE_SEQUENCE,
    tags::MAC_PARAMETERS_SEQUENCE,
    tags::EXTENDED_OFFSET_TABLE,
    tags::EXTENDED_OFFSET_TABLE_LENGTHS,
    tags::ENCAPSULATED_PIXEL_DATA_VALUE_TOTAL_LENGTH,
    tags::MULTIPLEXED_AUDIO_CHANNELS_DESCRIPTION_CODE_SEQUENCE,
    tags::AVAILABLE_TRANSFER_SYNTAX_UID,
    tags::DIGITAL_SIGNATURES_SEQUENCE,
    tags::DATA_SET_TRAILING_PADDING,
];

/// The depth of the samples that are written.
pub(super) struct BitDepth {
    pub sample_bytes: usize,
    pub bits: u32,
}

impl BitDepth {
    /// An ultrasound image may hold RGB only in 8 bits, however deep its palette was.
    pub fn of(layout: &Layout) -> Self {
        match layout.colours {
            Photometric::Palette => Self { sample_bytes: 1, bits: 8 },
            _ => Self { sample_bytes: layout.sample_bytes, bits: layout.bits },
        }
    }
}

/// The source's elements that still hold, of those whose tags are `wanted`.
fn kept(origin: &Origin, wanted: impl Fn(Tag) -> bool) -> DataSet {
    // The groups below 8 belong to messages, the meta group and directories.
    let holds = |tag: Tag| tag.0 >= 8 && !STALE.contains(&tag) && wanted(tag);
    DataSet::from_element_iter(origin.data.iter().filter(|element| holds(element.header().tag)).cloned())
}

pub(super) fn in_file(data: DataSet) -> Result<FileDicomObject<DataSet>> {
    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN)
        .media_storage_sop_class_uid(data.text(tags::SOP_CLASS_UID).unwrap_or_default())
        .media_storage_sop_instance_uid(data.text(tags::SOP_INSTANCE_UID).unwrap_or_default())
        .implementation_class_uid(IMPLEMENTATION)
        .implementation_version_name(concat!("DESPECKLE ", env!("CARGO_PKG_VERSION")));
    Ok(data.with_exact_meta(meta.build()?))
}

/// All that comes before the pixel data of the source's frames with these `numbers`.
pub(super) fn describe(
    origin: &Origin,
    numbers: &[usize],
    comment: &str,
    transfer_syntax: &str,
) -> Result<FileDicomObject<DataSet>> {
    let mut data = kept(origin, |tag| tag < tags::PIXEL_DATA);
    identify(&mut data, comment)?;
    name_series(&mut data, comment)?;
    record_history(&mut data, origin, comment);
    describe_pixels(&mut data, &origin.layout);
    list_frames(&mut data, numbers);
    // Every syntax that we write has its tags in explicit VR, little endian.
    let mut file = in_file(data)?;
    file.update_meta(|meta| meta.transfer_syntax = transfer_syntax.into());
    Ok(file)
}

/// Writes the private elements that some scanners put after the pixel data.
pub(super) fn write_trailer(origin: &Origin, to: impl Write) -> Result<()> {
    Ok(in_file(kept(origin, |tag| tag > tags::PIXEL_DATA))?.write_dataset(to)?)
}

fn uid(data: &DataSet, tag: Tag) -> Option<&str> {
    data.text(tag).filter(|uid| uid.len() <= 64)
}

/// The series depends on the source's series and the settings alone. So it is the same in every
/// run and on every machine, which keeps a batch together.
fn identify(data: &mut DataSet, comment: &str) -> Result<()> {
    let instance = u128::from_str_radix(&glib::uuid_string_random().replace('-', ""), 16)?;
    let series = match uid(data, tags::SERIES_INSTANCE_UID).or(uid(data, tags::SOP_INSTANCE_UID)) {
        Some(source) => named_uuid(&format!("{source} {comment}"))?,
        None => named_uuid(&instance.to_string())?,
    };
    data.put(element(tags::SOP_INSTANCE_UID, VR::UI, format!("2.25.{instance}")));
    data.put(element(tags::SERIES_INSTANCE_UID, VR::UI, format!("2.25.{series}")));
    if uid(data, tags::SOP_CLASS_UID).is_none() {
        data.put(element(tags::SOP_CLASS_UID, VR::UI, uids::SECONDARY_CAPTURE_IMAGE_STORAGE));
    }
    Ok(())
}

/// Viewers list series by number and description. The settings choose the thousands that are added
/// to the source's number, so the series of one run keep their order.
fn name_series(data: &mut DataSet, comment: &str) -> Result<()> {
    let source = data.count(tags::SERIES_NUMBER).unwrap_or(0) % 1_000_000_000;
    let number = source + 1000 * (10 + (named_uuid(comment)? % 990) as usize);
    data.put(element(tags::SERIES_NUMBER, VR::IS, number.to_string()));

    const OURS: &[u8] = b"Despeckled ";
    const ESCAPE: u8 = 0x1B;
    const TO_ASCII: &[u8] = b"\x1B(B";
    let (theirs, room) = (data.bytes(tags::SERIES_DESCRIPTION).trim_ascii(), LONG_STRING - OURS.len());
    let theirs = theirs.strip_prefix(TO_ASCII).unwrap_or(theirs);
    // The character set may be any, and no character must be cut in two.
    let kept = match str::from_utf8(theirs) {
        _ if theirs.len() <= room => theirs.len(),
        Ok(text) if !theirs.contains(&ESCAPE) => text.floor_char_boundary(room),
        _ => theirs[..room].iter().take_while(|&&byte| byte.is_ascii() && byte != ESCAPE).count(),
    };
    data.put(element(tags::SERIES_DESCRIPTION, VR::LO, [OURS, &theirs[..kept]].concat().trim_ascii()));
    Ok(())
}

/// A UUID of version 8, from the SHA-256 of `name`.
fn named_uuid(name: &str) -> Result<u128> {
    let mut checksum = glib::Checksum::new(glib::ChecksumType::Sha256).context("GLib has no SHA-256")?;
    checksum.update(name.as_bytes());
    let hash = u128::from_be_bytes(checksum.digest()[..16].try_into()?);
    let (version, variant) = (76, 62);
    Ok(hash & !(0xF << version | 0b11 << variant) | 8 << version | 0b10 << variant)
}

fn record_history(data: &mut DataSet, origin: &Origin, comment: &str) {
    let source = &origin.data;
    // The enhanced kinds of image allow no second value but PRIMARY.
    let is_enhanced = source.get(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).is_some();
    let flavour = source.text(tags::IMAGE_TYPE).unwrap_or_default().split('\\').skip(2);
    let kind =
        ["DERIVED", if is_enhanced { "PRIMARY" } else { "SECONDARY" }].into_iter().chain(flavour).join("\\");
    data.put(element(tags::IMAGE_TYPE, VR::CS, kind));

    // Only ASCII means the same in every character set.
    let printable = |c: char| if c == ' ' || c.is_ascii_graphic() { c as u8 } else { b'?' };
    let mut description: Vec<u8> = comment.chars().map(printable).take(SHORT_TEXT).collect();
    let earlier = source.bytes(tags::DERIVATION_DESCRIPTION).trim_ascii();
    if !earlier.is_empty() && !earlier.contains(&0) && earlier.len() + 2 + description.len() <= SHORT_TEXT {
        description = [earlier, b"; ", &description].concat();
    }
    data.put(element(tags::DERIVATION_DESCRIPTION, VR::ST, description));

    let reference = uid(source, tags::SOP_INSTANCE_UID).map(|instance| {
        DataSet::from_element_iter([
            element(tags::REFERENCED_SOP_CLASS_UID, VR::UI, data.bytes(tags::SOP_CLASS_UID)),
            element(tags::REFERENCED_SOP_INSTANCE_UID, VR::UI, instance),
        ])
    });
    data.remove_element(tags::SOURCE_IMAGE_SEQUENCE);
    data.extend(reference.map(|item| sequence(tags::SOURCE_IMAGE_SEQUENCE, vec![item])));

    // From here on, the transfer syntax no longer tells.
    if origin.lossy.load(Ordering::Relaxed) {
        data.put(element(tags::LOSSY_IMAGE_COMPRESSION, VR::CS, "01"));
    }
}

fn describe_pixels(data: &mut DataSet, layout: &Layout) {
    let BitDepth { sample_bytes, bits } = BitDepth::of(layout);
    let (name, samples) = match layout.colours {
        Photometric::Grey { inverted: true } => ("MONOCHROME1", 1),
        Photometric::Grey { inverted: false } => ("MONOCHROME2", 1),
        _ => ("RGB", 3),
    };
    data.extend([
        element(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, name),
        short(tags::SAMPLES_PER_PIXEL, samples),
        short(tags::BITS_ALLOCATED, 8 * sample_bytes as u16),
    ]);
    if !layout.is_float {
        data.extend([
            short(tags::BITS_STORED, bits as u16),
            short(tags::HIGH_BIT, bits as u16 - 1),
            short(tags::PIXEL_REPRESENTATION, (layout.signed && samples == 1).into()),
        ]);
    }
    if samples == 3 {
        data.put(short(tags::PLANAR_CONFIGURATION, 0));
        for tag in palette::TABLES.into_iter().flatten().chain([tags::PALETTE_COLOR_LOOKUP_TABLE_UID]) {
            data.remove_element(tag);
        }
    }
    let regions = data.children(tags::SEQUENCE_OF_ULTRASOUND_REGIONS);
    if layout.colours == Photometric::Palette && !regions.is_empty() {
        // These give the meaning of the palette's indices, which are gone.
        let of_indices = tags::PIXEL_COMPONENT_ORGANIZATION..=tags::TABLE_OF_PARAMETER_VALUES;
        let mut regions = regions.to_vec();
        for region in &mut regions {
            region.retain(|element| !of_indices.contains(&element.header().tag));
        }
        data.put(sequence(tags::SEQUENCE_OF_ULTRASOUND_REGIONS, regions));
    }
}
