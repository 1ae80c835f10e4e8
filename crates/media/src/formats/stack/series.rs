//! A folder of DICOM slices as one volume.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_lab::vector::{cross, dot, length};
use despeckle_system::interrupt;
use itertools::Itertools;

use super::geometry::Geometry;
use super::header::Header;
use crate::error::NoPicture;
use crate::formats::dicom::{Slice, is_dicom};
use crate::samples::{Scalar, Window};

/// The share of their spacing by which slices may be out of place.
const TOLERANCE: f64 = 0.05;
/// Filling gaps makes no more than this many slices of one.
const MAX_GROWTH: usize = 16;

pub(super) struct Series {
    slices: Vec<(PathBuf, Slice)>,
    /// Where each slice of the volume lies, counted in `slices`. A fraction lies between two.
    places: Vec<f64>,
    /// Whether the slices' scales differ, so that the volume holds their real values.
    rescales: bool,
}

/// The DICOM files in `folder` itself, by name.
pub(super) fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = folder.read_dir()?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(paths.into_iter().filter(|path| is_dicom(path).unwrap_or(false)).sorted().collect())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl Series {
    /// Also returns the volume's header, and any warning about it.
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
            let is_alike = (slice.size, slice.scalar) == (first.size, first.scalar)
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
        let (geometry, places, warning) = arrange(&mut slices)?;
        let rescales = slices.iter().any(|slice| slice.1.scale != first.scale);
        let scalar = if rescales && !first.scalar.is_float() { Scalar::F32 } else { first.scalar };
        let padding = |(_, slice): &(PathBuf, Slice)| {
            let [slope, intercept] = if rescales { slice.scale } else { [1.0, 0.0] };
            let [a, b] = slice.padding?.map(|value| value * slope + intercept);
            Some(
                [a.min(b), a.max(b)]
                    .map(|end| if scalar == Scalar::F32 { f64::from(end as f32) } else { end }),
            )
        };
        let plain = Header::new(vec![first.size[0], first.size[1], places.len()], scalar, geometry);
        let is_placed = slices.iter().all(|slice| slice.1.position.is_some());
        let header = Header {
            scale: if rescales { plain.scale } else { first.scale },
            // What is padding in one slice must not be data in another.
            padding: slices.iter().map(padding).all_equal_value().ok().flatten(),
            lacks_spacing: !first.has_pixel_spacing
                || first.thickness.is_none() && !(is_placed && slices.len() > 1),
            ..plain
        };
        Ok((Self { slices, places, rescales }, header, warning))
    }

    fn values(&self, index: usize) -> Result<Vec<f64>> {
        let (path, slice) = &self.slices[index];
        let mut values = slice.scalar.values(&Slice::samples(path).with_context(|| name(path))?);
        if self.rescales {
            values.iter_mut().for_each(|value| *value = *value * slice.scale[0] + slice.scale[1]);
        }
        Ok(values)
    }

    pub fn read(&self, index: usize, header: &Header) -> Result<Vec<u8>> {
        let (before, share) = (self.places[index] as usize, self.places[index].fract());
        let (mut values, mut bytes) = (self.values(before)?, vec![0; header.slice_bytes()]);
        if share > 0.0 {
            let window = Window::empty(header.scalar, header.padding);
            for (value, next) in values.iter_mut().zip(self.values(before + 1)?) {
                let is_padding = window.is_padding(*value) || window.is_padding(next);
                *value += (next - *value) * if is_padding { share.round() } else { share };
            }
        }
        for (sample, value) in bytes.chunks_exact_mut(header.scalar.bytes()).zip(values) {
            header.scalar.store(value, sample);
        }
        Ok(bytes)
    }
}

/// Sorts the slices along their normal, or by number if they have no positions. Returns the
/// geometry and the places of evenly spaced slices, and any warning.
fn arrange(slices: &mut [(PathBuf, Slice)]) -> Result<(Geometry, Vec<f64>, Option<String>)> {
    let Slice { steps: [x, y], thickness, .. } = slices[0].1;
    let normal = cross(x, y);
    let normal = normal.map(|part| part / length(normal));
    let is_placed = slices.iter().all(|slice| slice.1.position.is_some());
    let place = |slice: &(PathBuf, Slice)| slice.1.position.unwrap_or_default();
    let rank = |slice: &(PathBuf, Slice)| if is_placed { dot(place(slice), normal) } else { slice.1.number };
    slices.sort_by(|a, b| rank(a).total_cmp(&rank(b)));

    let (origin, gaps) = (place(&slices[0]), slices.len() - 1);
    let step = normal.map(|part| part * thickness.unwrap_or(1.0));
    let as_they_are = (0..=gaps).map(|index| index as f64).collect();
    let geometry = |step| Geometry { origin, steps: [x, y, step], period: 1.0 };
    if !is_placed || gaps == 0 {
        let warning = (gaps > 0).then(|| "the slices have no positions, so they go by number".into());
        return Ok((geometry(step), as_they_are, warning));
    }
    for (a, b) in slices.iter().tuple_windows() {
        ensure!(rank(b) - rank(a) > 1e-4, "{} and {} lie in the same place", name(&a.0), name(&b.0));
    }
    let span = [0, 1, 2].map(|at| place(&slices[gaps])[at] - origin[at]);
    // From 0 at the first slice to 1 at the last.
    let shares =
        slices.iter().map(|slice| (rank(slice) - rank(&slices[0])) / dot(span, normal)).collect_vec();
    for (slice, share) in slices.iter().zip(&shares) {
        let aside = length([0, 1, 2].map(|at| place(slice)[at] - origin[at] - share * span[at]));
        let allowed = (TOLERANCE * length(span) / gaps as f64).max(length(x) / 2.0);
        ensure!(
            aside <= allowed,
            "{} lies {aside:.2} mm aside from the line of the other slices",
            name(&slice.0)
        );
    }
    let places = even_places(&shares).context("the slices are too unevenly spaced to make a volume")?;
    let geometry = geometry(span.map(|part| part / (places.len() - 1) as f64));
    let made = places.iter().filter(|place| place.fract() > 0.0).count();
    let warning = format!(
        "the slices are unevenly spaced or one is missing, so {made} of the volume's {} are interpolated",
        places.len()
    );
    Ok((geometry, places, (made > 0).then_some(warning)))
}

/// Evenly spaced places among slices at `shares`, which rise from 0 to 1. A place that is near a
/// slice is that slice's.
fn even_places(shares: &[f64]) -> Option<Vec<f64>> {
    let (last, gaps) = (shares.len() - 1, || shares.iter().tuple_windows().map(|(a, b)| b - a));
    let is_even = shares
        .iter()
        .enumerate()
        .all(|(index, share)| (share * last as f64 - index as f64).abs() <= TOLERANCE);
    let least = gaps().fold(1.0, f64::min);
    let steps = if is_even { last as f64 } else { gaps().map(|gap| (gap / least).round()).sum() };
    let place = |index: usize| {
        let share = index as f64 / steps;
        let before = shares.partition_point(|&other| other <= share).clamp(1, last) - 1;
        let [past, short] = [share - shares[before], shares[before + 1] - share].map(|part| part * steps);
        before as f64
            + if past <= TOLERANCE {
                0.0
            } else if short <= TOLERANCE {
                1.0
            } else {
                past / (past + short)
            }
    };
    (steps <= (MAX_GROWTH * last) as f64).then(|| (0..=steps as usize).map(place).collect())
}
