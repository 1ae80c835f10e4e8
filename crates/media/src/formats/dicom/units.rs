//! The real values that the displayed greys stand for (PS3.3 C.11.1).

use dicom_dictionary_std::tags;

use super::data_set::Values;
use super::layout::Photometric;
use super::origin::Origin;
use crate::samples::Units;

impl Origin {
    pub(crate) fn units(&self) -> Units {
        let Self { data, layout, original_file, .. } = self;
        let Photometric::Grey { inverted } = layout.colours else { return Units::default() };
        let stored = match original_file.as_ref().map(|file| file.window) {
            Some(window) if layout.is_float => window.units(),
            window => {
                let black = f64::from(layout.stored(0));
                let ends = window.and_then(|window| window.stand_ins());
                let no_data = ends.map(|ends| (ends[usize::from(inverted)] - black).abs() as u16);
                Units {
                    slope: if inverted { -1.0 } else { 1.0 },
                    intercept: black,
                    no_data,
                    ..Units::default()
                }
            }
        };
        // An enhanced image has the same tags in a functional group.
        let shared = data.children(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).first();
        let group =
            shared.and_then(|groups| groups.children(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE).first());
        let rescale = group.unwrap_or(data);
        let Some(slope) = rescale.number(tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0) else {
            return stored;
        };
        let usual = (data.text(tags::MODALITY) == Some("CT")).then_some("HU");
        // US stands for "unspecified".
        let name = rescale.text(tags::RESCALE_TYPE).or(usual).filter(|&name| name != "US").map(str::to_owned);
        Units { name, ..stored.rescaled([slope, rescale.number(tags::RESCALE_INTERCEPT).unwrap_or(0.0)]) }
    }
}
