//! Gives the frames of a DICOM file as they should be displayed.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use despeckle_system::Spool;
use gst_video::prelude::*;

use super::calibration::Timing;
use super::display::DisplayTransform;
use super::frame_decoder::FrameDecoder;
use super::frames::Frames;
use super::origin::Origin;
use super::syntax::TransferSyntax;
use super::{calibration, codec, file, originals};
use crate::error::Damaged;
use crate::file::open_regular;
use crate::frame::rate::DEFAULT_FPS;
use crate::frame::{ClipFrame, MappedFrame, begin_info, convert};
use crate::gstreamer::decode::Decoder;
use crate::options::ReadOptions;
use crate::source::{ClipMetadata, Source};

/// Video that starts within a group of pictures lacks what its first few frames refer to.
const UNDECODABLE_LEAD: usize = 3;

#[expect(clippy::large_enum_variant, reason = "there is one for each open file")]
enum Content {
    Pictures(FrameDecoder),
    /// The decoder reads the spool.
    Video {
        decoder: Decoder,
        _spool: Spool,
        /// How many frames it has given.
        done: usize,
    },
}

pub(crate) struct Reader {
    pub origin: Arc<Origin>,
    content: Content,
    /// `None` for video that is left to its own clock.
    timing: Option<Timing>,
    frames: usize,
    warnings: Vec<String>,
    /// What is wrong with the file as a whole, if it is being salvaged.
    damage: Option<String>,
}

impl Reader {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        let (mut origin, survey, frames) = file::open(open_regular(path)?)?;
        let mut warnings = Vec::from_iter(survey.warning);
        if let Some(damage) = &survey.damage {
            ensure!(options.salvage, Damaged(damage.clone()));
        }
        let mut timing = Timing::read(&origin.data, survey.frames);
        let content = if frames.syntax == TransferSyntax::Video {
            Content::video(frames, options.salvage)?
        } else {
            origin.original_file = originals::survey(path, &origin.data, &origin.layout, survey.frames)?;
            warnings.extend(origin.original_file.as_ref().and_then(|source| source.window.warning()));
            let fps = timing.get_or_insert(Timing::regular(options.fps.unwrap_or(DEFAULT_FPS.into()))).fps;
            let transform = DisplayTransform::read(&origin)?;
            let info =
                begin_info(transform.format(), origin.layout.width as u32, origin.layout.height as u32)?;
            let info = info.fps(fps).par(calibration::pixel_aspect(&origin.data)).build()?;
            Content::Pictures(FrameDecoder::new(frames, survey.frames, transform, info, options.salvage))
        };
        Ok(Self {
            origin: origin.into(),
            content,
            timing,
            frames: survey.frames,
            warnings,
            damage: survey.damage,
        })
    }

    /// Its number is its place in the file.
    fn next_untimed(&mut self) -> Result<Option<ClipFrame>> {
        match &mut self.content {
            Content::Pictures(pictures) => pictures.next(&self.origin),
            Content::Video { decoder, done, .. } => {
                let Some(frame) = decoder.next()? else {
                    let is_short = *done > 0 && *done + UNDECODABLE_LEAD < self.frames;
                    ensure!(
                        !is_short,
                        Damaged(format!("it declares {} frames, and holds {done}", self.frames))
                    );
                    return Ok(None);
                };
                codec::check_sides(
                    frame.info().width() as usize,
                    frame.info().height() as usize,
                    &self.origin.layout,
                )?;
                *done += 1;
                Ok(Some(ClipFrame { number: *done as u64 - 1, ..frame }))
            }
        }
    }
}

impl Content {
    fn video(frames: Frames, salvage: bool) -> Result<Self> {
        // MP4 needs seeking. A file with no name leaves no patient's pictures behind after a kill.
        let copy = || {
            let mut spool = Spool::new(&std::env::temp_dir())?;
            frames.copy_all(spool.bytes())?;
            let path = format!("/proc/self/fd/{}", spool.read()?.get_ref().as_raw_fd());
            anyhow::Ok((spool, path))
        };
        let (spool, path) = copy().context("its video cannot be copied to the temporary folder")?;
        Ok(Self::Video { decoder: Decoder::open(Path::new(&path), salvage)?, _spool: spool, done: 0 })
    }
}

fn at_rate(pixels: MappedFrame, fps: gst::Fraction) -> Result<MappedFrame> {
    let old = pixels.info().clone();
    if old.fps() == fps {
        return Ok(pixels);
    }
    let colours = old.colorimetry();
    let info = convert::like(&old, old.format(), old.width(), old.height()).colorimetry(&colours).fps(fps);
    crate::frame::map(pixels.into_buffer(), &info.build()?)
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let Some(mut frame) = self.next_untimed()? else { return Ok(None) };
        if let Some(timing) = &self.timing {
            let (time, end) = (timing.start(frame.number as usize), timing.start(frame.number as usize + 1));
            frame = ClipFrame {
                pixels: at_rate(frame.pixels, timing.fps)?,
                time,
                duration: Some(end - time),
                ..frame
            };
        }
        Ok(Some(frame))
    }

    fn metadata(&self) -> ClipMetadata {
        let video = match &self.content {
            Content::Video { decoder, .. } => decoder.metadata(),
            Content::Pictures(_) => ClipMetadata::default(),
        };
        let audio = (video.audio_streams > 0).then(|| "the audio within a DICOM file is not read".to_owned());
        ClipMetadata {
            duration: self.timing.as_ref().map(|timing| timing.start(self.frames)).or(video.duration),
            is_lossless: !self.origin.lossy.load(Ordering::Relaxed),
            scan_areas: calibration::scan_areas(&self.origin.data, &self.origin.layout),
            is_no_ultrasound: calibration::is_no_ultrasound(&self.origin.data),
            warnings: self.warnings.iter().cloned().chain(audio).collect(),
            ..ClipMetadata::default()
        }
    }

    fn stop(&mut self, end: gst::ClockTime) -> Result<()> {
        let Content::Video { decoder, done, .. } = &mut self.content else { return Ok(()) };
        self.frames = *done;
        // The decoder's clock need not be that of the tags.
        decoder.stop(if self.timing.is_some() { decoder.last_time() } else { end })
    }

    fn warnings(&mut self) -> Vec<String> {
        match &mut self.content {
            Content::Pictures(pictures) => pictures.warnings(),
            Content::Video { done, .. } => {
                let is_short = (1..=UNDECODABLE_LEAD).contains(&self.frames.saturating_sub(*done));
                Vec::from_iter(
                    is_short
                        .then(|| format!("it declares {} frames, and {done} can be decoded", self.frames)),
                )
            }
        }
    }

    fn damage(&mut self) -> Vec<String> {
        let lost = match &mut self.content {
            Content::Pictures(pictures) => Vec::from_iter(pictures.lost()),
            Content::Video { decoder, .. } => decoder.damage(),
        };
        self.damage.take().into_iter().chain(lost).collect()
    }
}
