//! Writes the Pixel Data element. dicom-rs can do that only from memory.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use despeckle_system::Spool;
use dicom_dictionary_std::uids;

use super::codec::{self, Raster};
use crate::options::Compression;

/// The length of uncompressed pixel data has 32 bits, and is even.
const MAX_BYTES: u64 = u32::MAX as u64 - 1;
const ITEM: &[u8] = b"\xFE\xFF\x00\xE0";
const END_OF_ITEMS: &[u8] = b"\xFE\xFF\xDD\xE0\0\0\0\0";

/// The tags depend on the number of frames and come before them, so the frames wait here.
pub(super) struct PixelData {
    spool: Spool,
    compression: Option<Compression>,
    /// Where each frame begins.
    offsets: Vec<u64>,
    len: u64,
}

impl PixelData {
    pub fn new(folder: &Path, compression: Option<Compression>) -> io::Result<Self> {
        Ok(Self { spool: Spool::new(folder)?, compression, offsets: Vec::new(), len: 0 })
    }

    pub fn transfer_syntax(&self) -> &'static str {
        match self.compression {
            None => uids::EXPLICIT_VR_LITTLE_ENDIAN,
            Some(Compression::JpegLs) => uids::JPEGLS_LOSSLESS,
            Some(Compression::Rle) => uids::RLE_LOSSLESS,
        }
    }

    pub fn add(&mut self, frame: &Raster<'_>) -> Result<()> {
        self.offsets.push(self.len);
        let Some(compression) = self.compression else {
            self.len += frame.bytes.len() as u64;
            ensure!(
                self.len <= MAX_BYTES,
                "uncompressed DICOM holds at most 4 GiB of pixels; --compress lifts that"
            );
            return Ok(self.spool.bytes().write_all(frame.bytes)?);
        };
        let item = item(&codec::encode(compression, frame)?);
        self.len += item.len() as u64;
        Ok(self.spool.bytes().write_all(&item)?)
    }

    /// In explicit VR.
    pub fn write(mut self, sample_bytes: usize, file: &mut impl Write) -> Result<()> {
        if self.compression.is_some() {
            // The table may be empty, and must be if an offset does not fit.
            let table: Result<Vec<_>, _> =
                self.offsets.iter().map(|&at| u32::try_from(at).map(u32::to_le_bytes)).collect();
            file.write_all(b"\xE0\x7F\x10\x00OB\0\0\xFF\xFF\xFF\xFF")?;
            file.write_all(&item(table.unwrap_or_default().as_flattened()))?;
            io::copy(&mut self.spool.read()?, file)?;
            return Ok(file.write_all(END_OF_ITEMS)?);
        }
        file.write_all(match sample_bytes {
            1 => b"\xE0\x7F\x10\x00OB\0\0",
            2 => b"\xE0\x7F\x10\x00OW\0\0",
            4 => b"\xE0\x7F\x08\x00OF\0\0",
            _ => b"\xE0\x7F\x09\x00OD\0\0",
        })?;
        file.write_all(&(self.len.next_multiple_of(2) as u32).to_le_bytes())?;
        io::copy(&mut self.spool.read()?, file)?;
        Ok(file.write_all(&[0][..self.len as usize % 2])?)
    }
}

fn item(bytes: &[u8]) -> Vec<u8> {
    [ITEM, &(bytes.len() as u32).to_le_bytes(), bytes].concat()
}
