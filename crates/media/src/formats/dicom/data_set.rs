//! A data set whose values are the file's own bytes, in little-endian order.
//!
//! Text is never decoded, so every character set survives, even one that dicom-rs does not know,
//! and a malformed value matters only to whoever asks for it.

use dicom_core::value::DataSetSequence;
use dicom_core::{PrimitiveValue, Tag, VR};
use dicom_object::mem::InMemElement;

pub(super) type DataSet = dicom_object::InMemDicomObject;

pub(super) trait Values {
    /// Empty if the element is missing.
    fn bytes(&self, tag: Tag) -> &[u8];
    /// Without padding. `None` if it is missing, empty or not ASCII.
    fn text(&self, tag: Tag) -> Option<&str>;
    /// The values up to the first malformed one.
    fn numbers(&self, tag: Tag) -> impl Iterator<Item = f64>;
    fn children(&self, tag: Tag) -> &[DataSet];

    fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).next()
    }

    fn count(&self, tag: Tag) -> Option<usize> {
        self.number(tag).filter(|&number| number >= 0.0).map(|number| number as usize)
    }
}

impl Values for DataSet {
    fn bytes(&self, tag: Tag) -> &[u8] {
        match self.get(tag).and_then(|element| element.value().primitive()) {
            Some(PrimitiveValue::U8(bytes)) => bytes,
            Some(PrimitiveValue::Str(text)) => text.as_bytes(),
            _ => &[],
        }
    }

    fn text(&self, tag: Tag) -> Option<&str> {
        let text = str::from_utf8(self.bytes(tag)).ok()?.trim_matches([' ', '\0']);
        (text.is_ascii() && !text.is_empty()).then_some(text)
    }

    fn numbers(&self, tag: Tag) -> impl Iterator<Item = f64> {
        let bytes = self.bytes(tag);
        let numbers: Box<dyn Iterator<Item = f64>> = match self.get(tag).map(|element| element.vr()) {
            Some(VR::US) => Box::new(bytes.as_chunks().0.iter().map(|&n| u16::from_le_bytes(n).into())),
            Some(VR::SS) => Box::new(bytes.as_chunks().0.iter().map(|&n| i16::from_le_bytes(n).into())),
            Some(VR::UL) => Box::new(bytes.as_chunks().0.iter().map(|&n| u32::from_le_bytes(n).into())),
            Some(VR::SL) => Box::new(bytes.as_chunks().0.iter().map(|&n| i32::from_le_bytes(n).into())),
            _ => {
                let parts = self.text(tag).unwrap_or_default().split('\\');
                Box::new(parts.map_while(|part| part.trim().parse().ok().filter(|n: &f64| n.is_finite())))
            }
        };
        numbers
    }

    fn children(&self, tag: Tag) -> &[DataSet] {
        self.get(tag).and_then(|element| element.items()).unwrap_or_default()
    }
}

/// Whether explicit VR gives this representation a length of 32 bits, and not of 16.
pub(super) fn is_long(vr: VR) -> bool {
    use VR::*;
    matches!(vr, OB | OD | OF | OL | OV | OW | SQ | SV | UC | UN | UR | UT | UV)
}

/// An element that dicom-rs will write as exactly these bytes, padded to an even length.
pub(super) fn element(tag: Tag, vr: VR, bytes: impl Into<Vec<u8>>) -> InMemElement {
    let mut bytes = bytes.into();
    if bytes.len() % 2 == 1 {
        bytes.push(if matches!(vr, VR::UI | VR::OB | VR::UN) { 0 } else { b' ' });
    }
    let vr = if bytes.len() > usize::from(u16::MAX) && !is_long(vr) { VR::UN } else { vr };
    let value = match vr {
        // It would print bytes as decimal numbers. Text it writes as Latin-1.
        VR::DS | VR::IS => PrimitiveValue::Str(bytes.into_iter().map(char::from).collect()),
        _ => PrimitiveValue::U8(bytes.into()),
    };
    InMemElement::new(tag, vr, value)
}

pub(super) fn short(tag: Tag, value: u16) -> InMemElement {
    element(tag, VR::US, value.to_le_bytes())
}

pub(super) fn sequence(tag: Tag, items: Vec<DataSet>) -> InMemElement {
    InMemElement::new(tag, VR::SQ, DataSetSequence::from(items))
}
