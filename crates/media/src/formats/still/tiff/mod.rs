//! The pages of a TIFF file, in order.

mod page;
mod patched_file;
mod tags;
mod ycbcr;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use despeckle_system::interrupt;
use itertools::Either;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use self::patched_file::PatchedFile;
use super::indexed::Indexed;
use super::picture::Picture;
use crate::error::catch_panic;
use crate::file::open_regular;
use crate::frame::rate::mean_rate;

/// MetaMorph's, which has a value for each picture.
const STK_PLANES: Tag = Tag::Unknown(33_629);
/// The bits of a directory's kind that make it a thumbnail or a mask.
const NO_PAGE: u32 = 0b101;

pub(super) struct Pages {
    decoder: Decoder<PatchedFile>,
    /// The indices of those that hold a page.
    directories: Vec<usize>,
    /// If the pictures follow each other under one directory, the bytes in each.
    stride: Option<u64>,
    /// With the first that is damaged.
    pub count: usize,
    /// Why the directories end early.
    fault: Option<anyhow::Error>,
    pub fps: Option<gst::Fraction>,
    done: usize,
}

impl Pages {
    pub fn open(path: &Path) -> Result<Self> {
        catch_panic(|| Self::walk(path))
    }

    fn walk(path: &Path) -> Result<Self> {
        let (file, mut limits) = (open_regular(path)?, Limits::default());
        limits.intermediate_buffer_size =
            limits.intermediate_buffer_size.max(file.metadata()?.len() as usize);
        let mut decoder = Decoder::new(PatchedFile::new(file))?.with_limits(limits);
        let description =
            Description(decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default());
        let declared = declared_count(&mut decoder, &description)?;
        // tifffile calls the one axis of a stack channels, unless it is told otherwise.
        let channels = description.imagej("channels").map_or(1, |count| count as usize);
        ensure!(
            channels <= 1 || channels >= declared,
            "its pages are {channels} channels by turns; save one channel, or RGB"
        );

        let (mut directories, mut fault) = (Vec::new(), None);
        for index in 0.. {
            interrupt::check()?;
            if decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType).ok().flatten().unwrap_or(0) & NO_PAGE
                == 0
            {
                directories.push(index);
            }
            if !decoder.more_images() {
                break;
            }
            if let Err(error) = decoder.next_image() {
                fault = Some(error.into());
                break;
            }
        }
        if directories.is_empty() {
            directories.push(0);
        }
        let stride = if directories == [0] && declared > 1 { stride(&mut decoder)? } else { None };
        let found = directories.len();
        let fault = fault
            .or((found < declared).then(|| anyhow!("it declares {declared} pictures, and holds {found}")));
        let count = if stride.is_some() { declared } else { found + usize::from(fault.is_some()) };
        let seconds = description.imagej("finterval").filter(|_| {
            description.0.lines().all(|line| !line.starts_with("tunit=") || line.starts_with("tunit=s"))
        });
        let fps = seconds.or(description.imagej("fps").map(f64::recip)).and_then(mean_rate);
        Ok(Self { decoder, directories, stride, count, fault, fps, done: 0 })
    }

    /// A page's directory, and how much further on its picture lies than that says.
    fn place(&mut self, page: usize) -> Result<(usize, u64)> {
        match (self.stride, self.directories.get(page)) {
            (Some(stride), _) => Ok((0, stride.saturating_mul(page as u64))),
            (None, Some(&directory)) => Ok((directory, 0)),
            (None, None) => Err(self.fault.take().unwrap_or_else(|| anyhow!("a directory is missing"))),
        }
    }

    fn read(&mut self, page: usize) -> Result<Picture> {
        let (directory, shift) = self.place(page)?;
        page::read(&mut self.decoder, directory, shift)
    }

    /// `None` if the page is stored in another way.
    pub fn indexed(&mut self, page: usize) -> Result<Option<Indexed>> {
        let (directory, shift) = self.place(page)?;
        page::read_indexed(&mut self.decoder, directory, shift)
    }
}

impl Iterator for Pages {
    type Item = Result<Picture>;

    fn next(&mut self) -> Option<Self::Item> {
        let page = Some(self.done).filter(|&page| page < self.count)?;
        let picture = catch_panic(|| self.read(page));
        self.done = if picture.is_ok() { page + 1 } else { self.count };
        Some(picture)
    }
}

/// The first directory's description.
struct Description(String);

impl Description {
    fn imagej(&self, key: &str) -> Option<f64> {
        let mut lines = self.0.strip_prefix("ImageJ=")?.lines();
        lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
    }

    /// The samples in all the pictures, if tifffile left out the directories of all but the first.
    fn truncated_samples(&self) -> Option<f64> {
        let description = serde_json::from_str::<serde_json::Value>(&self.0)
            .ok()
            .filter(|description| description["truncated"] == true)?;
        description["shape"].as_array()?.iter().map(serde_json::Value::as_f64).product()
    }
}

/// How many pictures the first directory says that there are.
fn declared_count(decoder: &mut Decoder<PatchedFile>, description: &Description) -> Result<usize> {
    let (width, height) = decoder.dimensions()?;
    let samples: u16 = decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1);
    let shaped = description
        .truncated_samples()
        .map(|all| all / f64::from(width) / f64::from(height) / f64::from(samples));
    let planes = decoder.image_ifd().find_entry(STK_PLANES).map(|entry| entry.count() as f64);
    Ok(description.imagej("images").or(shaped).or(planes).map_or(1, |count| count as usize))
}

/// The bytes of the first picture, if it is stored so that others can simply follow it.
fn stride(decoder: &mut Decoder<PatchedFile>) -> Result<Option<u64>> {
    decoder.seek_to_image(0)?;
    let is_plain = decoder.find_tag_unsigned(Tag::Compression)?.unwrap_or(1) == 1_u16;
    let (width, height) = decoder.dimensions()?;
    let bits: Vec<u8> = decoder.find_tag_unsigned_vec(Tag::BitsPerSample)?.unwrap_or(vec![1]);
    let samples: u16 = decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1);
    let row = (u64::from(width) * u64::from(samples) * u64::from(bits[0])).div_ceil(8);
    Ok((is_plain && decoder.find_tag(Tag::StripOffsets)?.is_some())
        .then(|| row.saturating_mul(height.into())))
}

/// Of each page of each file, little-endian.
pub(crate) fn stored_samples(paths: Vec<PathBuf>) -> impl Iterator<Item = Result<Vec<u8>>> + Send {
    let pictures = paths.into_iter().flat_map(|path| match Pages::open(&path) {
        Ok(pages) => Either::Left(pages),
        Err(error) => Either::Right(std::iter::once(Err(error))),
    });
    pictures.map(|picture| Ok(picture?.image.into_bytes()))
}
