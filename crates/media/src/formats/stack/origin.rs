//! What an output keeps of a stack, or of TIFF whose samples no frame holds as they are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::Rect;

use super::header::Header;
use super::slices::SliceReader;
use super::sweep;
use crate::frame::ClipFrame;
use crate::options::WriteOptions;
use crate::samples::{Restorer, Units, Window};

enum Files {
    Stack(PathBuf),
    /// Reads the pages anew at each call.
    Tiff(Box<dyn Fn() -> Slices + Send + Sync>),
}

type Slices = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

impl Files {
    fn slices(&self) -> Result<Slices> {
        Ok(match self {
            Self::Stack(path) => {
                let mut reader = SliceReader::open(path)?;
                Box::new(std::iter::from_fn(move || reader.next_slice().transpose()))
            }
            Self::Tiff(pages) => pages(),
        })
    }
}

pub struct Origin {
    files: Files,
    pub(super) header: Header,
    pub(crate) window: Window,
}

impl Origin {
    pub(super) fn of_stack(path: &Path, header: Header) -> Result<Self> {
        Self::survey(Files::Stack(path.to_owned()), header)
    }

    /// `pages` gives the little-endian samples of each page, from the first.
    pub(crate) fn of_tiff(
        pages: impl Fn() -> Slices + Send + Sync + 'static,
        header: Header,
    ) -> Result<Self> {
        Self::survey(Files::Tiff(Box::new(pages)), header)
    }

    /// Reads the files once, if their values decide which is black and which white.
    fn survey(files: Files, header: Header) -> Result<Self> {
        let mut window = Window::empty(header.scalar, header.padding);
        if window.needs_originals() {
            // A fault is reported when the frames reach it.
            files.slices()?.map_while(Result::ok).for_each(|slice| window.widen(&slice));
        }
        Ok(Self { files, header, window })
    }

    /// Whether it is a sweep that says where the probe was.
    pub(crate) fn has_transforms(&self) -> bool {
        sweep::has_transforms(&self.header)
    }

    pub(crate) fn units(&self) -> Units {
        self.window.units().rescaled(self.header.scale)
    }

    pub(crate) fn is_tiff(&self) -> bool {
        matches!(self.files, Files::Tiff(_))
    }

    /// Whether `frame` shows a slice or its crop, and is no comparison of two.
    pub(crate) fn fits(&self, frame: &ClipFrame, options: &WriteOptions) -> bool {
        frame.info().width() as usize == options.crop.map_or(self.header.size[0], |crop| crop.width)
    }

    pub(crate) fn originals(&self, options: &WriteOptions) -> Result<SliceRestorer> {
        let slices = self.window.needs_originals().then(|| self.files.slices()).transpose()?;
        Ok(SliceRestorer {
            restorer: self.window.for_output(options.is_blanked),
            slices: slices.map(|slices| Box::new(slices.skip(options.skipped())) as Slices),
            width: self.header.size[0],
            crop: options.crop,
        })
    }
}

/// Turns an origin's filtered frames, in order, into samples of its own type.
pub(crate) struct SliceRestorer {
    restorer: Restorer,
    slices: Option<Slices>,
    width: usize,
    crop: Option<Rect>,
}

impl SliceRestorer {
    pub fn restore(&mut self, mut levels: Vec<u8>) -> Result<Vec<u8>> {
        const CHANGED: &str = "the input changed while it was read";
        let scalar = self.restorer.window.scalar;
        scalar.toggle_sign(&mut levels);
        let Some(slices) = &mut self.slices else { return Ok(levels) };
        let mut original = scalar.crop(slices.next().context(CHANGED)??, self.width, self.crop);
        ensure!(original.len() / scalar.bytes() == levels.len() / scalar.bytes().min(2), CHANGED);
        self.restorer.restore(&mut original, &levels);
        Ok(original)
    }
}
