//! An IMAGE is kept as the bytes around its pixels, so its timestamp, spacing, pose and metadata leave exactly as
//! they came.

use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use gst_video::VideoFormat;

use super::{Message, Pose, number};
use crate::frame::{MappedFrame, begin_info, from_packed, write_packed};
use crate::samples::Scalar;

const IMAGE_HEADER_LEN: usize = 72;
const INT16: u8 = 4;
const BIG_ENDIAN: u8 = 1;

/// The number of components, scalar type and byte order of each format that an IMAGE may have. Signed samples are
/// raised by 32,768 while they are in a frame.
const FORMATS: [([u8; 3], VideoFormat); 7] = [
    ([1, 3, 2], VideoFormat::Gray8),
    ([3, 3, 2], VideoFormat::Rgb),
    ([4, 3, 2], VideoFormat::Rgba),
    ([1, 5, 2], VideoFormat::Gray16Le),
    ([1, 5, BIG_ENDIAN], VideoFormat::Gray16Be),
    ([1, INT16, 2], VideoFormat::Gray16Le),
    ([1, INT16, BIG_ENDIAN], VideoFormat::Gray16Be),
];

impl Message {
    /// Splits an IMAGE into its pixels and the rest.
    pub fn to_image(&self) -> Result<(MappedFrame, Envelope)> {
        let content = self.content().filter(|content| content.len() >= IMAGE_HEADER_LEN);
        let content = content.context("an IMAGE is shorter than it says")?;
        let (fields, pixels) = self.0[content.clone()].split_at(IMAGE_HEADER_LEN);
        let kind = [fields[2], fields[3], if fields[3] == 3 { 2 } else { fields[4] }];
        let Some(&(_, format)) = FORMATS.iter().find(|format| format.0 == kind) else {
            bail!("an IMAGE of {} components of scalar type {} is not supported", kind[0], kind[1]);
        };
        ensure!(
            fields[60..66] == [0; 6] && fields[66..] == fields[6..12],
            "an IMAGE holds only part of its picture"
        );
        let (width, height) = match [6, 8, 10].map(|at| number(&fields[at..at + 2]) as u32) {
            [width, height, 1] | [width, 1, height] | [1, width, height] => (width, height),
            _ => bail!("an IMAGE is a volume, not a picture"),
        };
        let info = begin_info(format, width, height)?.build()?;
        let expected = width as usize * height as usize * info.comp_pstride(0) as usize;
        ensure!(
            pixels.len() == expected,
            "an IMAGE has {} bytes of pixels, and needs {expected}",
            pixels.len()
        );
        let pixels_at = content.start + IMAGE_HEADER_LEN;
        let envelope =
            Envelope { rest: Message([&self.0[..pixels_at], &self.0[content.end..]].concat()), pixels_at };
        if !envelope.is_signed() {
            return Ok((from_packed(&info, pixels)?, envelope));
        }
        let mut pixels = pixels.to_vec();
        envelope.flip_signs(&mut pixels);
        Ok((from_packed(&info, &pixels[..])?, envelope))
    }
}

/// All of an IMAGE but its pixels.
#[derive(Clone)]
pub struct Envelope {
    rest: Message,
    pixels_at: usize,
}

impl Envelope {
    /// Whether an IMAGE can hold `format`.
    pub fn holds(format: VideoFormat) -> bool {
        FORMATS.iter().any(|known| known.1 == format)
    }

    /// For a picture that did not come by OpenIGTLink. Its rows are 1 apart, and its corner is at the origin.
    pub fn plain(
        info: &gst_video::VideoInfo,
        pixel_aspect: f64,
        device: &str,
        version: u8,
        time: SystemTime,
    ) -> Result<Self> {
        const RAS: u8 = 1;
        let kind = FORMATS
            .iter()
            .find(|known| known.1 == info.format())
            .context("an IMAGE cannot hold this format")?
            .0;
        let size = [info.width() as u16, info.height() as u16, 1].map(u16::to_be_bytes);
        // Slicer takes every IMAGE as RAS, and its axial view has L on the right and P below.
        let [across, down] = [-pixel_aspect as f32, -1.0];
        let [x, y] = [info.width(), info.height()].map(|side| (side - 1) as f32 / 2.0);
        let pose = [across, 0.0, 0.0, 0.0, down, 0.0, 0.0, 0.0, 1.0, across * x, down * y, 0.0]
            .map(f32::to_be_bytes);
        let size = size.as_flattened();
        let fields = [&[0, 1][..], &kind, &[RAS], size, pose.as_flattened(), &[0; 6], size].concat();
        let rest = Message::new(version, "IMAGE", device, time, &fields, &[]);
        Ok(Self { pixels_at: rest.content().context("an IMAGE has no content")?.end, rest })
    }

    /// The message without its pixels, for its name, timestamp and metadata.
    pub fn label(&self) -> &Message {
        &self.rest
    }

    fn fields(&self) -> &[u8] {
        &self.rest.0[self.pixels_at - IMAGE_HEADER_LEN..self.pixels_at]
    }

    fn is_signed(&self) -> bool {
        self.fields()[3] == INT16
    }

    fn flip_signs(&self, pixels: &mut [u8]) {
        let high = usize::from(self.fields()[4] != BIG_ENDIAN);
        pixels[high..].iter_mut().step_by(2).for_each(|byte| *byte ^= 0x80);
    }

    /// From a pixel's column and row to millimetres. The message itself places the picture's centre.
    pub fn pose(&self) -> Pose {
        let fields = self.fields();
        let Pose { columns: [i, j, k, centre], status } =
            Pose::read(&std::array::from_fn(|at| fields[12 + at]), &self.rest.metadata());
        let sides = [6, 8, 10].map(|at| number(&fields[at..at + 2]));
        let half = |axis: usize| (sides[axis] as f32 - 1.0) / 2.0;
        let corner =
            [0, 1, 2].map(|row| centre[row] - i[row] * half(0) - j[row] * half(1) - k[row] * half(2));
        let columns = match sides {
            [_, _, 1] => [i, j, k, corner],
            [_, 1, _] => [i, k, j.map(|part| -part), corner],
            _ => [j, k, i, corner],
        };
        Pose { columns, status }
    }

    /// A pixel's width over its height.
    pub fn pixel_aspect(&self) -> f64 {
        let [across, down, ..] = self.pose().columns.map(|[x, y, z]| x.hypot(y).hypot(z));
        (across / down).into()
    }

    /// The type of the samples, and their bytes in little-endian order. `pixels` is as for [`Envelope::seal`].
    pub fn samples(&self, pixels: &MappedFrame) -> Result<(Scalar, Vec<u8>)> {
        let scalar = match self.fields()[3] {
            3 => Scalar::U8,
            INT16 => Scalar::I16,
            _ => Scalar::U16,
        };
        let mut bytes = Vec::new();
        self.append(pixels, &mut bytes)?;
        scalar.swap_if(self.fields()[4] == BIG_ENDIAN, &mut bytes);
        Ok((scalar, bytes))
    }

    fn append(&self, pixels: &MappedFrame, bytes: &mut Vec<u8>) -> Result<()> {
        let start = bytes.len();
        write_packed(pixels, &mut *bytes)?;
        if self.is_signed() {
            self.flip_signs(&mut bytes[start..]);
        }
        Ok(())
    }

    /// The whole message. `pixels` has the format and size that the envelope was made for.
    pub fn seal(&self, pixels: &MappedFrame) -> Result<Message> {
        let (before, after) = self.rest.0.split_at(self.pixels_at);
        let mut bytes = before.to_vec();
        self.append(pixels, &mut bytes)?;
        bytes.extend(after);
        Ok(Message::sealed(bytes))
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::igtl::message::HEADER_LEN;

    fn sample(version: u8) -> Vec<u8> {
        gst::init().unwrap();
        let info = begin_info(VideoFormat::Rgb, 5, 3).unwrap().build().unwrap();
        let pixels = from_packed(&info, &Vec::from_iter(0..45)[..]).unwrap();
        Envelope::plain(&info, 1.0, "probe", version, SystemTime::now()).unwrap().seal(&pixels).unwrap().0
    }

    #[test]
    fn an_image_leaves_as_it_came() {
        for bytes in [sample(1), sample(2)] {
            let message = Message::read(&mut &bytes[..]).unwrap();
            message.verify().unwrap();
            assert_eq!((message.kind(), message.device()), (&b"IMAGE"[..], &b"probe"[..]));
            let (pixels, envelope) = message.to_image().unwrap();
            assert_eq!(envelope.seal(&pixels).unwrap().0, bytes);
        }
    }

    #[test]
    fn an_image_with_lying_fields_is_refused_or_leaves_as_it_came() {
        for sound in [sample(1), sample(2)] {
            let mut accepted = 0;
            for body in despeckle_mutants::of(&sound[HEADER_LEN..]) {
                let message = Message([&sound[..HEADER_LEN], &body].concat());
                let Ok((pixels, envelope)) = message.to_image() else { continue };
                assert_eq!(envelope.seal(&pixels).unwrap().0[HEADER_LEN..], body);
                envelope.pose();
                accepted += 1;
            }
            assert!(accepted > 50);
        }
    }

    #[test]
    fn an_absurd_length_is_refused_from_the_header_alone() {
        let mut header = sample(1)[..HEADER_LEN].to_vec();
        header[42] = 1;
        assert!(Message::read(&mut &header[..]).err().unwrap().to_string().contains("the limit is"));
    }

    #[test]
    fn damage_never_panics_and_in_a_body_always_fails_the_crc() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for round in 0..5000 {
            let mut bytes = sample(1 + (round % 2) as u8);
            let at = random.random_range(0..bytes.len());
            bytes[at] ^= random.random_range(1..=255);
            if let Ok(message) = Message::read(&mut &bytes[..]) {
                assert!(at < HEADER_LEN || message.verify().is_err());
                drop(message.to_image());
            }
        }
    }
}
