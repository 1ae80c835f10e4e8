//! MetaImage headers: lines of `Key = Value`, of which `ElementDataFile` is the last.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::geometry::{Geometry, padded};
use super::header::*;
use super::sweep;
use crate::samples::Scalar;

const SCALARS: [(&str, Scalar); 12] = [
    ("MET_UCHAR", Scalar::U8),
    ("MET_CHAR", Scalar::I8),
    ("MET_USHORT", Scalar::U16),
    ("MET_SHORT", Scalar::I16),
    ("MET_UINT", Scalar::U32),
    ("MET_INT", Scalar::I32),
    ("MET_ULONG", Scalar::U32),
    ("MET_LONG", Scalar::I32),
    ("MET_ULONG_LONG", Scalar::U64),
    ("MET_LONG_LONG", Scalar::I64),
    ("MET_FLOAT", Scalar::F32),
    ("MET_DOUBLE", Scalar::F64),
];
const BYTE_ORDER: [&str; 2] = ["BinaryDataByteOrderMSB", "ElementByteOrderMSB"];
const ORIGIN: [&str; 3] = ["Offset", "Position", "Origin"];
const MATRIX: [&str; 3] = ["TransformMatrix", "Rotation", "Orientation"];
const SPACING: [&str; 2] = ["ElementSpacing", "ElementSize"];
/// An output has its own values for these, or none.
const REWRITTEN: &str = "ObjectType NDims DimSize BinaryData BinaryDataByteOrderMSB ElementByteOrderMSB \
    CompressedData CompressedDataSize HeaderSize ElementType ElementNumberOfChannels ElementMin ElementMax \
    ElementDataFile";

pub(super) fn recognises(head: &[u8]) -> bool {
    let head = as_text(head);
    let keys = head.lines().map_while(|line| Some(line.split_once('=')?.0.trim()));
    keys.take(8).any(|key| ["ObjectType", "NDims"].contains(&key))
}

pub(super) fn parse(file: &mut impl BufRead) -> Result<(Header, Storage)> {
    let (mut own, mut fields) = (Fields::new(), Fields::new());
    for line in lines(file) {
        let line = line?;
        // A recording's header is padded with such comments.
        let Some((key, value)) = line.split_once('=').filter(|_| line.trim_end() != "Comment = -") else {
            continue;
        };
        let key = key.trim_ascii();
        let is_placing =
            [&ORIGIN[..], &MATRIX, &SPACING, &["AnatomicalOrientation", "CenterOfRotation", "Kinds"]]
                .iter()
                .any(|keys| keys.contains(&key));
        if is_placing || is_rewritten(key) { &mut own } else { &mut fields }
            .push(field(key, value.trim_ascii()));
        if key == "ElementDataFile" {
            break;
        }
    }
    let data = find(&own, &["ElementDataFile"]).context("its header is truncated")?;
    let size: Vec<usize> = numbers(require(&own, "DimSize")?)?;
    sweep::check_pictures(&size, &fields)?;
    let is = |keys: &[&str]| find(&own, keys).map(|value| value.starts_with(['T', 't', '1']));
    ensure!(is(&["BinaryData"]) != Some(false), "samples written as text are not supported");
    let storage = Storage {
        big_endian: is(&BYTE_ORDER) == Some(true),
        compressed: is(&["CompressedData"]) == Some(true),
        file: (!data.eq_ignore_ascii_case("LOCAL")).then(|| data_path(data)).transpose()?,
        skip: number(&own, &["HeaderSize"], 0)?,
    };
    let name = require(&own, "ElementType")?;
    let scalar = SCALARS.iter().find(|known| known.0 == name.trim_end_matches("_ARRAY"));
    let scalar = scalar.with_context(|| format!("samples of type {name:.40} are not supported"))?.1;
    ensure!(number(&own, &["NDims"], size.len())? == size.len(), "its NDims and its DimSize disagree");
    check_axes(size.len())?;
    let (geometry, channels) = (geometry(&own, size.len())?, number(&own, &["ElementNumberOfChannels"], 1)?);
    own.retain(|field| !is_rewritten(&field.0));
    Ok((
        Header { channels, fields, native: NativeHeader::Meta(own), ..Header::new(size, scalar, geometry) },
        storage,
    ))
}

fn is_rewritten(key: &str) -> bool {
    REWRITTEN.split(' ').contains(&key)
}

fn geometry(own: &Fields, axes: usize) -> Result<Geometry> {
    let list = |keys| numbers::<f64>(find(own, keys).unwrap_or_default());
    let (matrix, spacing) = (list(&MATRIX)?, list(&SPACING)?);
    let mut geometry = Geometry { origin: padded(&list(&ORIGIN)?), ..Geometry::default() };
    for axis in 0..axes {
        let row = matrix.chunks_exact(axes).nth(axis).filter(|_| matrix.len() == axes * axes);
        let direction = row.map_or_else(|| Geometry::default().step(axis, axes), <[f64]>::to_vec);
        geometry.set_step(
            axis,
            &direction.iter().map(|part| part * spacing.get(axis).unwrap_or(&1.0)).collect_vec(),
        );
    }
    Ok(geometry)
}

pub(super) fn scalar_name(scalar: Scalar) -> &'static str {
    SCALARS.iter().find(|known| known.1 == scalar).map_or("", |known| known.0)
}

/// For samples that were compressed to `packed_len` bytes, and are in the file called `data`.
pub(super) fn print(header: &Header, packed_len: u64, data: &str) -> Vec<u8> {
    let mut all = vec![
        field("ObjectType", "Image"),
        field("NDims", header.size.len()),
        field("BinaryData", "True"),
        field(BYTE_ORDER[0], "False"),
        field("CompressedData", "True"),
        field("CompressedDataSize", packed_len),
        field("DimSize", header.size.iter().join(" ")),
    ];
    all.extend(if let NativeHeader::Meta(own) = &header.native { own.clone() } else { placing(header) });
    all.extend((header.channels > 1).then(|| field("ElementNumberOfChannels", header.channels)));
    all.push(field("ElementType", scalar_name(header.scalar)));
    // Another format's free keys may be ones that mean something here.
    let free = header.fields.iter().filter(|(key, _)| !key.contains('=') && !is_rewritten(key));
    let data = field("ElementDataFile", data);
    as_bytes(&all.iter().chain(free).chain([&data]).map(|(key, value)| format!("{key} = {value}\n")).join(""))
}

fn placing(header: &Header) -> Fields {
    let axes = header.size.len();
    let steps = (0..axes).map(|axis| header.geometry.step(axis, axes)).collect_vec();
    let spacing =
        steps.iter().map(|step| step.iter().fold(0.0, |sum: f64, &part| sum.hypot(part))).collect_vec();
    let mut matrix = steps
        .iter()
        .zip(&spacing)
        .flat_map(|(step, length)| step.iter().map(move |part| part / length.max(f64::MIN_POSITIVE)));
    let mut fields = vec![
        field(MATRIX[0], matrix.join(" ")),
        field(ORIGIN[0], header.geometry.origin_in(axes).iter().join(" ")),
        field(SPACING[0], spacing.iter().join(" ")),
    ];
    fields.extend(sweep::is_one(header).then(|| field("Kinds", "domain ".repeat(axes - 1) + "list")));
    fields
}
