//! The boxes of MP4 and QuickTime files (ISO/IEC 14496-12).

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub(crate) struct BoxHeader {
    pub name: [u8; 4],
    /// The header's own length.
    len: u64,
    /// The length of the whole box, as declared. `None` says that it runs to the end of its parent.
    pub size: Option<u64>,
}

impl BoxHeader {
    const MAX_LEN: usize = 16;

    /// `None` if `bytes` end inside the header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&[a, b, c, d, name @ ..], rest) = bytes.split_first_chunk::<8>()?;
        let (len, size) = match u32::from_be_bytes([a, b, c, d]) {
            0 => (8, None),
            1 => (16, Some(u64::from_be_bytes(*rest.first_chunk()?))),
            size => (8, Some(size.into())),
        };
        Some(Self { name, len, size })
    }
}

/// The contents of a box, or a whole file.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a> {
    file: &'a File,
    /// The offset in the file.
    pub start: u64,
    end: u64,
}

impl<'a> Contents<'a> {
    pub fn of(file: &'a File) -> io::Result<Self> {
        Ok(Self { file, start: 0, end: file.metadata()?.len() })
    }

    /// What follows the first `len` bytes.
    pub fn skip(self, len: u64) -> Self {
        Self { start: self.start.saturating_add(len).min(self.end), ..self }
    }

    /// The first bytes, if there are as many.
    pub fn read<const N: usize>(self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (N as u64 <= self.len() && self.file.read_exact_at(&mut bytes, self.start).is_ok()).then_some(bytes)
    }

    /// All of it, unless that is more than `most` bytes.
    pub fn bytes(self, most: u64) -> Option<Vec<u8>> {
        let mut bytes = (self.len() <= most).then(|| vec![0; self.len() as usize])?;
        self.file.read_exact_at(&mut bytes, self.start).ok().map(|()| bytes)
    }

    /// The name and the contents of each box within, up to the first that does not fit.
    pub fn boxes(mut self) -> impl Iterator<Item = ([u8; 4], Self)> {
        std::iter::from_fn(move || {
            let bytes = &mut [0; BoxHeader::MAX_LEN][..self.len().min(BoxHeader::MAX_LEN as u64) as usize];
            self.file.read_exact_at(bytes, self.start).ok()?;
            let BoxHeader { name, len, size } = BoxHeader::parse(bytes)?;
            let size = Some(size.unwrap_or(self.len())).filter(|size| (len..=self.len()).contains(size))?;
            let contents = Self { end: self.start + size, ..self }.skip(len);
            self = self.skip(size);
            Some((name, contents))
        })
    }

    /// Follows `path` inwards, through the first box of each name.
    pub fn find(self, path: &[&[u8; 4]]) -> Option<Self> {
        path.iter().try_fold(self, |parent, &name| Some(parent.boxes().find(|found| found.0 == *name)?.1))
    }

    fn len(self) -> u64 {
        self.end - self.start
    }
}

/// The boxes that describe the frames of a file's first video track.
pub(crate) fn video_description(file: &File) -> Option<Contents<'_>> {
    /// The fields before the boxes, in the table of sample entries and in an entry for video.
    const FIELDS: [u64; 2] = [8, 78];
    let media = Contents::of(file)
        .ok()?
        .find(&[b"moov"])?
        .boxes()
        .filter(|found| found.0 == *b"trak")
        .filter_map(|(_, track)| track.find(&[b"mdia", b"minf"]))
        .find(|media| media.find(&[b"vmhd"]).is_some())?;
    let (_, entry) = media.find(&[b"stbl", b"stsd"])?.skip(FIELDS[0]).boxes().next()?;
    Some(entry.skip(FIELDS[1]))
}
