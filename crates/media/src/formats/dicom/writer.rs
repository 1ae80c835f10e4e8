//! Writes frames as an uncompressed image that is derived from their source.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use despeckle_system::Spool;
use despeckle_system::pattern::folder_of;
use gst_video::VideoFormat;

use super::derived;
use super::derived::BitDepth;
use super::layout::Photometric;
use super::origin::Origin;
use super::originals::OriginalSamples;
use crate::frame::{ClipFrame, convert, write_packed};
use crate::options::WriteOptions;
use crate::samples::Restorer;

/// The length of the pixel data has 32 bits, and is even.
const MAX_BYTES: u64 = u32::MAX as u64 - 1;

pub(crate) struct Writer {
    file: File,
    /// The tags depend on the number of frames and come before them, so the frames wait here.
    spool: Spool,
    origin: Arc<Origin>,
    comment: String,
    originals: Option<(OriginalSamples, Restorer)>,
    /// The place of each frame in the source.
    numbers: Vec<usize>,
    len: u64,
    /// Whether a palette's colours were not all 8-bit ones, in either of the usual paddings.
    coarsened: bool,
}

impl Writer {
    pub fn create(path: &Path, origin: Arc<Origin>, options: &WriteOptions) -> Result<Self> {
        let (file, spool) = (File::create(path)?, Spool::new(folder_of(path))?);
        let originals = match &origin.original_file {
            Some(source) => Some((
                OriginalSamples::open(&source.path, source.crop)?,
                source.window.for_output(options.is_blanked),
            )),
            None => None,
        };
        Ok(Self {
            file,
            spool,
            origin,
            comment: options.comment.clone(),
            originals,
            numbers: Vec::new(),
            len: 0,
            coarsened: false,
        })
    }

    pub fn write(&mut self, frame: ClipFrame) -> Result<()> {
        let layout = self.origin.layout;
        let (width, height) = (frame.info().width() as usize, frame.info().height() as usize);
        ensure!(
            (width, height) == (layout.width, layout.height),
            "the calibration of a {}x{} source does not hold for frames of {width}x{height}; \
             write a comparison as video or stills",
            layout.width,
            layout.height
        );
        let number = frame.number as usize;
        let mut bytes = match layout.colours {
            _ if layout.is_float => packed(frame, VideoFormat::Gray16Le)?,
            Photometric::Grey { .. } => self.grey(frame)?,
            _ => self.rgb(frame)?,
        };
        if let Some((originals, restorer)) = &mut self.originals {
            let mut original = originals.frame(number)?;
            ensure!(
                original.len() == layout.pixels() * layout.sample_bytes,
                "the input changed while it was read"
            );
            restorer.restore(&mut original, &bytes);
            bytes = original;
        }
        self.numbers.push(number);
        self.len += bytes.len() as u64;
        ensure!(self.len <= MAX_BYTES, "uncompressed DICOM holds at most 4 GiB of pixels; .mkv has no limit");
        Ok(self.spool.bytes().write_all(&bytes)?)
    }

    fn grey(&self, frame: ClipFrame) -> Result<Vec<u8>> {
        let layout = self.origin.layout;
        if layout.sample_bytes == 1 {
            let mut bytes = packed(frame, VideoFormat::Gray8)?;
            bytes.iter_mut().for_each(|grey| *grey = layout.stored((*grey).into()) as u8);
            return Ok(bytes);
        }
        let mut bytes = packed(frame, VideoFormat::Gray16Le)?;
        for grey in bytes.as_chunks_mut().0 {
            *grey = (layout.stored(u16::from_le_bytes(*grey)) as u16).to_le_bytes();
        }
        Ok(bytes)
    }

    fn rgb(&mut self, frame: ClipFrame) -> Result<Vec<u8>> {
        let stored = BitDepth::of(&self.origin.layout);
        let white = u16::MAX >> (16 - stored.bits);
        if stored.sample_bytes == 1 && frame.info().format() != VideoFormat::Rgba64Le {
            let mut bytes = packed(frame, VideoFormat::Rgb)?;
            bytes.iter_mut().for_each(|sample| *sample = (white as u8).min(*sample));
            return Ok(bytes);
        }
        let deep = packed(frame, VideoFormat::Rgba64Le)?;
        let samples = deep.as_chunks::<8>().0.iter().flat_map(|pixel| &pixel.as_chunks::<2>().0[..3]);
        if stored.sample_bytes == 2 {
            return Ok(samples
                .flat_map(|&sample| u16::from_le_bytes(sample).min(white).to_le_bytes())
                .collect());
        }
        self.coarsened = self.coarsened || samples.clone().any(|&[low, high]| low != 0 && low != high);
        Ok(samples.map(|&[_, high]| high).collect())
    }

    /// Returns what the file could not keep.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let stored = BitDepth::of(&self.origin.layout);
        let mut file = BufWriter::new(self.file);
        derived::describe(&self.origin, &self.numbers, &self.comment)?.write_all(&mut file)?;
        // dicom-rs writes pixel data only from memory. These are its tags in explicit VR.
        file.write_all(match stored.sample_bytes {
            1 => b"\xE0\x7F\x10\x00OB\0\0",
            2 => b"\xE0\x7F\x10\x00OW\0\0",
            4 => b"\xE0\x7F\x08\x00OF\0\0",
            _ => b"\xE0\x7F\x09\x00OD\0\0",
        })?;
        file.write_all(&(self.len.next_multiple_of(2) as u32).to_le_bytes())?;
        io::copy(&mut self.spool.read()?, &mut file)?;
        file.write_all(&[0][..self.len as usize % 2])?;
        derived::write_trailer(&self.origin, &mut file)?;
        file.flush()?;

        let coarsened =
            self.coarsened.then(|| "the palette's 16-bit colours are stored as 8-bit RGB".to_owned());
        Ok(self.origin.losses.iter().cloned().chain(coarsened).collect())
    }
}

fn packed(frame: ClipFrame, format: VideoFormat) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_packed(&convert::to_full_range(frame.pixels, format)?, &mut bytes)?;
    Ok(bytes)
}
