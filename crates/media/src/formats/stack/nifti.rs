//! NIfTI-1 and NIfTI-2 headers, in either byte order.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::header::{Header, NativeHeader, Storage, as_bytes, check_axes};
use super::nifti_header::{DATATYPE, DESCRIPTION, DIM, LENGTHS, MAGIC, NiftiHeader, SCALE, VOX_OFFSET};
use crate::samples::Scalar;
use crate::samples::Scalar::*;

/// Each type's code, and its channels.
const TYPES: [(f64, Scalar, usize); 12] = [
    (2.0, U8, 1),
    (4.0, I16, 1),
    (8.0, I32, 1),
    (16.0, F32, 1),
    (64.0, F64, 1),
    (128.0, U8, 3),
    (256.0, I8, 1),
    (512.0, U16, 1),
    (768.0, U32, 1),
    (1024.0, I64, 1),
    (1280.0, U64, 1),
    (2304.0, U8, 4),
];
/// With its extensions.
const LONGEST_HEADER: f64 = (64 << 20) as f64;
/// `head` may be too short to reach the magic.
pub(super) fn recognises(head: &[u8]) -> bool {
    NiftiHeader::begin(head)
        .is_some_and(|start| head.get(MAGIC[start.version]).is_none_or(|&letter| letter == b'n'))
}

pub(super) fn parse(file: &mut impl Read) -> Result<(Header, Storage)> {
    let mut length = [0; 4];
    let mut own = file
        .read_exact(&mut length)
        .ok()
        .and_then(|()| NiftiHeader::begin(&length))
        .context("it is not a volume")?;
    own.read_up_to(LENGTHS[own.version], file)?;
    ensure!(own.bytes[MAGIC[own.version] + 1] == b'+', "NIfTI in a pair of files is not supported");
    let [start] = own.get(VOX_OFFSET);
    ensure!((0.0..LONGEST_HEADER).contains(&start), "its header is beyond the limit of 64 MiB");
    own.read_up_to((start as usize).max(LENGTHS[own.version] + 4), file)?;

    let (dim, [code], [slope, intercept]) = (own.get::<8>(DIM), own.get(DATATYPE), own.get(SCALE));
    check_axes(dim[0] as usize)?;
    let size = dim[1..=dim[0] as usize].iter().map(|&side| side as usize).collect();
    let known = TYPES.iter().find(|known| known.0 == code);
    let &(_, scalar, channels) =
        known.with_context(|| format!("samples of type {code} are not supported"))?;
    let is_scaled = slope.is_normal() && intercept.is_finite() && channels == 1;
    let storage = Storage { big_endian: own.big_endian, ..Storage::default() };
    let plain = Header::new(size, scalar, own.geometry());
    let scale = if is_scaled { [slope, intercept] } else { plain.scale };
    Ok((Header { channels, scale, native: NativeHeader::Nifti(own), ..plain }, storage))
}

pub(super) fn print(header: &Header) -> Result<Vec<u8>> {
    let mut own = match &header.native {
        NativeHeader::Nifti(own) => own.clone(),
        _ => NiftiHeader::describing(header.geometry),
    };
    let fits = own.version > 0 || header.size.iter().all(|&side| side <= i16::MAX as usize);
    ensure!(fits, "NIfTI-1 holds at most {} voxels a side; .mha and .nrrd hold more", i16::MAX);
    let sides = (0..7).map(|axis| header.size.get(axis).map_or(1.0, |&side| side as f64));
    own.set(DIM, &[header.size.len() as f64].into_iter().chain(sides).collect::<Vec<_>>());
    let known = TYPES.iter().find(|known| (known.1, known.2) == (header.scalar, header.channels));
    let bits = 8 * header.scalar.bytes() * header.channels;
    own.set(DATATYPE, &[known.context("NIfTI has no type for these samples")?.0, bits as f64]);
    own.set(SCALE, &header.scale);
    let description = &mut own.bytes[DESCRIPTION[own.version]..][..79];
    if let Some(signature) = header.signature().filter(|_| description[0] == 0) {
        description.iter_mut().zip(as_bytes(signature)).for_each(|(ours, letter)| *ours = letter);
    }
    Ok(own.bytes)
}
