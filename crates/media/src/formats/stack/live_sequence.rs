//! Writes a Plus sequence that can be read at any moment.
//!
//! Every frame's fields come ahead of all pixels, so room is left for them, filled with empty comments. A frame's
//! pixels are appended, its fields take the place of some comments, and only then does the count of frames rise.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{meta, nrrd};
use crate::samples::Scalar;

/// The length of a comment. Readers take no very long lines.
const LINE: usize = 240;
const LONGEST_VALUE: usize = 2 * LINE;
const COUNT_WIDTH: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SequenceFormat {
    Mha,
    Nrrd,
}

/// What all frames of a sequence have in common.
#[derive(Clone, Copy, PartialEq)]
pub struct FrameShape {
    pub size: [u32; 2],
    pub channels: usize,
    pub scalar: Scalar,
}

pub struct LiveSequence {
    file: File,
    format: SequenceFormat,
    frames: usize,
    /// Where the count of frames stands, where the room for fields starts and ends, and where the file ends.
    count_at: usize,
    room: std::ops::Range<usize>,
    len: u64,
}

impl SequenceFormat {
    /// Whatever is in the key and the value stays within this one field.
    fn field(self, key: &str, value: &str) -> String {
        let key = key.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter), "_");
        let value = value.replace(char::is_control, " ").replace('\\', "/");
        let (key, value) =
            (&key[..key.len().min(LINE / 2)], value[..value.floor_char_boundary(LONGEST_VALUE)].trim());
        match self {
            _ if value.is_empty() => String::new(),
            Self::Mha => format!("{key} = {value}\n"),
            Self::Nrrd => format!("{key}:={value}\n"),
        }
    }

    fn comment(self, len: usize) -> String {
        format!("{:1$}\n", if self == Self::Mha { "Comment = -" } else { "#" }, len - 1)
    }

    /// The header up to the count of frames, from there to the room, and after the room.
    fn header(self, FrameShape { size: [width, height], channels, scalar }: FrameShape) -> [String; 3] {
        match self {
            Self::Mha => [
                format!(
                    "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\n\
                     CompressedData = False\nDimSize = {width} {height} "
                ),
                format!(
                    "\nKinds = domain domain list\nElementSpacing = 1 1 1\nElementNumberOfChannels = {channels}\n\
                     ElementType = {}\nUltrasoundImageOrientation = MFA\nUltrasoundImageType = {}\n",
                    meta::scalar_name(scalar),
                    image_type(channels)
                ),
                "ElementDataFile = LOCAL\n".into(),
            ],
            Self::Nrrd => {
                let (axes, kind, size) = if channels > 1 {
                    (4, "vector ", format!("{channels} "))
                } else {
                    (3, "", String::new())
                };
                [
                    format!(
                        "NRRD0004\ntype: {}\ndimension: {axes}\nsizes: {size}{width} {height} ",
                        nrrd::scalar_name(scalar)
                    ),
                    // Plus takes `time` as it does `list`, which ITK would read as a pixel's components.
                    format!(
                        "\nkinds: {kind}domain domain time\nendian: little\nencoding: raw\n\
                         ultrasound image orientation:=MFA\nultrasound image type:={}\n",
                        image_type(channels)
                    ),
                    "\n".into(),
                ]
            }
        }
    }

    fn frame_fields(self, frame: usize, fields: &[(String, String)]) -> String {
        let lines =
            fields.iter().map(|(key, value)| self.field(&format!("Seq_Frame{frame:04}_{key}"), value));
        lines.unique_by(|line| line.split([' ', ':']).next().map(str::to_owned)).collect()
    }
}

fn image_type(channels: usize) -> &'static str {
    if channels > 1 { "RGB_COLOR" } else { "BRIGHTNESS" }
}

impl LiveSequence {
    /// It has room for about so many `frames` whose fields are like `typical`. `about` is a field of the whole.
    pub fn create(
        file: File,
        format: SequenceFormat,
        shape: FrameShape,
        about: [&str; 2],
        typical: &[(String, String)],
        frames: usize,
    ) -> Result<Self> {
        const MOST_ROOM: usize = 4 << 20;
        let [before, after, last] = format.header(shape);
        let head = format!("{before}{:COUNT_WIDTH$}{after}{}", 0, format.field(about[0], about[1]));
        let each = format.frame_fields(0, typical).len();
        let lines = (each.saturating_mul(frames).min(MOST_ROOM) * 5 / 4 + each).div_ceil(LINE) + 2;
        let room = head.len()..head.len() + lines * LINE;
        let header = head + &format.comment(LINE).repeat(lines) + &last;
        file.write_all_at(header.as_bytes(), 0)?;
        Ok(Self { file, format, frames: 0, count_at: before.len(), room, len: header.len() as u64 })
    }

    /// The fields of the next frame, and a comment that ends where one did before. `None` if they do not fit.
    fn lay_out(&self, fields: &[(String, String)]) -> Option<(String, String)> {
        const SHORTEST_COMMENT: usize = 16;
        let text = self.format.frame_fields(self.frames, fields);
        let spare = self.room.len().checked_sub(text.len() + SHORTEST_COMMENT)?;
        Some((text, self.format.comment(SHORTEST_COMMENT + spare % LINE)))
    }

    pub fn has_room_for(&self, fields: &[(String, String)]) -> bool {
        self.lay_out(fields).is_some()
    }

    /// `samples` are little endian.
    pub fn add(&mut self, samples: &[u8], fields: &[(String, String)]) -> Result<()> {
        let (text, comment) = self.lay_out(fields).context("the header is full")?;
        self.file.write_all_at(samples, self.len)?;
        self.file.write_all_at([&text, &comment[..]].concat().as_bytes(), self.room.start as u64)?;
        self.file
            .write_all_at(format!("{:COUNT_WIDTH$}", self.frames + 1).as_bytes(), self.count_at as u64)?;
        self.frames += 1;
        self.room.start += text.len();
        self.len += samples.len() as u64;
        Ok(())
    }
}
