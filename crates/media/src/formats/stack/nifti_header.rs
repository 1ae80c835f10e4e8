//! The bytes of a NIfTI header, and the geometry in them. NIfTI's world runs right, front and up.

use std::io::Read;

use anyhow::{Result, ensure};
use despeckle_lab::vector::{cross, dot};

use super::geometry::Geometry;
use crate::samples::Scalar;
use crate::samples::Scalar::*;

pub(super) const LENGTHS: [usize; 2] = [348, 540];

/// A field's offset and type in each version.
pub(super) type Field = [(usize, Scalar); 2];
const LENGTH: Field = [(0, I32), (0, I32)];
pub(super) const DIM: Field = [(40, I16), (16, I64)];
/// The code, and then the bits in a voxel.
pub(super) const DATATYPE: Field = [(70, I16), (12, I16)];
const PIXDIM: Field = [(76, F32), (104, F64)];
pub(super) const VOX_OFFSET: Field = [(108, F32), (168, I64)];
pub(super) const SCALE: Field = [(112, F32), (176, F64)];
const UNITS: Field = [(123, U8), (500, I32)];
const DISPLAY_RANGE: Field = [(124, F32), (192, F64)];
/// Those of the quaternion and of the matrix.
const FORM_CODES: Field = [(252, I16), (344, I32)];
/// Three of its parts, and then the origin.
const QUATERNION: Field = [(256, F32), (352, F64)];
const MATRIX: Field = [(280, F32), (400, F64)];
pub(super) const MAGIC: [usize; 2] = [344, 4];
pub(super) const DESCRIPTION: [usize; 2] = [148, 240];

/// All that comes before the samples.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct NiftiHeader {
    pub bytes: Vec<u8>,
    /// Counted from 0.
    pub version: usize,
    pub big_endian: bool,
}

impl NiftiHeader {
    /// From the first four, which state the header's length.
    pub fn begin(head: &[u8]) -> Option<Self> {
        let length = *head.first_chunk()?;
        let version = |length: u32| LENGTHS.iter().position(|&known| known == length as usize);
        let big = version(u32::from_be_bytes(length));
        let version = big.or(version(u32::from_le_bytes(length)))?;
        Some(Self { bytes: length.to_vec(), version, big_endian: big.is_some() })
    }

    pub fn get<const N: usize>(&self, field: Field) -> [f64; N] {
        let (at, scalar) = field[self.version];
        let mut bytes = self.bytes[at..][..N * scalar.bytes()].to_vec();
        scalar.swap_if(self.big_endian, &mut bytes);
        let values = scalar.values(&bytes);
        std::array::from_fn(|index| values[index])
    }

    pub fn set(&mut self, field: Field, values: &[f64]) {
        let (at, scalar) = field[self.version];
        for (sample, &value) in self.bytes[at..].chunks_mut(scalar.bytes()).zip(values) {
            scalar.store(value, sample);
            scalar.swap_if(self.big_endian, sample);
        }
    }

    pub fn read_up_to(&mut self, len: usize, file: &mut impl Read) -> Result<()> {
        let missing = len.saturating_sub(self.bytes.len());
        let read = file.take(missing as u64).read_to_end(&mut self.bytes);
        ensure!(read.is_ok_and(|read| read == missing), "its header is truncated");
        Ok(())
    }

    /// The matrix if there is one, else the quaternion, else the spacing alone.
    pub fn geometry(&self) -> Geometry {
        let ([by_quaternion, by_matrix], pixdim) = (self.get(FORM_CODES), self.get::<5>(PIXDIM));
        let rows: [[f64; 4]; 3] = if by_matrix > 0.0 {
            bytemuck::cast(self.get::<12>(MATRIX))
        } else {
            let [b, c, d, x, y, z] = if by_quaternion > 0.0 { self.get(QUATERNION) } else { [0.0; 6] };
            let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
            let [i, j, k] = [1, 2, 3].map(|axis| if pixdim[axis] == 0.0 { 1.0 } else { pixdim[axis].abs() });
            let k = if pixdim[0] < 0.0 && by_quaternion > 0.0 { -k } else { k };
            [
                [
                    (a * a + b * b - c * c - d * d) * i,
                    2.0 * (b * c - a * d) * j,
                    2.0 * (b * d + a * c) * k,
                    x,
                ],
                [
                    2.0 * (b * c + a * d) * i,
                    (a * a + c * c - b * b - d * d) * j,
                    2.0 * (c * d - a * b) * k,
                    y,
                ],
                [
                    2.0 * (b * d - a * c) * i,
                    2.0 * (c * d + a * b) * j,
                    (a * a + d * d - b * b - c * c) * k,
                    z,
                ],
            ]
        };
        let millimetres = match self.get::<1>(UNITS)[0] as u8 & 7 {
            1 => 1e3,
            3 => 1e-3,
            _ => 1.0,
        };
        let column = |at: usize| turned(rows.map(|row| row[at] * millimetres));
        Geometry {
            origin: column(3),
            steps: [0, 1, 2].map(column),
            period: Some(pixdim[4]).filter(|&time| time > 0.0).unwrap_or(1.0),
        }
    }

    pub fn describing(geometry: Geometry) -> Self {
        let mut new = Self { bytes: vec![0; LENGTHS[0] + 4], version: 0, big_endian: false };
        new.bytes[MAGIC[0]..][..3].copy_from_slice(b"n+1");
        new.set(LENGTH, &[LENGTHS[0] as f64]);
        new.set(VOX_OFFSET, &[new.bytes.len() as f64]);
        const MILLIMETRES_AND_SECONDS: f64 = 10.0;
        new.set(UNITS, &[MILLIMETRES_AND_SECONDS]);
        let (steps, origin, spacing) =
            (geometry.steps.map(turned), turned(geometry.origin), geometry.spacing());
        new.set(
            MATRIX,
            [0, 1, 2].map(|at| [steps[0][at], steps[1][at], steps[2][at], origin[at]]).as_flattened(),
        );

        let [x, y, z] = [0, 1, 2].map(|axis| steps[axis].map(|part| part / spacing[axis]));
        let normal = cross(x, y);
        let handedness = dot(normal, z);
        // Slanted axes have no quaternion.
        let is_square = (handedness.abs() - 1.0).abs() < 1e-6;
        new.set(FORM_CODES, &[is_square.into(), 1.0]);
        new.set(
            PIXDIM,
            &[1_f64.copysign(handedness), spacing[0], spacing[1], spacing[2], geometry.period, 1.0, 1.0, 1.0],
        );
        new.set(
            QUATERNION,
            [if is_square { quaternion([x, y, normal]) } else { [0.0; 3] }, origin].as_flattened(),
        );
        new
    }

    /// Forgets the window that suited the old values.
    pub fn without_display_range(mut self) -> Self {
        self.set(DISPLAY_RANGE, &[0.0; 2]);
        self
    }
}

/// From this format's world to that of [`Geometry`], or back.
fn turned([x, y, z]: [f64; 3]) -> [f64; 3] {
    [0.0 - x, 0.0 - y, z]
}

/// The last three parts, for the rotation with these columns. The first part is not negative.
fn quaternion([x, y, z]: [[f64; 3]; 3]) -> [f64; 3] {
    // Each row is the quaternion times four of one of its parts. The largest part is the most exact.
    let rows = [
        [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
        [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
        [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
        [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
    ];
    let best = (0..4).max_by(|&a, &b| rows[a][a].total_cmp(&rows[b][b])).unwrap_or(0);
    let length = (2.0 * rows[best][best].sqrt()).copysign(rows[best][0]);
    [1, 2, 3].map(|part| rows[best][part] / length)
}
