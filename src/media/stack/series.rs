//! A folder of DICOM slices as one volume.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::header::{Geometry, Header};
use super::samples::Scalar;
use crate::media::dicom::Slice;
use crate::media::{Content, NoPicture, interrupt};
use crate::vector::{cross, dot, length};

/// The share of their spacing by which slices may be out of place without a warning.
const SLACK: f64 = 0.05;

pub(super) struct Series {
    slices: Vec<(PathBuf, Slice)>,
    /// Whether the slices' scales differ, so that the volume holds their real values.
    rescales: bool,
}

/// The DICOM files in `folder` itself, by name.
pub(super) fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = folder.read_dir()?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(paths.into_iter().filter(|path| matches!(Content::of(path), Ok(Content::Dicom))).sorted().collect())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl Series {
    /// Also returns the volume's header, and any doubt about it.
    pub fn open(files: Vec<PathBuf>) -> Result<(Self, Header, Option<String>)> {
        let mut slices = Vec::new();
        for path in files {
            interrupt::check()?;
            match Slice::describe(&path) {
                Err(error) if error.is::<NoPicture>() => {}
                slice => slices.push((path.clone(), slice.with_context(|| name(&path))?)),
            }
        }
        let first = slices.first().context("it holds no DICOM slice")?.1.clone();
        let count = slices.iter().map(|slice| &slice.1.series).unique().count();
        ensure!(count == 1, "the folder holds {count} series, and a volume is one; give each a folder");
        for (path, slice) in &slices {
            let is_alike = (slice.size, slice.bytes, slice.signed) == (first.size, first.bytes, first.signed)
                && slice
                    .steps
                    .as_flattened()
                    .iter()
                    .zip(first.steps.as_flattened())
                    .all(|(a, b)| (a - b).abs() < 1e-3);
            ensure!(
                is_alike,
                "{} differs from {} in size, depth or direction",
                name(path),
                name(&slices[0].0)
            );
        }
        let (geometry, doubt) = arrange(&mut slices)?;
        let rescales = slices.iter().any(|slice| slice.1.scale != first.scale);
        let scalar = match (first.bytes, first.signed) {
            _ if rescales => Scalar::F32,
            (1, false) => Scalar::U8,
            (1, true) => Scalar::I8,
            (_, false) => Scalar::U16,
            (_, true) => Scalar::I16,
        };
        let plain = Header::new(vec![first.size[0], first.size[1], slices.len()], scalar, geometry);
        let header = Header { scale: if rescales { plain.scale } else { first.scale }, ..plain };
        Ok((Self { slices, rescales }, header, doubt))
    }

    pub fn read(&self, index: usize, header: &Header) -> Result<Vec<u8>> {
        let (path, slice) = &self.slices[index];
        let [slope, intercept] = if self.rescales { slice.scale } else { [1.0, 0.0] };
        let (values, mut bytes) =
            (Slice::values(path).with_context(|| name(path))?, vec![0; header.slice_bytes()]);
        for (sample, value) in bytes.chunks_exact_mut(header.scalar.bytes()).zip(values) {
            header.scalar.store(f64::from(value) * slope + intercept, sample);
        }
        Ok(bytes)
    }
}

/// Sorts the slices along their normal, or by number if they have no positions.
fn arrange(slices: &mut [(PathBuf, Slice)]) -> Result<(Geometry, Option<String>)> {
    let Slice { steps: [x, y], thickness, .. } = slices[0].1;
    let normal = cross(x, y);
    let normal = normal.map(|part| part / length(normal));
    let is_placed = slices.iter().all(|slice| slice.1.position.is_some());
    let place = |slice: &(PathBuf, Slice)| slice.1.position.unwrap_or_default();
    let rank = |slice: &(PathBuf, Slice)| if is_placed { dot(place(slice), normal) } else { slice.1.number };
    slices.sort_by(|a, b| rank(a).total_cmp(&rank(b)));

    let (origin, gaps) = (place(&slices[0]), slices.len() - 1);
    let mut geometry = Geometry { origin, steps: [x, y, normal.map(|part| part * thickness)], period: 1.0 };
    if !is_placed || gaps == 0 {
        return Ok((
            geometry,
            (gaps > 0).then(|| "the slices have no positions, so they go by number".into()),
        ));
    }
    for (a, b) in slices.iter().tuple_windows() {
        ensure!(rank(b) - rank(a) > 1e-4, "{} and {} lie in the same place", name(&a.0), name(&b.0));
    }
    geometry.steps[2] = [0, 1, 2].map(|at| (place(&slices[gaps])[at] - origin[at]) / gaps as f64);
    let miss = |(index, slice)| {
        let miss = [0, 1, 2].map(|at| place(slice)[at] - origin[at] - index as f64 * geometry.steps[2][at]);
        length(miss)
    };
    let worst = slices.iter().enumerate().map(miss).fold(0.0, f64::max);
    let doubt =
        format!("the slices are unevenly spaced or one is missing, so some are {worst:.2} mm out of place");
    Ok((geometry, (worst > SLACK * geometry.spacing()[2]).then_some(doubt)))
}
