//! Writes frames as an image that is derived from their source.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use despeckle_system::pattern::folder_of;
use gst_video::VideoFormat;

use super::codec::Raster;
use super::derived;
use super::derived::BitDepth;
use super::layout::Photometric;
use super::origin::Origin;
use super::originals::OriginalSamples;
use super::pixel_data::PixelData;
use crate::frame::{ClipFrame, convert, write_packed};
use crate::options::WriteOptions;
use crate::samples::Restorer;

pub(crate) struct Writer {
    file: File,
    pixel_data: PixelData,
    origin: Arc<Origin>,
    comment: String,
    originals: Option<(OriginalSamples, Restorer)>,
    /// The place of each frame in the source.
    numbers: Vec<usize>,
    /// Whether compression was asked for, which DICOM does not allow for floats.
    is_left_uncompressed: bool,
    /// Whether a palette's colours were not all 8-bit ones, in either of the usual paddings.
    coarsened: bool,
}

impl Writer {
    pub fn create(path: &Path, origin: Arc<Origin>, options: &WriteOptions) -> Result<Self> {
        let compression = options.compression.filter(|_| !origin.layout.is_float);
        let (file, pixel_data) = (File::create(path)?, PixelData::new(folder_of(path), compression)?);
        let originals = match &origin.original_file {
            Some(source) => Some((
                OriginalSamples::open(&source.path, source.crop)?,
                source.window.for_output(options.is_blanked),
            )),
            None => None,
        };
        Ok(Self {
            file,
            pixel_data,
            origin,
            comment: options.comment.clone(),
            originals,
            numbers: Vec::new(),
            is_left_uncompressed: compression != options.compression,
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
        let BitDepth { sample_bytes, bits } = BitDepth::of(&layout);
        let samples = if matches!(layout.colours, Photometric::Grey { .. }) { 1 } else { 3 };
        self.pixel_data.add(&Raster { bytes: &bytes, width, height, samples, sample_bytes, bits })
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
    pub fn finish(self) -> Result<Vec<String>> {
        let mut file = BufWriter::new(self.file);
        let syntax = self.pixel_data.transfer_syntax();
        derived::describe(&self.origin, &self.numbers, &self.comment, syntax)?.write_all(&mut file)?;
        self.pixel_data.write(BitDepth::of(&self.origin.layout).sample_bytes, &mut file)?;
        derived::write_trailer(&self.origin, &mut file)?;
        file.flush()?;

        let losses = [
            (self.coarsened, "the palette's 16-bit colours are stored as 8-bit RGB"),
            (
                self.is_left_uncompressed,
                "DICOM cannot compress floating-point pixels, so they are uncompressed",
            ),
        ];
        let losses = losses.into_iter().filter(|loss| loss.0).map(|loss| loss.1.to_owned());
        Ok(self.origin.losses.iter().cloned().chain(losses).collect())
    }
}

fn packed(frame: ClipFrame, format: VideoFormat) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_packed(&convert::to_full_range(frame.pixels, format)?, &mut bytes)?;
    Ok(bytes)
}
