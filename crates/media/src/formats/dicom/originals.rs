//! Grey samples as they are stored, for what a frame cannot hold: floats, and padding.

use std::path::Path;

use anyhow::{Context, Result};
use despeckle_engine::frame::Rect;
use despeckle_system::interrupt;
use dicom_dictionary_std::tags;

use super::data_set::{DataSet, Values};
use super::frames::Frames;
use super::layout::{Layout, Photometric};
use super::origin::OriginalFile;
use super::{codec, file};
use crate::file::open_regular;
use crate::samples::{Padding, Scalar, Window};

pub(super) fn padding(data: &DataSet, layout: &Layout) -> Padding {
    let ends = match layout.scalar() {
        Scalar::F32 => [tags::FLOAT_PIXEL_PADDING_VALUE, tags::FLOAT_PIXEL_PADDING_RANGE_LIMIT],
        Scalar::F64 => [tags::DOUBLE_FLOAT_PIXEL_PADDING_VALUE, tags::DOUBLE_FLOAT_PIXEL_PADDING_RANGE_LIMIT],
        _ => [tags::PIXEL_PADDING_VALUE, tags::PIXEL_PADDING_RANGE_LIMIT],
    };
    // Writers often give the wrong one of US and SS, so the pixels' own sign decides.
    let scalar = if layout.is_float {
        layout.scalar()
    } else if layout.signed {
        Scalar::I16
    } else {
        Scalar::U16
    };
    let [value, limit] = ends.map(|tag| scalar.values(data.bytes(tag)).first().copied());
    let value = value.filter(|_| matches!(layout.colours, Photometric::Grey { .. }))?;
    let limit = limit.unwrap_or(value);
    Some([value.min(limit), value.max(limit)])
}

/// Reads the frames once for the values that they use. `None` if the frames hold all there is.
pub(super) fn survey(
    path: &Path,
    data: &DataSet,
    layout: &Layout,
    frames: usize,
) -> Result<Option<OriginalFile>> {
    let mut window = Window::empty(layout.scalar(), padding(data, layout));
    if !window.needs_originals() {
        return Ok(None);
    }
    let mut originals = OriginalSamples::open(path, None)?;
    // Padding of 8 bits has no stand-in to find.
    for number in (0..frames).filter(|_| layout.sample_bytes > 1) {
        interrupt::check()?;
        // A fault is reported when the frames reach it.
        originals.frame(number).iter().for_each(|samples| window.widen(samples));
    }
    Ok(Some(OriginalFile { path: path.to_owned(), window, crop: None }))
}

pub(super) struct OriginalSamples {
    frames: Frames,
    layout: Layout,
    crop: Option<Rect>,
    next: usize,
}

impl OriginalSamples {
    pub fn open(path: &Path, crop: Option<Rect>) -> Result<Self> {
        let (origin, _, frames) = file::open(open_regular(path)?)?;
        Ok(Self { frames, layout: origin.layout, crop, next: 0 })
    }

    /// Little-endian samples of [`Layout::scalar`]. The numbers must rise from call to call.
    pub fn frame(&mut self, number: usize) -> Result<Vec<u8>> {
        let layout = &self.layout;
        let bytes = (self.next..=number).map(|_| self.frames.next(layout)).last();
        self.next = number + 1;
        let mut bytes = bytes.context("its frames are out of order")??;
        if !layout.is_float {
            let values = codec::decode(self.frames.syntax, &bytes, layout)?.values.into_iter();
            let stored = |value: u16| {
                layout.value(value >> layout.shift).to_le_bytes().into_iter().take(layout.sample_bytes)
            };
            bytes = values.flat_map(stored).collect();
        }
        Ok(layout.scalar().crop(bytes, layout.width, self.crop))
    }
}
