//! The tags that speak of single frames, in a derived image that has only some of its source's.

use dicom_core::{Tag, VR};
use dicom_dictionary_std::tags;
use itertools::Itertools;

use super::calibration::Timing;
use super::data_set::{DataSet, Values, element, sequence};

/// A cine that is salvaged or trimmed has fewer frames than its source's lists have entries.
pub(super) fn list_frames(data: &mut DataSet, numbers: &[usize]) {
    const LISTS: [(Tag, VR); 8] = [
        (tags::FRAME_TIME_VECTOR, VR::DS),
        (tags::PAGE_NUMBER_VECTOR, VR::IS),
        (tags::FRAME_LABEL_VECTOR, VR::SH),
        (tags::FRAME_PRIMARY_ANGLE_VECTOR, VR::DS),
        (tags::FRAME_SECONDARY_ANGLE_VECTOR, VR::DS),
        (tags::SLICE_LOCATION_VECTOR, VR::DS),
        (tags::DISPLAY_WINDOW_LABEL_VECTOR, VR::SH),
        (tags::GRID_FRAME_OFFSET_VECTOR, VR::DS),
    ];
    let (frames, reach) = (numbers.len(), numbers.last().map_or(0, |last| last + 1));
    let (first, timing) = (numbers.first().copied().unwrap_or(0), Timing::read(data, reach));
    if data.count(tags::NUMBER_OF_FRAMES).is_some_and(|all| frames < all) {
        forget_whole_cine(data, first, timing.as_ref());
    }
    let is_listed = data.get(tags::FRAME_TIME_VECTOR).is_some();
    let timing = timing.filter(|_| reach - first > frames || is_listed && first > 0);
    if frames > 1 || data.get(tags::NUMBER_OF_FRAMES).is_some() {
        data.put(element(tags::NUMBER_OF_FRAMES, VR::IS, frames.to_string()));
    }
    for (tag, vr) in LISTS {
        if let Some(entries) = data.text(tag).map(|text| text.split('\\').collect_vec()) {
            let kept = numbers.iter().filter_map(|&number| entries.get(number)).join("\\");
            data.put(element(tag, vr, kept));
        }
    }
    // With a frame gone, only a list of steps gives the others their own times.
    if let Some(timing) = timing {
        let starts = numbers[..1].iter().chain(numbers).map(|&number| timing.start(number).useconds());
        let steps = starts.tuple_windows().map(|(a, b)| (b - a) as f64 / 1e3).join("\\");
        let Tag(group, member) = tags::FRAME_TIME_VECTOR;
        data.remove_element(tags::FRAME_TIME);
        data.put(element(tags::FRAME_TIME_VECTOR, VR::DS, steps));
        data.put(element(
            tags::FRAME_INCREMENT_POINTER,
            VR::AT,
            [group, member].map(u16::to_le_bytes).concat(),
        ));
    }
    let groups = data.children(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE);
    if groups.len() > frames {
        let kept = numbers.iter().filter_map(|&number| groups.get(number).cloned()).collect();
        data.put(sequence(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, kept));
    }
    // These count frames from 1.
    for tag in [tags::START_TRIM, tags::STOP_TRIM, tags::REPRESENTATIVE_FRAME_NUMBER] {
        if data.count(tag).is_some_and(|frame| frame > 0 && numbers.get(frame - 1) != Some(&(frame - 1))) {
            data.remove_element(tag);
        }
    }
}

/// Mends or removes what holds only for all the frames. `first` is the first that is kept.
fn forget_whole_cine(data: &mut DataSet, first: usize, timing: Option<&Timing>) {
    for tag in [
        tags::EFFECTIVE_DURATION,
        tags::FRAME_NUMBERS_OF_INTEREST,
        tags::FRAME_OF_INTEREST_DESCRIPTION,
        tags::FRAME_OF_INTEREST_TYPE,
        tags::R_WAVE_POINTER,
    ] {
        data.remove_element(tag);
    }
    if first > 0 {
        // Its times count from the start of the first frame.
        data.remove_element(tags::R_WAVE_TIME_VECTOR);
    }
    if let Some(timing) = timing.filter(|_| first > 0) {
        let delay = data.number(tags::FRAME_DELAY).filter(|delay| delay.abs() < 1e9).unwrap_or(0.0);
        let delay = delay + 1e3 * timing.start(first).seconds_f64();
        data.put(element(tags::FRAME_DELAY, VR::DS, format!("{delay:.3}")));
    }
}
