//! OpenIGTLink messages, with header versions 1 and 2. All numbers in them are big-endian.
//!
//! An IMAGE is kept as the bytes around its pixels, so its timestamp, spacing, pose and metadata
//! leave exactly as they came.

use std::io::Read;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use gst_video::VideoFormat;

use crate::frame::{MappedFrame, begin_info, from_packed, write_packed};

const HEADER_LEN: usize = 58;
const IMAGE_HEADER_LEN: usize = 72;
/// Room for 4K RGBA several times over.
const MAX_BODY: u64 = 128 << 20;

static CRC: crc::Crc<u64, crc::Table<16>> = crc::Crc::<u64, crc::Table<16>>::new(&crc::CRC_64_ECMA_182);

/// The number of components, scalar type and byte order of each format that an IMAGE may have.
const FORMATS: [([u8; 3], VideoFormat); 5] = [
    ([1, 3, 2], VideoFormat::Gray8),
    ([3, 3, 2], VideoFormat::Rgb),
    ([4, 3, 2], VideoFormat::Rgba),
    ([1, 5, 2], VideoFormat::Gray16Le),
    ([1, 5, 1], VideoFormat::Gray16Be),
];

/// A header without its last two fields, the body's length and CRC: version, type, device, time.
type Label = [u8; HEADER_LEN - 16];

pub struct Message {
    header: [u8; HEADER_LEN],
    body: Vec<u8>,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn name(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}

impl Message {
    /// After an error, the stream is out of step and must be closed.
    pub fn read(stream: &mut impl Read) -> Result<Self> {
        let mut header = [0; HEADER_LEN];
        match stream.read_exact(&mut header) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => bail!("the connection ended"),
            outcome => outcome?,
        }
        let (version, len) = (number(&header[..2]), number(&header[42..50]));
        ensure!(matches!(version, 1 | 2), "OpenIGTLink header version {version} is not supported");
        ensure!(len <= MAX_BODY, "an OpenIGTLink message claims {len} bytes, and the limit is {MAX_BODY}");
        // It grows with what arrives, not with what was claimed.
        let mut body = Vec::new();
        stream.take(len).read_to_end(&mut body).context("the connection ended")?;
        ensure!(body.len() as u64 == len, "the connection ended inside a message");
        Ok(Self { header, body })
    }

    /// As in `IMAGE`.
    pub fn kind(&self) -> &[u8] {
        name(&self.header[2..14])
    }

    pub fn device(&self) -> &[u8] {
        name(&self.header[14..34])
    }

    pub fn verify(&self) -> Result<()> {
        ensure!(
            CRC.checksum(&self.body) == number(&self.header[50..]),
            "an OpenIGTLink message failed its CRC"
        );
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.header[..], &self.body].concat()
    }

    /// Splits an IMAGE into its pixels and the rest.
    pub fn to_image(&self) -> Result<(MappedFrame, Envelope)> {
        let short = "an IMAGE is shorter than it says";
        let (start, trailer) = match self.body.first_chunk::<8>().context(short)? {
            extended if self.header[1] == 2 => {
                (number(&extended[..2]), number(&extended[2..4]) + number(&extended[4..]))
            }
            _ => (0, 0),
        };
        let (before, rest) = self.body.split_at_checked(start as usize + IMAGE_HEADER_LEN).context(short)?;
        let (pixels, after) = rest.split_at(rest.len().checked_sub(trailer as usize).context(short)?);

        let fields = &before[start as usize..];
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
        let label = *self.header.first_chunk().context(short)?;
        Ok((from_packed(&info, pixels)?, Envelope { label, before: before.to_vec(), after: after.to_vec() }))
    }
}

/// All of an IMAGE but its pixels.
#[derive(Clone)]
pub struct Envelope {
    label: Label,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Envelope {
    /// Whether an IMAGE can hold `format`.
    pub fn holds(format: VideoFormat) -> bool {
        FORMATS.iter().any(|known| known.1 == format)
    }

    /// For a picture that did not come by OpenIGTLink: a spacing of 1, and its corner at the origin.
    pub fn plain(info: &gst_video::VideoInfo, device: &str, version: u8, time: SystemTime) -> Result<Self> {
        let mut label: Label = [0; _];
        label[1] = version;
        label[2..7].copy_from_slice(b"IMAGE");
        let device = &device.as_bytes()[..device.floor_char_boundary(20)];
        label[14..][..device.len()].copy_from_slice(device);

        let kind = FORMATS
            .iter()
            .find(|known| known.1 == info.format())
            .context("an IMAGE cannot hold this format")?
            .0;
        let size = [info.width() as u16, info.height() as u16, 1].map(u16::to_be_bytes);
        let [x, y] = [info.width(), info.height()].map(|side| (side - 1) as f32 / 2.0);
        let pose = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, x, y, 0.0].map(f32::to_be_bytes);
        // Version 2 adds a header of 12 bytes, and here a table of metadata with no entries.
        let (extended, after): (&[u8], _) = if version == 2 {
            (&[0, 12, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0], vec![0, 0])
        } else {
            (&[], Vec::new())
        };
        const LPS: u8 = 2;
        let size = size.as_flattened();
        Self {
            label,
            before: [extended, &[0, 1], &kind, &[LPS], size, pose.as_flattened(), &[0; 6], size].concat(),
            after,
        }
        .dated(time)
    }

    pub fn dated(mut self, time: SystemTime) -> Result<Self> {
        let fixed_point = (time.duration_since(UNIX_EPOCH)?.as_nanos() << 32) / 1_000_000_000;
        self.label[34..].copy_from_slice(&(fixed_point as u64).to_be_bytes());
        Ok(self)
    }

    /// The whole message. `pixels` has the format and size that the envelope was made for.
    pub fn seal(&self, pixels: &MappedFrame) -> Result<Vec<u8>> {
        let mut message = [&self.label[..], &[0; 16], &self.before].concat();
        write_packed(pixels, &mut message)?;
        message.extend(&self.after);
        let (header, body) = message.split_at_mut(HEADER_LEN);
        header[42..]
            .copy_from_slice([body.len() as u64, CRC.checksum(body)].map(u64::to_be_bytes).as_flattened());
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn sample(version: u8) -> Vec<u8> {
        gst::init().unwrap();
        let info = begin_info(VideoFormat::Rgb, 5, 3).unwrap().build().unwrap();
        let pixels = from_packed(&info, &Vec::from_iter(0..45)[..]).unwrap();
        Envelope::plain(&info, "probe", version, SystemTime::now()).unwrap().seal(&pixels).unwrap()
    }

    #[test]
    fn an_image_leaves_as_it_came() {
        for bytes in [sample(1), sample(2)] {
            let message = Message::read(&mut &bytes[..]).unwrap();
            message.verify().unwrap();
            assert_eq!((message.kind(), message.device()), (&b"IMAGE"[..], &b"probe"[..]));
            let (pixels, envelope) = message.to_image().unwrap();
            assert_eq!(envelope.seal(&pixels).unwrap(), bytes);
        }
    }

    #[test]
    fn an_image_with_lying_fields_is_refused_or_leaves_as_it_came() {
        for sound in [sample(1), sample(2)] {
            let mut accepted = 0;
            for body in despeckle_mutants::of(&sound[HEADER_LEN..]) {
                let message = Message { header: *sound.first_chunk().unwrap(), body };
                let Ok((pixels, envelope)) = message.to_image() else { continue };
                assert_eq!(envelope.seal(&pixels).unwrap()[HEADER_LEN..], message.body);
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
