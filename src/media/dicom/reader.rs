//! Gives the frames of a DICOM file as they should be displayed.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use gst_video::VideoInfo;
use gst_video::prelude::*;

use super::calibration::{self, Timing};
use super::codec::{self, Syntax};
use super::frames::Frames;
use super::tone::Tone;
use super::{Origin, file};
use crate::media::decode::Decoder;
use crate::media::reader::{DEFAULT_FPS, Facts, Source, open_regular};
use crate::media::truncation::Damaged;
use crate::media::{self, Pixels, ReadOptions, Shot, Spool, convert};

/// Video that starts within a group of pictures lacks what its first few frames refer to.
const UNDECODABLE_LEAD: usize = 3;

#[expect(clippy::large_enum_variant, reason = "there is one for each open file")]
enum Pictures {
    Frames {
        frames: Frames,
        tone: Tone,
        info: VideoInfo,
    },
    /// The decoder reads the spool.
    Video {
        decoder: Decoder,
        _spool: Spool,
    },
}

pub(in crate::media) struct Reader {
    origin: Arc<Origin>,
    pictures: Pictures,
    /// `None` for video that is left to its own clock.
    timing: Option<Timing>,
    frames: usize,
    index: usize,
    warnings: Vec<String>,
}

impl Reader {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        let (origin, survey, frames) = file::open(open_regular(path)?)?;
        let Origin { ref data, layout, .. } = origin;
        let mut warnings = Vec::from_iter(survey.warning);
        if let Some(damage) = survey.damage {
            ensure!(options.salvage, Damaged(damage));
            warnings.push(damage);
        }
        let mut timing = Timing::read(data, survey.frames);
        let pictures = if frames.syntax == Syntax::Video {
            Pictures::video(frames, options.salvage)?
        } else {
            let fps = timing.get_or_insert(Timing::regular(options.fps.unwrap_or(DEFAULT_FPS.into()))).fps;
            let tone = Tone::read(data, layout)?;
            let info = media::begin_info(tone.format(), layout.width as u32, layout.height as u32)?;
            let info = info.fps(fps).par(calibration::pixel_aspect(data)).build()?;
            Pictures::Frames { frames, tone, info }
        };
        Ok(Self { origin: origin.into(), pictures, timing, frames: survey.frames, index: 0, warnings })
    }

    fn next_untimed(&mut self) -> Result<Option<Shot>> {
        let Self { index, frames: due, .. } = *self;
        let layout = &self.origin.layout;
        match &mut self.pictures {
            Pictures::Frames { .. } if index == due => Ok(None),
            Pictures::Frames { frames, tone, info } => {
                match frames.next(layout).and_then(|bytes| codec::decode(frames.syntax, &bytes, layout)) {
                    Ok(samples) => {
                        let pixels = media::from_packed(info, &tone.display(samples)[..])?;
                        Ok(Some(Shot { number: index as u64, ..Shot::regular(pixels, 0) }))
                    }
                    Err(error) if index > 0 => {
                        bail!(Damaged(format!("frame {index} cannot be decoded: {error:#}")))
                    }
                    Err(error) => Err(error.context("its picture cannot be decoded")),
                }
            }
            Pictures::Video { decoder, .. } => {
                let Some(shot) = decoder.next()? else {
                    let is_short = index > 0 && index + UNDECODABLE_LEAD < due;
                    ensure!(!is_short, Damaged(format!("it declares {due} frames, and holds {index}")));
                    return Ok(None);
                };
                codec::check_sides(shot.info().width() as usize, shot.info().height() as usize, layout)?;
                Ok(Some(shot))
            }
        }
    }
}

impl Pictures {
    fn video(frames: Frames, salvage: bool) -> Result<Self> {
        // MP4 needs seeking. A file with no name leaves no patient's pictures behind after a kill.
        let copy = || {
            let mut spool = Spool::new(&std::env::temp_dir())?;
            frames.copy_all(spool.bytes())?;
            let path = format!("/proc/self/fd/{}", spool.read()?.get_ref().as_raw_fd());
            anyhow::Ok((spool, path))
        };
        let (spool, path) = copy().context("its video cannot be copied to the temporary folder")?;
        Ok(Self::Video { decoder: Decoder::open(Path::new(&path), salvage)?, _spool: spool })
    }
}

fn at_rate(pixels: Pixels, fps: gst::Fraction) -> Result<Pixels> {
    let old = pixels.info().clone();
    if old.fps() == fps {
        return Ok(pixels);
    }
    let colours = old.colorimetry();
    let info = convert::like(&old, old.format(), old.width(), old.height()).colorimetry(&colours).fps(fps);
    media::map(pixels.into_buffer(), &info.build()?)
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<Shot>> {
        let Some(mut shot) = self.next_untimed()? else { return Ok(None) };
        if let Some(timing) = &self.timing {
            let (time, end) = (timing.start(self.index), timing.start(self.index + 1));
            shot =
                Shot { pixels: at_rate(shot.pixels, timing.fps)?, time, duration: Some(end - time), ..shot };
        }
        self.index += 1;
        Ok(Some(shot))
    }

    fn facts(&self) -> Facts {
        let video = match &self.pictures {
            Pictures::Video { decoder, .. } => decoder.facts(),
            Pictures::Frames { .. } => Facts::default(),
        };
        let audio = (video.audio_streams > 0).then(|| "the audio within a DICOM file is not read".to_owned());
        Facts {
            duration: self.timing.as_ref().map(|timing| timing.start(self.frames)).or(video.duration),
            scan_areas: calibration::scan_areas(&self.origin.data, &self.origin.layout),
            is_no_ultrasound: calibration::is_no_ultrasound(&self.origin.data),
            origin: media::Origin::Dicom(self.origin.clone()),
            warnings: self.warnings.iter().cloned().chain(audio).collect(),
            ..Facts::default()
        }
    }
}
