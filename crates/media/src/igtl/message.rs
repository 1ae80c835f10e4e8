//! Any message, kept as the bytes that came.

use std::io::Read;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::{name, number};

pub(super) const HEADER_LEN: usize = 58;
const NAME_LEN: usize = 20;
/// What version 2 puts ahead of the content.
const EXTENSION_LEN: u16 = 12;
/// Room for 4K RGBA several times over.
const MAX_BODY: u64 = 128 << 20;

static CRC: crc::Crc<u64, crc::Table<16>> = crc::Crc::<u64, crc::Table<16>>::new(&crc::CRC_64_ECMA_182);

/// As much of a device's name as a header holds.
pub fn wire_name(device: &str) -> &[u8] {
    &device.as_bytes()[..device.len().min(NAME_LEN)]
}

/// The codes of a STATUS that we send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok = 1,
    TimeOut = 7,
    NotReady = 13,
}

/// A header and a body.
#[derive(Clone)]
pub struct Message(pub(super) Vec<u8>);

impl Message {
    /// After an error, the stream is out of step and must be closed.
    pub fn read(stream: &mut impl Read) -> Result<Self> {
        let mut bytes = vec![0; HEADER_LEN];
        match stream.read_exact(&mut bytes) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => bail!("the connection ended"),
            outcome => outcome?,
        }
        let (version, len) = (number(&bytes[..2]), number(&bytes[42..50]));
        ensure!(matches!(version, 1 | 2), "OpenIGTLink header version {version} is not supported");
        ensure!(len <= MAX_BODY, "an OpenIGTLink message claims {len} bytes, and the limit is {MAX_BODY}");
        // It grows with what arrives, not with what was claimed.
        let read = stream.take(len).read_to_end(&mut bytes).context("the connection ended")?;
        ensure!(read as u64 == len, "the connection ended inside a message");
        Ok(Self(bytes))
    }

    /// Version 1 has no room for `metadata`.
    pub(super) fn new(
        version: u8,
        kind: &str,
        device: &str,
        time: SystemTime,
        content: &[u8],
        metadata: &[[&str; 2]],
    ) -> Self {
        const US_ASCII: [u8; 2] = [0, 3];
        let mut bytes = vec![0; HEADER_LEN];
        let device = &device.as_bytes()[..device.floor_char_boundary(NAME_LEN)];
        let stamp = (time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() << 32) / 1_000_000_000;
        for (at, field) in
            [(1, &[version][..]), (2, kind.as_bytes()), (14, device), (34, &(stamp as u64).to_be_bytes())]
        {
            bytes[at..][..field.len()].copy_from_slice(field);
        }
        if version == 1 {
            return Self::sealed([&bytes, content].concat());
        }
        let (mut index, text) =
            ((metadata.len() as u16).to_be_bytes().to_vec(), metadata.as_flattened().concat());
        for [key, value] in metadata {
            index.extend(
                [&(key.len() as u16).to_be_bytes()[..], &US_ASCII, &(value.len() as u32).to_be_bytes()]
                    .concat(),
            );
        }
        let lengths = [EXTENSION_LEN, index.len() as u16].map(u16::to_be_bytes);
        let extension = [lengths.as_flattened(), &(text.len() as u32).to_be_bytes(), &[0; 4]].concat();
        Self::sealed([&bytes, &extension, content, &index, text.as_bytes()].concat())
    }

    /// Fills in the body's length and CRC.
    pub(super) fn sealed(mut bytes: Vec<u8>) -> Self {
        let (header, body) = bytes.split_at_mut(HEADER_LEN);
        header[42..]
            .copy_from_slice([body.len() as u64, CRC.checksum(body)].map(u64::to_be_bytes).as_flattened());
        Self(bytes)
    }

    pub fn status(version: u8, device: &str, status: Status, text: &str) -> Self {
        Self::new(version, "STATUS", device, SystemTime::now(), &status_content(status, text), &[])
    }

    /// Plus sends version 1, and so no metadata, until its client has sent version 2. This is how 3D Slicer does.
    pub fn greeting() -> Self {
        Self::new(2, "STATUS", "", SystemTime::now(), &status_content(Status::Ok, ""), &[["dummy", "dummy"]])
    }

    /// As in `IMAGE`.
    pub fn kind(&self) -> &[u8] {
        name(&self.0[2..14])
    }

    pub fn device(&self) -> &[u8] {
        name(&self.0[14..34])
    }

    /// Its timestamp, on the sender's clock.
    pub fn seconds(&self) -> f64 {
        number(&self.0[34..38]) as f64 + number(&self.0[38..42]) as f64 / 2_f64.powi(32)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Senders that compute no CRC leave it zero.
    pub fn verify(&self) -> Result<()> {
        let given = number(&self.0[50..HEADER_LEN]);
        ensure!(
            given == 0 || given == CRC.checksum(&self.0[HEADER_LEN..]),
            "an OpenIGTLink message failed its CRC"
        );
        Ok(())
    }

    /// Whether it is of a type that holds pictures, or is large and of one that we do not know.
    pub fn may_hold_picture(&self) -> bool {
        const PICTURES: [&str; 4] = ["IMAGE", "VIDEO", "TRACKEDFRAME", "USMESSAGE"];
        const OTHERS: [&str; 12] = [
            "TRANSFORM",
            "TDATA",
            "QTDATA",
            "POINT",
            "TRAJ",
            "POLYDATA",
            "STRING",
            "COMMAND",
            "RTS_COMMAND",
            "COLORT",
            "IMGMETA",
            "LBMETA",
        ];
        let is_among = |kinds: &[&str]| kinds.iter().any(|kind| kind.as_bytes() == self.kind());
        is_among(&PICTURES) || self.0.len() > 4096 && !is_among(&OTHERS)
    }

    /// Where the content is among its bytes. `None` if the lengths do not add up.
    pub(super) fn content(&self) -> Option<Range<usize>> {
        if self.0[1] == 1 {
            return Some(HEADER_LEN..self.0.len());
        }
        let lengths = self.0[HEADER_LEN..].first_chunk::<8>()?;
        let end = self.0.len().checked_sub((number(&lengths[2..4]) + number(&lengths[4..])) as usize)?;
        Some(HEADER_LEN + number(&lengths[..2]) as usize..end).filter(|content| content.start <= content.end)
    }

    /// The keys and values that version 2 puts after the content, as far as they are sound.
    pub fn metadata(&self) -> Vec<(String, String)> {
        let parts = || {
            let trailer = &self.0[self.content().filter(|_| self.0[1] == 2)?.end..];
            let (index, text) = trailer.split_at_checked(number(&self.0[HEADER_LEN + 2..][..2]) as usize)?;
            Some((index.get(2..)?, text))
        };
        let (index, mut text) = parts().unwrap_or_default();
        let mut take =
            |len: &[u8]| Some(String::from_utf8_lossy(text.split_off(..number(len) as usize)?).into_owned());
        index.as_chunks::<8>().0.iter().map_while(|entry| take(&entry[..2]).zip(take(&entry[4..]))).collect()
    }
}

/// The code, a sub-code, the error's name, and a text.
fn status_content(status: Status, text: &str) -> Vec<u8> {
    let mut name = [0; NAME_LEN];
    name[..text.len()].copy_from_slice(text.as_bytes());
    [&(status as u16).to_be_bytes()[..], &[0; 8], &name, text.as_bytes(), &[0]].concat()
}
