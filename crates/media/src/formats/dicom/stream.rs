//! The bytes of a file, inflated if need be. No length that the file declares is trusted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, ensure};
use despeckle_system::interrupt;
use flate2::bufread::DeflateDecoder;

/// Skipping through deflated data takes time, so it stops this often to look for an interrupt.
const STRIDE: u64 = 1 << 24;

#[derive(Debug, thiserror::Error)]
#[error("the file is truncated, or a length in it is wrong")]
pub(super) struct Truncated;

enum Bytes {
    Plain { file: BufReader<File>, len: u64 },
    Deflated { data: BufReader<DeflateDecoder<BufReader<File>>>, start: u64 },
}

pub(super) struct Stream {
    bytes: Bytes,
    /// In deflated data, it counts inflated bytes.
    position: u64,
}

impl Stream {
    pub fn new(file: File) -> Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { bytes: Bytes::Plain { file: BufReader::new(file), len }, position: 0 })
    }

    /// Takes the rest of the file for deflated data.
    pub fn inflated(self) -> Self {
        let Bytes::Plain { file, .. } = self.bytes else { return self };
        let data = BufReader::new(DeflateDecoder::new(file));
        Self { bytes: Bytes::Deflated { data, start: self.position }, position: 0 }
    }

    pub fn is_deflated(&self) -> bool {
        matches!(self.bytes, Bytes::Deflated { .. })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Unknown in deflated data.
    pub fn left(&self) -> Option<u64> {
        let Bytes::Plain { len, .. } = self.bytes else { return None };
        Some(len.saturating_sub(self.position))
    }

    pub fn rewind_to(self, position: u64) -> Result<Self> {
        let (mut file, start) = match self.bytes {
            Bytes::Plain { file, .. } => (file.into_inner(), None),
            Bytes::Deflated { data, start } => (data.into_inner().into_inner().into_inner(), Some(start)),
        };
        file.seek(SeekFrom::Start(0))?;
        let mut stream = Self::new(file)?;
        if let Some(start) = start {
            stream.skip(start)?;
            stream = stream.inflated();
        }
        stream.skip(position)?;
        Ok(stream)
    }

    fn reader(&mut self) -> &mut dyn BufRead {
        match &mut self.bytes {
            Bytes::Plain { file, .. } => file,
            Bytes::Deflated { data, .. } => data,
        }
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.reader().fill_buf().map_err(explain)?.is_empty())
    }

    /// Up to `len` of the next bytes, which stay to be read. In deflated data there may be fewer
    /// even before the end.
    pub fn peek(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut ahead = Vec::new();
        match &mut self.bytes {
            Bytes::Plain { file, .. } => {
                file.take(len as u64).read_to_end(&mut ahead)?;
                file.seek_relative(-(ahead.len() as i64))?;
            }
            Bytes::Deflated { data, .. } => ahead.extend(data.fill_buf().map_err(explain)?.iter().take(len)),
        }
        Ok(ahead)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader().read_exact(&mut bytes).map_err(explain)?;
        self.position += N as u64;
        Ok(bytes)
    }

    /// A buffer that is written to grows only by the bytes that are really there.
    pub fn copy(&mut self, len: u64, to: &mut impl io::Write) -> Result<()> {
        ensure!(self.left().is_none_or(|left| len <= left), Truncated);
        let end = self.position + len;
        while self.position < end {
            let wanted = (end - self.position).min(STRIDE) as usize;
            let ready = self.reader().fill_buf().map_err(explain)?;
            let taken = ready.len().min(wanted);
            ensure!(taken > 0, Truncated);
            to.write_all(&ready[..taken])?;
            self.reader().consume(taken);
            self.position += taken as u64;
        }
        Ok(())
    }

    /// After [`Truncated`], the position tells how far the file goes.
    pub fn skip(&mut self, len: u64) -> Result<()> {
        if let Bytes::Plain { file, len: all } = &mut self.bytes {
            let step = len.min(all.saturating_sub(self.position));
            file.seek_relative(step.try_into().context(Truncated)?)?;
            self.position += step;
            ensure!(step == len, Truncated);
            return Ok(());
        }
        for done in (0..len).step_by(STRIDE as usize) {
            interrupt::check()?;
            self.copy(STRIDE.min(len - done), &mut io::sink())?;
        }
        Ok(())
    }
}

fn explain(error: io::Error) -> anyhow::Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { Truncated.into() } else { error.into() }
}
