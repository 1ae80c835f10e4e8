//! A stack's bytes, a slice at a time, so that memory does not grow with the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};

use super::header::{Header, Storage, as_text};
use super::{Kind, data_file, meta, nrrd};
use crate::media::pattern::folder_of;
use crate::media::reader::open_regular;
use crate::media::truncation::Damaged;
use crate::media::{Staging, interrupt};

/// Deflate makes no more than this of one byte.
const GREATEST_RATIO: u64 = 1032;

fn parse(file: &mut impl BufRead) -> Result<(Header, Storage)> {
    let (header, storage) = match file.fill_buf()? {
        head if nrrd::recognises(head) => nrrd::parse(file),
        head if meta::recognises(head) => meta::parse(file),
        _ => bail!("it is not a volume"),
    }?;
    header.check().map(|()| (header, storage))
}

/// The file that holds the samples of the stack `path`, if that is another.
pub(in crate::media) fn detached_data(path: &Path) -> Option<PathBuf> {
    let (_, storage) = parse(&mut BufReader::new(open_regular(path).ok()?)).ok()?;
    Some(folder_of(path).join(storage.file?))
}

pub(crate) struct SliceReader {
    pub header: Header,
    storage: Storage,
    data: Box<dyn Read + Send>,
    done: usize,
}

impl SliceReader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(open_regular(path)?);
        let (header, storage) = parse(&mut file)?;
        if let Some(name) = &storage.file {
            let data = open_regular(&folder_of(path).join(name));
            file = BufReader::new(data.with_context(|| format!("its data file {}", name.display()))?);
        }
        let left = file.get_ref().metadata()?.len().saturating_sub(file.stream_position()?);
        let needed = (header.slices() * header.slice_bytes()) as u64;
        let most = if storage.compressed { left.saturating_mul(GREATEST_RATIO) } else { left };
        ensure!(
            header.slice_bytes() as u64 <= most,
            "the file is truncated, or its header overstates its size"
        );
        let skip = match storage.skip {
            -1 if !storage.compressed => left.saturating_sub(needed),
            skip => {
                u64::try_from(skip).ok().filter(|&skip| skip < left).context("its data starts outside it")?
            }
        };
        let mut data: Box<dyn Read + Send> = match file.fill_buf()? {
            _ if !storage.compressed => Box::new(file),
            [0x1F, 0x8B, ..] => Box::new(MultiGzDecoder::new(file)),
            _ => Box::new(ZlibDecoder::new(file)),
        };
        io::copy(&mut data.by_ref().take(skip), &mut io::sink())?;
        Ok(Self { header, storage, data, done: 0 })
    }

    /// The next slice's samples, little-endian.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        interrupt::check()?;
        let (slices, len) = (self.header.slices(), self.header.slice_bytes());
        if self.done == slices {
            return Ok(None);
        }
        let mut slice = Vec::with_capacity(len);
        let read = self.data.by_ref().take(len as u64).read_to_end(&mut slice);
        let damaged = Damaged(format!("the file is truncated or damaged at slice {} of {slices}", self.done));
        ensure!(read.is_ok_and(|read| read == len), damaged);
        self.done += 1;
        if self.done == slices && self.storage.compressed {
            // Reading on also checks the sum at the end.
            let more =
                self.data.read(&mut [0]).map_err(|_| Damaged("its compressed data is damaged".into()))?;
            ensure!(more == 0, "its compressed data swells past the size that its header declares");
        }
        if self.storage.big_endian {
            slice.chunks_exact_mut(self.header.scalar.bytes()).for_each(<[u8]>::reverse);
        }
        Ok(Some(slice))
    }
}

enum Packer {
    Zlib(ZlibEncoder<File>),
    Gzip(GzEncoder<File>),
}

/// The header comes last, since it may tell how many slices came and how small they became.
pub(crate) struct SliceWriter {
    kind: Kind,
    packer: Packer,
    /// Where the header goes.
    path: PathBuf,
    /// The name of the second file, if the samples stay in one.
    data_name: Option<String>,
}

impl SliceWriter {
    pub(in crate::media) fn create(kind: Kind, output: &Path, staging: &mut Staging) -> Result<Self> {
        let second = data_file(output);
        let data_name = second.as_deref().and_then(Path::file_name);
        let data = data_name.map(|name| File::create(staging.add(name)));
        let path = staging.add(output.file_name().unwrap_or_default());
        let data = data.unwrap_or_else(|| tempfile::tempfile_in(folder_of(&path)))?;
        let packer = match kind {
            Kind::Mha | Kind::Mhd => Packer::Zlib(ZlibEncoder::new(data, Compression::fast())),
            Kind::Nrrd => Packer::Gzip(GzEncoder::new(data, Compression::fast())),
        };
        Ok(Self { kind, packer, path, data_name: data_name.map(|name| as_text(name.as_encoded_bytes())) })
    }

    /// Takes little-endian samples, in pieces of any length.
    pub fn write(&mut self, samples: &[u8]) -> io::Result<()> {
        match &mut self.packer {
            Packer::Zlib(packer) => packer.write_all(samples),
            Packer::Gzip(packer) => packer.write_all(samples),
        }
    }

    pub fn finish(self, header: &Header) -> Result<()> {
        let mut data = match self.packer {
            Packer::Zlib(packer) => packer.finish(),
            Packer::Gzip(packer) => packer.finish(),
        }?;
        let mut file = File::create(&self.path)?;
        file.write_all(&match self.kind {
            Kind::Mha | Kind::Mhd => {
                meta::print(header, data.stream_position()?, self.data_name.as_deref().unwrap_or("LOCAL"))
            }
            Kind::Nrrd => nrrd::print(header),
        })?;
        if self.data_name.is_none() {
            data.seek(SeekFrom::Start(0))?;
            io::copy(&mut data, &mut file)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::super::header::{Geometry, Verbatim, field};
    use super::super::samples::Scalar;
    use super::*;

    fn random_header(random: &mut impl Rng) -> Header {
        let size = (0..random.random_range(3..=4)).map(|_| random.random_range(1..9)).collect();
        // Powers of two come back exactly from a length and a direction.
        let mut length = || [0.25, -0.5, 2.0, -4.0][random.random_range(0..4)];
        let steps = [[0.0, length(), 0.0], [0.0, 0.0, length()], [length(), 0.0, 0.0]];
        let geometry = Geometry { origin: [length(), length(), length()], steps, period: 1.0 };
        let scalar =
            *[Scalar::U8, Scalar::I16, Scalar::U32, Scalar::I64, Scalar::F32].choose(random).unwrap();
        let fields = vec![field("UltrasoundImageType", "a: b := \u{E9}\u{85}"), field("Empty", "")];
        Header {
            channels: if scalar == Scalar::U8 { 3 } else { 1 },
            fields,
            ..Header::new(size, scalar, geometry)
        }
    }

    fn printed(header: &Header) -> [Vec<u8>; 2] {
        [meta::print(header, 9, "LOCAL"), nrrd::print(header)]
    }

    #[test]
    fn a_header_reads_back_as_it_was_printed() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..200 {
            let header = random_header(&mut random);
            for (format, text) in printed(&header).into_iter().enumerate() {
                let read = parse(&mut &text[..]).unwrap().0;
                assert_eq!(printed(&read)[format], text);
                assert_eq!(Header { verbatim: Verbatim::None, ..read }, header);
            }
        }
    }

    #[test]
    fn a_damaged_header_is_refused_or_has_sizes_that_can_be_used() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let scraps = ["", "0", "-1", " 99999999999", "\n", " ", "none", ")", "nan", "1e999", "\u{E9}", ":="];
        let mut accepted = 0;
        for round in 0..6000 {
            let mut text = printed(&random_header(&mut random))[round % 2].clone();
            for _ in 0..random.random_range(1..3) {
                let at = random.random_range(0..text.len());
                text.splice(
                    at..text.len().min(at + random.random_range(0..4)),
                    scraps.choose(&mut random).unwrap().bytes(),
                );
            }
            if let Ok((header, _)) = parse(&mut &text[..]) {
                assert!(header.slices().checked_mul(header.slice_bytes()).is_some_and(|total| total > 0));
                assert!(printed(&header).iter().all(|text| !text.is_empty()));
                accepted += 1;
            }
        }
        assert!((1000..5000).contains(&accepted), "{accepted}");
    }
}
