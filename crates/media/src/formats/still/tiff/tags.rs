//! Reads the values of tags.

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::patched_file::PatchedFile;

/// Empty if the tag is missing or malformed.
pub(super) fn numbers(decoder: &mut Decoder<PatchedFile>, tag: Tag) -> Vec<f64> {
    let number = |value: Value| match value {
        Value::Rational(above, below) => Some(f64::from(above) / f64::from(below)),
        value => value.into_u32().ok().map(f64::from),
    };
    match decoder.find_tag(tag).ok().flatten() {
        Some(Value::List(values)) => values.into_iter().map_while(number).collect(),
        value => Vec::from_iter(value.and_then(number)),
    }
}
