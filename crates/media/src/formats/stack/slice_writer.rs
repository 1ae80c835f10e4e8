//! Writes a stack's bytes as they come.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use despeckle_system::pattern::folder_of;
use despeckle_system::{Spool, Staging};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::header::{Header, NativeHeader, as_text};
use super::interleaved::Shape;
use super::kind::{Kind, data_file};
use super::{meta, nifti, nrrd};
use crate::samples::Scalar;

enum Compressor {
    Raw(BufWriter<File>),
    Zlib(ZlibEncoder<File>),
    Gzip(GzEncoder<File>),
}

impl Compressor {
    fn new(kind: Kind, file: File) -> Self {
        match kind {
            Kind::Nii => Self::Raw(BufWriter::new(file)),
            Kind::Mha | Kind::Mhd => Self::Zlib(ZlibEncoder::new(file, Compression::fast())),
            Kind::Nrrd | Kind::NiiGz => Self::Gzip(GzEncoder::new(file, Compression::fast())),
        }
    }

    fn input(&mut self) -> &mut dyn Write {
        match self {
            Self::Raw(compressor) => compressor,
            Self::Zlib(compressor) => compressor,
            Self::Gzip(compressor) => compressor,
        }
    }

    fn finish(self) -> io::Result<File> {
        match self {
            Self::Raw(compressor) => Ok(compressor.into_inner()?),
            Self::Zlib(compressor) => compressor.finish(),
            Self::Gzip(compressor) => compressor.finish(),
        }
    }
}

pub(crate) struct SliceWriter {
    /// Its number of slices and its fields may change until the end.
    pub header: Header,
    kind: Kind,
    compressor: Compressor,
    /// Frames that wait to be interleaved.
    spool: Option<Spool>,
    /// Where the header goes.
    path: PathBuf,
    /// The name of the second file, if the samples stay in one.
    data_name: Option<String>,
    /// NIfTI's header, as it was written. The others follow last, since they tell how small the data became.
    begun_with: Vec<u8>,
}

impl SliceWriter {
    pub fn create(kind: Kind, output: &Path, staging: &mut Staging, header: Header) -> Result<Self> {
        let second = data_file(output);
        let data_name = second.as_deref().and_then(Path::file_name);
        let data = data_name.map(|name| File::create(staging.add(name)));
        let path = staging.add(output.file_name().unwrap_or_default());
        let data = data.unwrap_or_else(|| {
            if kind.is_nifti() { File::create(&path) } else { tempfile::tempfile_in(folder_of(&path)) }
        });
        let mut compressor = Compressor::new(kind, data?);
        let begun_with = if kind.is_nifti() { nifti::print(&header)? } else { Vec::new() };
        compressor.input().write_all(&begun_with)?;
        let data_name = data_name.map(|name| as_text(name.as_encoded_bytes()));
        let spool = (kind == Kind::Nrrd && header.is_interleaved)
            .then(|| Spool::new(folder_of(&path)))
            .transpose()?;
        Ok(Self { header, kind, compressor, spool, path, data_name, begun_with })
    }

    /// Whether the format has no place for the header's scale.
    fn applies_scale(&self) -> bool {
        !self.kind.is_nifti() && self.header.scale != [1.0, 0.0]
    }

    /// Takes whole little-endian samples.
    pub fn write(&mut self, samples: &[u8]) -> io::Result<()> {
        let Header { scalar, scale: [slope, intercept], .. } = self.header;
        if let Some(spool) = &mut self.spool {
            return spool.bytes().write_all(samples);
        }
        if self.applies_scale() {
            let real = scalar
                .values(samples)
                .into_iter()
                .flat_map(|value| ((value * slope + intercept) as f32).to_le_bytes());
            return self.compressor.input().write_all(&real.collect::<Vec<_>>());
        }
        if self.kind.is_nifti() && matches!(&self.header.native, NativeHeader::Nifti(own) if own.big_endian) {
            let mut swapped = samples.to_vec();
            scalar.swap_if(true, &mut swapped);
            return self.compressor.input().write_all(&swapped);
        }
        self.compressor.input().write_all(samples)
    }

    /// Returns what the format could not keep.
    pub fn finish(mut self) -> Result<Option<String>> {
        let mut loss = None;
        if self.applies_scale() {
            self.header.scalar = Scalar::F32;
            loss =
                Some("this format has no value scale, so it holds the real values as float32; NIfTI has one");
        }
        if let Some(spool) = &mut self.spool {
            Shape::of(&self.header)?.interleave(spool.read()?.get_ref(), self.compressor.input())?;
        }
        let mut data = self.compressor.finish()?;
        let text = match self.kind {
            Kind::Mha | Kind::Mhd => meta::print(
                &self.header,
                data.stream_position()?,
                self.data_name.as_deref().unwrap_or("LOCAL"),
            ),
            Kind::Nrrd => nrrd::print(&self.header),
            Kind::Nii | Kind::NiiGz => {
                let bytes = nifti::print(&self.header)?;
                if bytes != self.begun_with {
                    replace_head(self.kind, &self.path, &bytes)?;
                }
                return Ok(None);
            }
        };
        let mut file = File::create(&self.path)?;
        file.write_all(&text)?;
        if self.data_name.is_none() {
            data.rewind()?;
            io::copy(&mut data, &mut file)?;
        }
        Ok(loss.map(str::to_owned))
    }
}

fn replace_head(kind: Kind, path: &Path, head: &[u8]) -> io::Result<()> {
    if kind == Kind::Nii {
        return File::options().write(true).open(path)?.write_all(head);
    }
    let mut old = GzDecoder::new(BufReader::new(File::open(path)?));
    old.read_exact(&mut vec![0; head.len()])?;
    std::fs::remove_file(path)?;
    let mut compressor = Compressor::new(kind, File::create(path)?);
    io::copy(&mut head.chain(old), compressor.input())?;
    compressor.finish().map(drop)
}
