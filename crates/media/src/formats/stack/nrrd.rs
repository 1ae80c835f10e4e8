//! NRRD headers: lines of `field: value` and `key:=value`, up to an empty one.

use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::geometry::{Geometry, padded};
use super::header::*;
use super::sweep;
use crate::samples::Scalar;

/// The first name of each is the one that we write.
const SCALARS: [(&str, Scalar); 10] = [
    ("uint8,uchar,unsigned char", Scalar::U8),
    ("int8,signed char", Scalar::I8),
    ("uint16,ushort,unsigned short,unsigned short int", Scalar::U16),
    ("int16,short,short int,signed short,signed short int", Scalar::I16),
    ("uint32,uint,unsigned int", Scalar::U32),
    ("int32,int,signed int", Scalar::I32),
    ("uint64,ulonglong,unsigned long long,unsigned long long int", Scalar::U64),
    ("int64,longlong,long long,long long int,signed long long,signed long long int", Scalar::I64),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];
/// In millimetres. The micro sign is in Latin-1, and in UTF-8 byte by byte.
const LENGTHS: [(&str, f64); 4] =
    [("mm", 1.0), ("m", 1e3), ("cm", 10.0), ("um,\u{B5}m,\u{C2}\u{B5}m,micron,microns", 1e-3)];
/// An output has its own values for these, or none.
const REWRITTEN: &str =
    "type,dimension,sizes,endian,encoding,data file,datafile,byte skip,byteskip,line skip,lineskip,min,max";
/// Plus spells these keys one way here, and another in MetaImage, whose spelling [`Header`] has.
const SPELLINGS: [[&str; 2]; 2] = [
    ["ultrasound image orientation", "UltrasoundImageOrientation"],
    ["ultrasound image type", "UltrasoundImageType"],
];

pub(super) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"NRRD000")
}

fn respelt(key: &str, from: usize) -> &str {
    SPELLINGS.iter().find(|pair| pair[from] == key).map_or(key, |pair| pair[1 - from])
}

pub(super) fn parse(file: &mut impl BufRead) -> Result<(Header, Storage)> {
    let (mut own, mut fields, mut ended) = (Fields::new(), Fields::new(), false);
    for line in lines(file) {
        let line = line?;
        match line.split_once(':') {
            None if line.is_empty() => {
                ended = true;
                break;
            }
            Some((key, value)) if !key.starts_with('#') => {
                match line.split_once(":=").filter(|_| !value.starts_with(' ')) {
                    Some((key, value)) => fields.push(field(respelt(key, 0), value)),
                    None => own.push(field(key, value.trim_ascii())),
                }
            }
            _ => {}
        }
    }
    let storage = storage(&own, ended)?;
    let mut size: Vec<usize> = numbers(require(&own, "sizes")?)?;
    sweep::check_pictures(&size, &fields)?;
    let name = require(&own, "type")?;
    let scalar = SCALARS.iter().find(|known| known.0.split(',').contains(&name.trim_end_matches("_t")));
    let scalar = scalar.with_context(|| format!("samples of type {name:.40} are not supported"))?.1;
    ensure!(number(&own, &["dimension"], size.len())? == size.len(), "its dimension and its sizes disagree");
    check_axes(size.len())?;
    let entry = |key, axis| find(&own, &[key]).and_then(|values| values.split_whitespace().nth(axis));
    let is_other = |axis| {
        entry("kinds", axis).is_some_and(|kind| !["domain", "space", "time", "???", "none"].contains(&kind))
    };
    let leads = entry("space directions", 0) == Some("none") || is_other(0);
    ensure!(!leads || size.len() < 4 || !is_other(1), "two axes ahead of its pictures are not supported");
    let is_interleaved =
        leads && size[0] > 1 && size.len() > 2 && matches!(entry("kinds", 0), Some("list" | "time"));
    size.rotate_left(is_interleaved.into());
    let has_channels = leads && !is_interleaved;
    let channels = if has_channels { size.remove(0) } else { 1 };
    let geometry = geometry(&own, leads.into())?;
    own.retain(|field| !REWRITTEN.split(',').contains(&field.0.as_str()));
    // The other fields have an entry for an axis of one channel, which our sizes leave out.
    let native = if has_channels && channels == 1 { NativeHeader::None } else { NativeHeader::Nrrd(own) };
    let mut header =
        Header { channels, fields, native, is_interleaved, ..Header::new(size, scalar, geometry) };
    header.geometry.period = sweep::period(&header).map_or(geometry.period, |(step, _)| step);
    Ok((header, storage))
}

fn storage(own: &Fields, has_ended: bool) -> Result<Storage> {
    let file = find(own, &["data file", "datafile"]).map(data_path).transpose()?;
    ensure!(has_ended || file.is_some(), "its header is truncated");
    ensure!(number(own, &["line skip", "lineskip"], 0)? == 0, "a line skip is not supported");
    let compressed = match require(own, "encoding")? {
        "raw" => false,
        "gz" | "gzip" => true,
        other => bail!("the encoding '{other:.40}' is not supported; raw and gzip are"),
    };
    let skip = number(own, &["byte skip", "byteskip"], 0)?;
    Ok(Storage { big_endian: find(own, &["endian"]) == Some("big"), compressed, file, skip })
}

/// The first `skipped` axes are no places.
fn geometry(own: &Fields, skipped: usize) -> Result<Geometry> {
    let text = |key| find(own, &[key]).unwrap_or_default();
    let mut geometry = Geometry { origin: padded(&numbers(text("space origin"))?), ..Geometry::default() };
    for (axis, spacing) in numbers::<f64>(text("spacings"))?.into_iter().skip(skipped).enumerate() {
        if spacing.is_finite() {
            geometry.set_step(
                axis,
                &Geometry::default().step(axis, 4).iter().map(|part| part * spacing).collect_vec(),
            );
        }
    }
    let directions = text("space directions").replace("none", ")");
    for (axis, step) in directions.split_terminator(')').skip(skipped).take(4).enumerate() {
        if !step.trim().is_empty() {
            geometry.set_step(axis, &numbers(step)?);
        }
    }
    let units = find(own, &["space units", "units"]).unwrap_or_default();
    let millimetres =
        units.split('"').find_map(|unit| LENGTHS.iter().find(|known| known.0.split(',').contains(&unit)));
    for part in geometry.steps.as_flattened_mut().iter_mut().chain(&mut geometry.origin) {
        *part *= millimetres.map_or(1.0, |known| known.1);
    }
    let space = text("space").to_ascii_lowercase();
    let flips = [space.starts_with('r'), space.contains("anterior") || space.get(1..3) == Some("as")];
    for vector in geometry.steps.iter_mut().chain([&mut geometry.origin]) {
        vector.iter_mut().zip(flips).filter(|pair| pair.1).for_each(|(part, _)| *part = 0.0 - *part);
    }
    Ok(geometry)
}

pub(super) fn scalar_name(scalar: Scalar) -> &'static str {
    SCALARS
        .iter()
        .find(|known| known.1 == scalar)
        .and_then(|known| known.0.split(',').next())
        .unwrap_or_default()
}

/// For samples that follow it, compressed by gzip.
pub(super) fn print(header: &Header) -> Vec<u8> {
    let mut sizes =
        (header.channels > 1).then_some(&header.channels).into_iter().chain(&header.size).collect_vec();
    sizes.rotate_right(header.is_interleaved.into());
    let mut own = vec![
        field("type", scalar_name(header.scalar)),
        field("dimension", sizes.len()),
        field("sizes", sizes.iter().join(" ")),
        field("endian", "little"),
        field("encoding", "gzip"),
    ];
    own.extend(if let NativeHeader::Nrrd(own) = &header.native { own.clone() } else { placing(header) });
    let own = own.iter().map(|(key, value)| format!("{key}: {value}\n"));
    let free = header.fields.iter().map(|(key, value)| format!("{}:={value}\n", respelt(key, 1)));
    as_bytes(&format!("NRRD0004\n{}\n", own.chain(free).join("")))
}

fn placing(header: &Header) -> Fields {
    // As Plus has it, a sweep's last axis is a list, and no part of space.
    let listed = usize::from(sweep::is_one(header));
    let (axes, channels) = (header.size.len() - listed, usize::from(header.channels > 1));
    let vector = |parts: Vec<f64>| format!("({})", parts.iter().join(","));
    let steps = (0..axes).map(|axis| vector(header.geometry.step(axis, axes))).join(" ");
    vec![
        if axes == 3 { field("space", "left-posterior-superior") } else { field("space dimension", axes) },
        field("space directions", "none ".repeat(channels) + &steps + &" none".repeat(listed)),
        field(
            "kinds",
            ("vector ".repeat(channels) + &"domain ".repeat(axes) + &"list".repeat(listed)).trim_end(),
        ),
        field("space origin", vector(header.geometry.origin_in(axes))),
    ]
}
