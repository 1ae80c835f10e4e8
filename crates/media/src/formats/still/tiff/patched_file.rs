//! The file as the decoder is to see it.
//!
//! The decoder unpacks any strip or tile, but refuses a palette and subsampled colour, and finds no
//! picture without a directory. So it is shown those as grey, and these in the first one's place.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use tiff::tags::{Tag, Type};

pub(super) struct PatchedFile {
    file: BufReader<File>,
    position: u64,
    /// Bytes that stand in for the file's, and where each is.
    patches: Vec<(u64, u8)>,
    /// What is added to every offset.
    pub shift: u64,
}

impl PatchedFile {
    pub fn new(file: File) -> Self {
        Self { file: BufReader::new(file), position: 0, patches: Vec::new(), shift: 0 }
    }

    /// Gives those of the tags that the directory at `start` has one new value each. Earlier changes end.
    pub fn retag(&mut self, start: u64, values: &[(Tag, u32)]) -> io::Result<()> {
        self.patches.clear();
        if values.is_empty() {
            return Ok(());
        }
        let file = self.file.get_ref();
        let mut head = [0; 4];
        file.read_exact_at(&mut head, 0)?;
        let ordered = |mut bytes: Vec<u8>| {
            if head[0] == b'M' {
                bytes.reverse();
            }
            bytes
        };
        let number = |at: u64, len: usize| {
            let mut bytes = vec![0; len];
            file.read_exact_at(&mut bytes, at)?;
            io::Result::Ok(ordered(bytes).iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
        };
        let field = |value: u32, len: usize| ordered(u64::from(value).to_le_bytes()[..len].to_vec());
        // BigTIFF has wider counts and offsets.
        let (count_len, word) = if number(2, 2)? == 43 { (8, 8) } else { (2, 4) };
        for entry in 0..number(start, count_len)? {
            let at = start + count_len as u64 + entry * (4 + 2 * word as u64);
            let tag = number(at, 2)?;
            if let Some(&(_, value)) = values.iter().find(|known| u64::from(known.0.to_u16()) == tag) {
                let (kind, len) =
                    if u16::try_from(value).is_ok() { (Type::SHORT, 2) } else { (Type::LONG, 4) };
                let bytes = [field(kind.to_u16().into(), 2), field(1, word), field(value, len)].concat();
                self.patches.extend((at + 2..).zip(bytes));
            }
            if self.patches.len() > 16 * values.len() {
                return Err(io::Error::other("a directory repeats its tags"));
            }
        }
        Ok(())
    }
}

impl Read for PatchedFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(bytes)?;
        let span = self.position..self.position + len as u64;
        for &(at, byte) in self.patches.iter().filter(|patch| span.contains(&patch.0)) {
            bytes[(at - span.start) as usize] = byte;
        }
        self.position = span.end;
        Ok(len)
    }
}

impl Seek for PatchedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let to = if let SeekFrom::Start(offset) = to {
            SeekFrom::Start(offset.saturating_add(self.shift))
        } else {
            to
        };
        self.position = self.file.seek(to)?;
        Ok(self.position.saturating_sub(self.shift))
    }
}
