//! The poses and other values that go with a frame.

use super::{Message, name, number};

/// A rigid or scaled transform, as three axes and then a translation.
#[derive(Clone, Debug, PartialEq)]
pub struct Pose {
    pub columns: [[f32; 3]; 4],
    /// `OK`, or why it is not valid, in Plus's words.
    pub status: String,
}

impl Pose {
    pub(super) fn read(bytes: &[u8; 48], metadata: &[(String, String)]) -> Self {
        let numbers = bytes.as_chunks().0;
        let columns = [0, 3, 6, 9].map(|first| [0, 1, 2].map(|row| f32::from_be_bytes(numbers[first + row])));
        let is_invalid =
            find(metadata, "TransformValid").is_some_and(|valid| valid.starts_with(['0', 'f', 'F']));
        let is_sound = columns.as_flattened().iter().all(|part| part.is_finite()) && !is_invalid;
        let status = find(metadata, "TransformStatus").filter(|status| !status.is_empty() && *status != "OK");
        Self { columns, status: status.unwrap_or(if is_sound { "OK" } else { "INVALID" }).to_owned() }
    }
}

/// What a message says of one device.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Pose(Pose),
    Text(String),
}

fn find<'a>(metadata: &'a [(String, String)], key: &str) -> Option<&'a str> {
    metadata.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
}

impl Message {
    /// Slicer puts a name that is too long for the header in the metadata.
    pub fn full_name(&self) -> String {
        find(&self.metadata(), "IGTL_DEVICE_NAME")
            .map_or_else(|| String::from_utf8_lossy(self.device()).into(), Into::into)
    }

    /// The devices that a TRANSFORM, a TDATA or a STRING tells of, by name.
    pub fn readings(&self) -> Vec<(String, Reading)> {
        const TRACKED_LEN: usize = 70;
        let content = self.content().map_or(&[][..], |content| &self.0[content]);
        let pose =
            |bytes: &[u8], metadata: &[_]| Some(Reading::Pose(Pose::read(bytes.last_chunk()?, metadata)));
        let text = || {
            Some(String::from_utf8_lossy(content.get(4..)?.get(..number(&content[2..4]) as usize)?).into())
        };
        let own =
            |reading: Option<Reading>| Vec::from_iter(reading.map(|reading| (self.full_name(), reading)));
        match self.kind() {
            b"TRANSFORM" => own(pose(content, &self.metadata())),
            b"STRING" => own(text().map(Reading::Text)),
            b"TDATA" => {
                let metadata = self.metadata();
                let tool = |bytes: &[u8; TRACKED_LEN]| {
                    let name = String::from_utf8_lossy(name(&bytes[..20])).into_owned();
                    let status = find(&metadata, &format!("{name}Status"))
                        .map(|status| ("TransformStatus".into(), status.into()));
                    Some((name, pose(bytes, status.as_slice())?))
                };
                content.as_chunks().0.iter().filter_map(tool).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn a_pose_is_valid_unless_its_metadata_says_otherwise_and_no_damage_panics() {
        let matrix = [1.0_f32; 12].map(f32::to_be_bytes);
        for (metadata, expected) in [
            (&[][..], "OK"),
            (&[["TransformValid", "1"], ["TransformStatus", "OK"]], "OK"),
            (&[["TransformValid", "0"]], "INVALID"),
            (&[["TransformValid", "0"], ["TransformStatus", "OUT_OF_VIEW"]], "OUT_OF_VIEW"),
        ] {
            let message = Message::new(2, "TRANSFORM", "AToB", UNIX_EPOCH, matrix.as_flattened(), metadata);
            let pose = Pose { columns: [[1.0; 3]; 4], status: expected.into() };
            assert_eq!(message.readings(), [("AToB".into(), Reading::Pose(pose))]);
            for (kind, body) in
                ["TRANSFORM", "TDATA", "STRING"].iter().cycle().zip(despeckle_mutants::of(&message.0[58..]))
            {
                let header = Message::new(2, kind, "", UNIX_EPOCH, &[], &[]);
                assert!(Message([&header.0[..58], &body].concat()).readings().len() <= 1 + body.len() / 70);
            }
        }
    }
}
