//! The tags of a part of a picture: its size, and its ultrasound regions in their new places.

use anyhow::{Result, ensure};
use despeckle_engine::frame::Rect;
use dicom_core::{Tag, VR};
use dicom_dictionary_std::tags;

use super::data_set::{DataSet, Values, element, sequence, short};
use super::layout::Layout;
use super::origin::{Origin, OriginalFile};

/// For each side: a region's first pixel, its last, and its reference pixel, which counts from the first.
const SIDES: [[Tag; 3]; 2] = [
    [tags::REGION_LOCATION_MIN_X0, tags::REGION_LOCATION_MAX_X1, tags::REFERENCE_PIXEL_X0],
    [tags::REGION_LOCATION_MIN_Y0, tags::REGION_LOCATION_MAX_Y1, tags::REFERENCE_PIXEL_Y0],
];
/// These place the pixels too, and are not moved.
const PLACING: [Tag; 4] = [
    tags::IMAGE_POSITION_PATIENT,
    tags::SHUTTER_SHAPE,
    tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE,
    tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE,
];

impl Origin {
    /// As if the source had held only `rect`.
    pub(crate) fn cropped(&self, rect: Rect) -> Result<Self> {
        let is_placing = |tag: Tag| PLACING.contains(&tag) || tag.0 & 0xFFE1 == 0x6000;
        ensure!(
            !self.data.iter().any(|element| is_placing(element.header().tag)),
            "the source's position, shutter or overlay would not hold for a part of it; \
             write a crop as video or stills"
        );
        let mut data = self.data.clone();
        data.extend([short(tags::COLUMNS, rect.width as u16), short(tags::ROWS, rect.height as u16)]);
        let regions = data.children(tags::SEQUENCE_OF_ULTRASOUND_REGIONS).iter();
        let regions: Vec<_> =
            regions.filter_map(|region| moved(region.clone(), rect, &self.layout)).collect();
        data.remove_element(tags::SEQUENCE_OF_ULTRASOUND_REGIONS);
        if !regions.is_empty() {
            data.put(sequence(tags::SEQUENCE_OF_ULTRASOUND_REGIONS, regions));
        }
        let layout = Layout { width: rect.width, height: rect.height, ..self.layout };
        let original_file =
            self.original_file.clone().map(|whole| OriginalFile { crop: Some(rect), ..whole });
        Ok(Self { data, layout, original_file, lossy: self.lossy.clone(), losses: self.losses.clone() })
    }
}

/// `None` if nothing of it is left, or it never fitted the picture.
fn moved(mut region: DataSet, rect: Rect, layout: &Layout) -> Option<DataSet> {
    let spans = [(rect.x..rect.right(), layout.width), (rect.y..rect.bottom(), layout.height)];
    for ([first, last, reference], (kept, size)) in SIDES.into_iter().zip(spans) {
        let (old, end) = (region.count(first)?, region.count(last).filter(|&end| end <= size)?);
        let (start, end) =
            Some((old.max(kept.start), end.min(kept.end - 1))).filter(|(start, end)| start <= end)?;
        if let Some(pixel) = region.number(reference) {
            region.put(element(reference, VR::SL, ((pixel - (start - old) as f64) as i32).to_le_bytes()));
        }
        let place = |tag, pixel: usize| element(tag, VR::UL, ((pixel - kept.start) as u32).to_le_bytes());
        region.extend([place(first, start), place(last, end)]);
    }
    Some(region)
}
