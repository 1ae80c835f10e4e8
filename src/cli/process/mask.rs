//! `--mask-out`: the scan area as a picture.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use despeckle_engine::frame::Rect;
use despeckle_engine::scene::Area;
use despeckle_media as media;
use despeckle_media::{ClipFrame, Destination, WriteOptions, Writer, convert};
use despeckle_system::Staging;
use gst_video::VideoFormat;

pub(super) struct MaskOutput {
    pub path: PathBuf,
    writer: Writer,
    crop: Option<Rect>,
    /// Whether one still stands for all frames, and so has every pixel that any of them has.
    is_union: bool,
    /// The mask so far, and the last areas that went into it.
    held: Option<(ClipFrame, Arc<[Area]>)>,
}

impl MaskOutput {
    pub fn create(destination: Destination, crop: Option<Rect>) -> Result<Self> {
        let (path, is_union) = (destination.path().to_owned(), destination.is_one_still());
        Ok(Self {
            path,
            writer: Writer::create(destination, WriteOptions::default())?,
            crop,
            is_union,
            held: None,
        })
    }

    /// `frame` is the frame that has these `areas`, before any crop.
    pub fn add(&mut self, frame: &ClipFrame, areas: &Arc<[Area]>) -> Result<()> {
        if self.held.as_ref().is_some_and(|held| Arc::ptr_eq(&held.1, areas)) {
            return Ok(());
        }
        let (info, mut levels) = (frame.info(), Vec::new());
        let grey = convert::like(info, VideoFormat::Gray8, info.width(), info.height()).build()?;
        if let Some((held, _)) = &self.held {
            ensure!(
                (held.info().width(), held.info().height()) == (grey.width(), grey.height()),
                "the frames differ in size, so one mask cannot stand for all; number them, as in mask/%04d.png"
            );
            media::write_packed(&held.pixels, &mut levels)?;
        }
        let mut flags = vec![0; grey.width() as usize];
        levels.resize(flags.len() * grey.height() as usize, 0);
        for (y, levels) in levels.chunks_mut(flags.len()).enumerate() {
            Area::flag_row(areas, y, &mut flags);
            levels.iter_mut().zip(&flags).for_each(|(level, flag)| *level |= flag * 255);
        }
        let mask = ClipFrame { pixels: media::from_packed(&grey, &levels[..])?, range: None, ..*frame };
        if self.is_union {
            self.held = Some((mask, areas.clone()));
            return Ok(());
        }
        self.writer.write(mask.cropped(self.crop)?)
    }

    /// Also returns what the format could not keep.
    pub fn close(mut self) -> Result<(Option<Staging>, Vec<String>)> {
        if let Some((mask, _)) = self.held {
            self.writer.write(mask.cropped(self.crop)?)?;
        }
        self.writer.close()
    }
}
