//! AVI's chunks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"RIFF") && head.get(8..12) == Some(b"AVI ")
}

pub(crate) struct Chunk {
    pub id: [u8; 4],
    pub data: Range<u64>,
}

impl Chunk {
    /// The chunk at `at`, or `None` if those bytes begin none. A list is entered, so its data is its name.
    pub fn read(file: &File, at: u64) -> io::Result<Option<Self>> {
        let mut head = [0; 8];
        file.read_exact_at(&mut head, at)?;
        let [a, b, c, d, size @ ..] = head;
        let id = [a, b, c, d];
        let size = if matches!(&id, b"RIFF" | b"LIST") { 4 } else { u32::from_le_bytes(size).into() };
        let is_named = id.iter().all(|&letter| letter.is_ascii_alphanumeric() || letter == b' ');
        Ok(is_named.then_some(Self { id, data: at + 8..at + 8 + size }))
    }

    /// Where the next one begins.
    pub fn end(&self) -> u64 {
        self.data.end.next_multiple_of(2)
    }

    /// Its data, up to `most` bytes.
    pub fn bytes(&self, file: &File, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; most.min((self.data.end - self.data.start) as usize)];
        file.read_exact_at(&mut bytes, self.data.start).map(|()| bytes)
    }
}

/// Where the list of frames that `list` begins ends, if it is one. An unfinished one has no end.
pub(crate) fn end_of_frames(file: &File, list: &Chunk) -> io::Result<Option<u64>> {
    let mut head = [0; 12];
    if list.id != *b"LIST" || file.read_exact_at(&mut head, list.data.start - 8).is_err() {
        return Ok(None);
    }
    let size = Some(word(&head, 4)).filter(|size| (5..u32::MAX).contains(size));
    Ok(head.ends_with(b"movi").then(|| size.map_or(u64::MAX, |size| list.data.start + u64::from(size))))
}

/// Where the chunks stop making sense, if that is among the frames.
pub(crate) fn first_corruption(file: &File) -> io::Result<Option<u64>> {
    let (len, mut at, mut frames_end) = (file.metadata()?.len(), 0, 0);
    while at + 8 <= len {
        let Some(chunk) = Chunk::read(file, at)? else { return Ok((at + 8 <= frames_end).then_some(at)) };
        frames_end = end_of_frames(file, &chunk)?.unwrap_or(frames_end);
        at = chunk.end();
    }
    Ok(None)
}

/// The little-endian number at `at`, or 0 if `bytes` end before it.
pub(crate) fn word(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u32::from_le_bytes(word))
}
