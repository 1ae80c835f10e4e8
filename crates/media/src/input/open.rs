//! Chooses the reader for an input's format.

use anyhow::{Result, ensure};

use super::files::Input;
use crate::error::Damaged;
use crate::file::{head, open_regular};
use crate::formats::content::Content;
use crate::formats::origin::Origin;
use crate::formats::{avi, dicom, stack, still, y4m};
use crate::frame::rate::DEFAULT_FPS;
use crate::gstreamer::decode::Decoder;
use crate::options::ReadOptions;
use crate::source::Source;
use crate::structure;

pub(super) trait FormatReader: Source {
    /// Valid once the first frame has been read.
    fn origin(&self) -> Origin {
        Origin::Plain
    }
}

impl FormatReader for Decoder {}
impl FormatReader for avi::Reader {}
impl FormatReader for y4m::Reader {}

impl FormatReader for dicom::Reader {
    fn origin(&self) -> Origin {
        Origin::Dicom(self.origin.clone())
    }
}

impl FormatReader for stack::Reader {
    fn origin(&self) -> Origin {
        Origin::Stack(self.origin.clone())
    }
}

impl FormatReader for still::Reader {
    fn origin(&self) -> Origin {
        self.origin.clone().map_or_else(|| Origin::Stills(self.files.clone()), Origin::Stack)
    }
}

/// `damage` gets what is wrong with the file, if it is salvaged.
pub(super) fn open(
    input: &Input,
    options: ReadOptions,
    damage: &mut Vec<String>,
) -> Result<Box<dyn FormatReader>> {
    let stills =
        || Box::new(still::Reader::new(input.files[..].into(), options.fps.unwrap_or(DEFAULT_FPS.into())));
    if input.is_pipe() {
        return Ok(Box::new(y4m::Reader::open_pipe(&input.path)?));
    }
    if input.files[0].1 != input.path {
        return Ok(stills());
    }
    if options.as_volume {
        return Ok(Box::new(stack::Reader::open(&input.path, options)?));
    }
    let file = open_regular(&input.path)?;
    match Content::of(&input.path)? {
        Content::Dicom => return Ok(Box::new(dicom::Reader::open(&input.path, options)?)),
        Content::Stack => return Ok(Box::new(stack::Reader::open(&input.path, options)?)),
        Content::Y4m => return Ok(Box::new(y4m::Reader::open(&input.path)?)),
        Content::Still => return Ok(stills()),
        Content::Other => {}
    }
    let container_damage = input.damage.check(&file)?;
    for fault in container_damage.describe() {
        ensure!(options.salvage, Damaged(fault));
        damage.push(fault);
    }
    if structure::avi::recognises(&head(&input.path, 12)?)
        && let Some(bitmaps) = avi::Reader::open(file)?
    {
        return Ok(Box::new(bitmaps));
    }
    Ok(Box::new(if container_damage.corrupt_at.is_some() {
        Decoder::open_corrupt(&input.path)
    } else {
        Decoder::open(&input.path, options.salvage)
    }?))
}
