//! Finds the indexed pictures that come out as they went in. They may be labels, whose indices matter.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use image::{DynamicImage, ImageFormat};

use super::decode::format_of;
use super::indexed::Indexed;
use super::tiff::Pages;
use crate::error::catch_panic;
use crate::file::open_regular;

/// One still, or numbered ones in order.
pub type Files = Arc<[(u64, PathBuf)]>;

/// An indexed picture of the input.
pub(super) struct Original {
    pub picture: Indexed,
    pub path: PathBuf,
    pub format: ImageFormat,
    /// Its place in its file, and whether that is the last.
    pub page: usize,
    pub is_last: bool,
}

impl Original {
    /// Copies its whole file, but not the permissions.
    pub fn copy_file(&self, to: &Path) -> Result<()> {
        Ok(std::io::copy(&mut open_regular(&self.path)?, &mut File::create(to)?).map(drop)?)
    }
}

pub(super) struct Originals {
    files: Files,
    /// The TIFF file that was last looked at.
    tiff: Option<(PathBuf, Pages)>,
}

impl Originals {
    pub fn new(files: Files) -> Self {
        Self { files, tiff: None }
    }

    /// The source of the frame with this `number`, if it is indexed and looks just like `picture`.
    pub fn unchanged(&mut self, number: u64, picture: &DynamicImage) -> Option<Original> {
        // The file gave a frame, so a fault here only means that the frame is written as any other.
        let original = catch_panic(|| self.read(number)).ok().flatten();
        original.filter(|original| original.picture.shows(picture))
    }

    fn read(&mut self, number: u64) -> Result<Option<Original>> {
        let Some((first, path)) = self.files[..self.files.partition_point(|file| file.0 <= number)].last()
        else {
            return Ok(None);
        };
        let (page, format) = ((number - first) as usize, format_of(path)?);
        let (picture, count) = if format == ImageFormat::Tiff {
            let pages = match self.tiff.take() {
                Some((open, pages)) if open == *path => pages,
                _ => Pages::open(path)?,
            };
            let (_, pages) = self.tiff.insert((path.clone(), pages));
            (pages.indexed(page)?, pages.count)
        } else {
            (if page == 0 { Indexed::read(path, format)? } else { None }, 1)
        };
        Ok(picture.map(|picture| Original {
            picture,
            path: path.clone(),
            format,
            page,
            is_last: page + 1 == count,
        }))
    }
}
