//! A DICOM file as one slice of a volume.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dicom_dictionary_std::tags;

use super::data_set::Values;
use super::layout::Photometric;
use super::origin::Origin;
use super::originals::OriginalSamples;
use super::{file, originals};
use crate::file::open_regular;
use crate::samples::{Padding, Scalar};

#[derive(Clone)]
pub(crate) struct Slice {
    pub series: String,
    pub number: f64,
    pub size: [usize; 2],
    pub scalar: Scalar,
    pub padding: Padding,
    /// The slope and intercept that turn stored values into real ones.
    pub scale: [f64; 2],
    /// Of the first pixel, in the patient's millimetres.
    pub position: Option<[f64; 3]>,
    /// From one pixel to the next, across and down.
    pub steps: [[f64; 3]; 2],
    /// Without it, the steps are 1 long.
    pub has_pixel_spacing: bool,
    pub thickness: Option<f64>,
}

impl Slice {
    pub fn describe(path: &Path) -> Result<Self> {
        let (Origin { data, layout, .. }, survey, _) = file::open(open_regular(path)?)?;
        ensure!(survey.frames == 1, "it holds {} frames, and a slice is one", survey.frames);
        ensure!(
            matches!(layout.colours, Photometric::Grey { .. }),
            "it is in colour, and a volume's slices are grey"
        );
        let list = |tag| data.numbers(tag).collect::<Vec<_>>();
        let positive = |tag| data.number(tag).filter(|&number| number > 0.0);
        let spacing = <[f64; 2]>::try_from(list(tags::PIXEL_SPACING)).ok();
        let [down, across] = spacing.unwrap_or([1.0; 2]);
        let directions =
            list(tags::IMAGE_ORIENTATION_PATIENT).try_into().unwrap_or([1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
        Ok(Self {
            series: data.text(tags::SERIES_INSTANCE_UID).unwrap_or_default().to_owned(),
            number: data.number(tags::INSTANCE_NUMBER).unwrap_or(0.0),
            size: [layout.width, layout.height],
            scalar: layout.scalar(),
            padding: originals::padding(&data, &layout),
            scale: [
                data.number(tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0).unwrap_or(1.0),
                data.number(tags::RESCALE_INTERCEPT).unwrap_or(0.0),
            ],
            position: list(tags::IMAGE_POSITION_PATIENT).try_into().ok(),
            steps: [(0, across), (3, down)]
                .map(|(from, length)| [0, 1, 2].map(|at| directions[from + at] * length)),
            has_pixel_spacing: spacing.is_some(),
            thickness: positive(tags::SPACING_BETWEEN_SLICES).or(positive(tags::SLICE_THICKNESS)),
        })
    }

    /// As they are stored, little-endian.
    pub fn samples(path: &Path) -> Result<Vec<u8>> {
        OriginalSamples::open(path, None)?.frame(0).context("its picture cannot be decoded")
    }
}
