//! Reads a stack's bytes a slice at a time, so that memory does not grow with the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_system::interrupt;
use despeckle_system::pattern::folder_of;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use super::header::{Header, Storage};
use super::interleaved::{Deinterleaver, Shape};
use super::series::Series;
use super::{meta, nifti, nrrd, series};
use crate::error::Damaged;
use crate::file::open_regular;
use crate::formats::dicom::is_dicom;

const GZIP: &[u8] = &[0x1F, 0x8B];
/// Deflate makes no more than this of one byte.
const GREATEST_RATIO: u64 = 1032;
const BAD_SUM: &str = "its compressed data is damaged";

pub(crate) fn recognises(head: &[u8]) -> bool {
    let mut start = [0; 4];
    let is_packed =
        head.starts_with(GZIP) && flate2::bufread::GzDecoder::new(head).read_exact(&mut start).is_ok();
    nifti::recognises(if is_packed { &start } else { head })
        || nrrd::recognises(head)
        || meta::recognises(head)
}

pub(super) fn parse(file: &mut impl BufRead) -> Result<(Header, Storage)> {
    let (header, storage) = match file.fill_buf()? {
        head if nrrd::recognises(head) => nrrd::parse(file),
        head if meta::recognises(head) => meta::parse(file),
        _ => nifti::parse(file),
    }?;
    header.check().map(|()| (header, storage))
}

/// Every file that is read for the stack `path`.
pub fn sources(path: &Path) -> Vec<PathBuf> {
    let data =
        || Some(folder_of(path).join(parse(&mut BufReader::new(open_regular(path).ok()?)).ok()?.1.file?));
    series::files(path).unwrap_or_else(|_| [path.to_owned()].into_iter().chain(data()).collect())
}

enum Samples {
    Stream(Box<dyn Read + Send>, Storage),
    Interleaved(PathBuf, Storage, Deinterleaver),
    Series(Series),
}

pub struct SliceReader {
    pub header: Header,
    pub warning: Option<String>,
    samples: Samples,
    done: usize,
}

impl SliceReader {
    /// Opens a stack's file, a folder of DICOM slices, or one such slice.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() || is_dicom(path)? {
            let files = if path.is_dir() { series::files(path)? } else { vec![path.to_owned()] };
            let (series, header, warning) = Series::open(files)?;
            return header.check().map(|()| Self {
                header,
                warning,
                samples: Samples::Series(series),
                done: 0,
            });
        }
        let (header, data, storage) = stream(path)?;
        let samples = match header.is_interleaved {
            true => Samples::Interleaved(path.to_owned(), storage, Deinterleaver::new(Shape::of(&header)?)),
            false => Samples::Stream(data, storage),
        };
        Ok(Self { header, warning: None, samples, done: 0 })
    }

    /// The next slice's samples, little-endian.
    pub fn next_slice(&mut self) -> Result<Option<Vec<u8>>> {
        interrupt::check()?;
        let (index, slices, len) = (self.done, self.header.slices(), self.header.slice_bytes());
        if index == slices {
            return Ok(None);
        }
        self.done += 1;
        let (mut slice, storage) = match &mut self.samples {
            Samples::Series(series) => return series.read(index, &self.header).map(Some),
            Samples::Interleaved(path, storage, frames) => {
                if !frames.holds(index) {
                    let mut data = stream(path)?.1;
                    frames.pass(&mut data)?;
                    ensure!(has_valid_end(data, storage)?, BAD_SUM);
                }
                (frames.slice(index), storage)
            }
            Samples::Stream(data, storage) => {
                let mut slice = Vec::with_capacity(len);
                let read = data.take(len as u64).read_to_end(&mut slice);
                let damaged =
                    Damaged(format!("the file is truncated or damaged at slice {index} of {slices}"));
                ensure!(read.is_ok_and(|read| read == len), damaged);
                if self.done == slices {
                    ensure!(has_valid_end(data, storage)?, Damaged(BAD_SUM.into()));
                }
                (slice, storage)
            }
        };
        self.header.scalar.swap_if(storage.big_endian, &mut slice);
        Ok(Some(slice))
    }
}

/// Reads on after the last sample, which checks the sum at the end of compressed data.
fn has_valid_end(mut data: impl Read, storage: &Storage) -> Result<bool> {
    let more = if storage.compressed { data.read(&mut [0]).ok() } else { Some(0) };
    ensure!(more.unwrap_or(0) == 0, "its compressed data swells past the size that its header declares");
    Ok(more.is_some())
}

/// The header of a stack's file, and its samples as they lie.
fn stream(path: &Path) -> Result<(Header, Box<dyn Read + Send>, Storage)> {
    let mut file = BufReader::new(open_regular(path)?);
    if file.fill_buf()?.starts_with(GZIP) {
        let mut unpacked = BufReader::new(MultiGzDecoder::new(file));
        let (header, storage) = nifti::parse(&mut unpacked)?;
        header.check()?;
        return Ok((header, Box::new(unpacked), Storage { compressed: true, ..storage }));
    }
    let (header, storage) = parse(&mut file)?;
    if let Some(name) = &storage.file {
        let data = open_regular(&folder_of(path).join(name));
        file = BufReader::new(data.with_context(|| format!("its data file {}", name.display()))?);
    }
    let data = unpack(file, &header, &storage)?;
    Ok((header, data, storage))
}

/// The samples in the rest of `file`.
fn unpack(mut file: BufReader<File>, header: &Header, storage: &Storage) -> Result<Box<dyn Read + Send>> {
    let left = file.get_ref().metadata()?.len().saturating_sub(file.stream_position()?);
    let needed = (header.slices() * header.slice_bytes()) as u64;
    let most = if storage.compressed { left.saturating_mul(GREATEST_RATIO) } else { left };
    ensure!(header.slice_bytes() as u64 <= most, "the file is truncated, or its header overstates its size");
    let skip = match storage.skip {
        -1 if !storage.compressed => left.saturating_sub(needed),
        skip => u64::try_from(skip).ok().filter(|&skip| skip < left).context("its data starts outside it")?,
    };
    let mut data: Box<dyn Read + Send> = match file.fill_buf()? {
        _ if !storage.compressed => Box::new(file),
        head if head.starts_with(GZIP) => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(ZlibDecoder::new(file)),
    };
    io::copy(&mut data.by_ref().take(skip), &mut io::sink())?;
    Ok(data)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::super::geometry::Geometry;
    use super::super::header::{NativeHeader, field};
    use super::*;
    use crate::samples::Scalar;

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

    fn printed(header: &Header) -> [Vec<u8>; 3] {
        [meta::print(header, 9, "LOCAL"), nrrd::print(header), nifti::print(header).unwrap_or_default()]
    }

    #[test]
    fn a_header_reads_back_as_it_was_printed() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..200 {
            let header = random_header(&mut random);
            for (format, text) in printed(&header).into_iter().take(2).enumerate() {
                let read = parse(&mut &text[..]).unwrap().0;
                assert_eq!(printed(&read)[format], text);
                assert_eq!(Header { native: NativeHeader::None, ..read }, header);
            }
            let read = parse(&mut &printed(&header)[2][..]).unwrap().0;
            assert_eq!(Header { native: NativeHeader::None, fields: header.fields.clone(), ..read }, header);
        }
    }

    #[test]
    fn a_damaged_header_is_refused_or_has_sizes_that_can_be_used() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let texts = (0..3).flat_map(|_| printed(&random_header(&mut random))).collect::<Vec<_>>();
        let accepted = texts
            .iter()
            .flat_map(|text| despeckle_mutants::of(text))
            .filter_map(|text| parse(&mut &text[..]).ok());
        let usable = |(header, _): &(Header, _)| {
            assert!(header.slices().checked_mul(header.slice_bytes()).is_some_and(|total| total > 0));
            assert!(printed(header)[..2].iter().all(|text| !text.is_empty()));
        };
        assert!(accepted.inspect(usable).count() > 1000);
    }
}
