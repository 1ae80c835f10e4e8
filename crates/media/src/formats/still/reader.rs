//! Gives the frames of one still, or of numbered ones.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use gst::ClockTime;
use gst_video::VideoFormat;
use image::{ColorType, ImageFormat};

use super::decode;
use super::picture::{Contents, Picture};
use super::tiff::stored_samples;
use super::unchanged::Files;
use crate::error::Damaged;
use crate::formats::stack;
use crate::formats::stack::{Geometry, Header};
use crate::frame::rate::as_f64;
use crate::frame::{ClipFrame, MappedFrame, begin_info, from_packed};
use crate::source::{ClipMetadata, Source};

pub(crate) struct Reader {
    pub files: Files,
    /// The pictures of a lone file, once it is open.
    contents: Option<Contents>,
    /// For samples that no frame holds as they are.
    pub origin: Option<Arc<stack::Origin>>,
    index: usize,
    /// When the next frame is shown, if the file gives each its own duration.
    time: ClockTime,
    fps: gst::Fraction,
}

impl Reader {
    /// `fps` serves where the files state no times.
    pub fn new(files: Files, fps: gst::Fraction) -> Self {
        Self { files, contents: None, origin: None, index: 0, time: ClockTime::ZERO, fps }
    }

    fn count(&self) -> usize {
        self.contents.as_ref().map_or(self.files.len(), |contents| contents.count)
    }

    fn next_numbered(&mut self) -> Result<Option<ClipFrame>> {
        let Some((number, path)) = self.files.get(self.index).cloned() else { return Ok(None) };
        let mut read = || {
            let mut contents = decode::open(&path, None)?;
            ensure!(contents.count == 1, "it holds several pictures, and a numbered still is one");
            self.pixels(contents.pictures.next().context("it holds no picture")??)
        };
        let pixels = read().with_context(|| path.display().to_string())?;
        Ok(Some(ClipFrame { number, ..ClipFrame::regular(pixels, self.index as u64) }))
    }

    fn next_within(&mut self) -> Result<Option<ClipFrame>> {
        let contents = match &mut self.contents {
            Some(contents) => contents,
            None => {
                let contents = decode::open(&self.files[0].1, Some(self.fps))?;
                self.fps = contents.fps.unwrap_or(self.fps);
                self.contents.insert(contents)
            }
        };
        let index = self.index;
        let damaged = |error| match index {
            0 => error,
            _ => anyhow!(Damaged(format!("the file is truncated or damaged at frame {index}: {error:#}"))),
        };
        let Some(picture) = contents.pictures.next().transpose().map_err(damaged)? else { return Ok(None) };
        let duration = picture.duration;
        let mut frame = ClipFrame::regular(self.pixels(picture)?, index as u64);
        if let Some(duration) = duration {
            (frame.time, frame.duration, self.time) = (self.time, Some(duration), self.time + duration);
        }
        Ok(Some(ClipFrame { number: self.files[0].0 + index as u64, ..frame }))
    }

    fn pixels(&mut self, Picture { image, scalar, aspect, .. }: Picture) -> Result<MappedFrame> {
        let (width, height) = (image.width(), image.height());
        if let (0, Some(scalar)) = (self.index, scalar) {
            let header =
                Header::new(vec![width as usize, height as usize, self.count()], scalar, Geometry::default());
            let paths: Vec<_> = self.files.iter().map(|file| file.1.clone()).collect();
            self.origin =
                Some(stack::Origin::of_tiff(move || Box::new(stored_samples(paths.clone())), header)?.into());
        }
        let window = self.origin.as_ref().map(|origin| origin.window);
        ensure!(
            window.map(|window| window.scalar) == scalar,
            "the type of its samples changes at frame {}",
            self.index
        );
        let (format, bytes) = match (window, image.color()) {
            (Some(window), ColorType::L8) => (VideoFormat::Gray8, window.levels(image.into_bytes())),
            (Some(window), _) => (VideoFormat::Gray16Le, window.levels(image.into_bytes())),
            (_, ColorType::L8) => (VideoFormat::Gray8, image.into_bytes()),
            (_, ColorType::L16) => (VideoFormat::Gray16Le, image.into_bytes()),
            (_, ColorType::Rgb8) => (VideoFormat::Rgb, image.into_bytes()),
            (_, ColorType::La8 | ColorType::Rgba8) => (VideoFormat::Rgba, image.into_rgba8().into_raw()),
            _ => (VideoFormat::Rgba64Le, image::DynamicImage::from(image.into_rgba16()).into_bytes()),
        };
        let info = begin_info(format, width, height)?.fps(self.fps).par(aspect).build()?;
        from_packed(&info, &bytes[..])
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let frame = if self.files.len() > 1 { self.next_numbered() } else { self.next_within() }?;
        self.index += usize::from(frame.is_some());
        Ok(frame)
    }

    fn metadata(&self) -> ClipMetadata {
        ClipMetadata {
            duration: ClockTime::try_from_seconds_f64(self.count() as f64 / as_f64(self.fps)).ok(),
            is_lossless: decode::format_of(&self.files[0].1).is_ok_and(|format| format != ImageFormat::Jpeg),
            warnings: self.origin.iter().filter_map(|origin| origin.window.warning()).collect(),
            ..ClipMetadata::default()
        }
    }
}
