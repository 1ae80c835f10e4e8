//! Opens any input, and gives its frames in order.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use despeckle_engine::frame::{Frame, Range};
use despeckle_system::journal::Entry;
use despeckle_system::{interrupt, journal};

use super::files::Input;
use super::open::{FormatReader, open};
use super::trim::Trimmed;
use crate::error::Damaged;
use crate::formats::origin::Origin;
use crate::frame::ClipFrame;
use crate::frame::rate::as_f64;
use crate::options::ReadOptions;
use crate::source::ClipMetadata;

/// A clip with at least one frame. Its errors name the file.
pub struct Reader {
    path: PathBuf,
    source: Box<dyn FormatReader>,
    first: Option<ClipFrame>,
    salvage: bool,
    ended: bool,
    /// How many frames have been read, and when the last ends.
    progress: (u64, gst::ClockTime),
    /// For 16-bit data, the values that the whole clip uses. A pipe's are not known.
    pub range: Option<Range>,
    pub metadata: ClipMetadata,
    pub origin: Origin,
    pub warnings: Vec<String>,
    /// Whether some of the clip could not be read.
    pub is_salvaged: bool,
}

impl Reader {
    pub fn open(input: &Input, options: ReadOptions) -> Result<Self> {
        journal::add(&Entry::Reading(input.path.clone().into()));
        let reader = Self::start(input, options);
        // A read that Ctrl-C cuts short fails as a damaged input does.
        interrupt::check()?;
        let mut reader = reader.with_context(|| input.path.display().to_string())?;
        let first = reader.first.as_mut().map(Frame::picture).transpose()?;
        if !input.is_pipe() && first.is_some_and(|picture| picture.plane.format().range() == Range::Used) {
            // One range serves the whole clip, so it is read twice.
            let (mut survey, mut range) = (Self::start(input, options)?, Range::Used);
            while let Some(mut frame) = survey.next_frame()? {
                range = range.union(frame.picture()?.plane.used_range());
            }
            reader.range = Some(range);
        }
        Ok(reader)
    }

    fn start(input: &Input, options: ReadOptions) -> Result<Self> {
        let mut warnings = Vec::new();
        let mut source = open(input, options, &mut warnings)?;
        if let Some(span) = options.span {
            source = Box::new(Trimmed::new(source, span)?);
        }
        let Some(mut first) = source.next()? else { bail!("it holds no frame that can be decoded") };
        first.picture()?;
        let mut metadata = ClipMetadata { first: Some(first.info().clone()), ..source.metadata() };
        let is_salvaged = !warnings.is_empty();
        warnings.append(&mut metadata.warnings);
        if metadata.other_video_streams > 0 {
            warnings.push("only its first video stream is read".into());
        }
        if metadata.subtitle_streams > 0 {
            warnings.push("its subtitles are not carried over".into());
        }
        let (path, salvage) = (input.path.clone(), options.salvage);
        Ok(Self {
            path,
            origin: source.origin(),
            source,
            first: Some(first),
            salvage,
            ended: false,
            progress: Default::default(),
            range: None,
            metadata,
            warnings,
            is_salvaged,
        })
    }

    /// The first frame's format, until that frame is taken.
    pub fn first_info(&self) -> Option<&gst_video::VideoInfo> {
        self.first.as_ref().map(ClipFrame::info)
    }

    /// About how many frames the clip has, until the first is taken. It is 1 if the clip does not say.
    pub fn estimated_frames(&self) -> u64 {
        let known = self.metadata.duration.zip(self.first_info());
        known
            .map_or(1, |(duration, info)| (duration.seconds_f64() * as_f64(info.fps())).round() as u64)
            .max(1)
    }

    /// Whether the next frame has yet to be sent, so that those before it should not wait for it.
    pub fn is_paused(&self) -> bool {
        self.source.is_paused()
    }

    pub fn next_frame(&mut self) -> Result<Option<ClipFrame>> {
        let frame = match self.first.take() {
            None if !self.ended => self.source.next(),
            frame => Ok(frame),
        };
        interrupt::check()?;
        let frame = match frame.as_ref().err().and_then(|error| error.downcast_ref::<Damaged>()) {
            Some(damage) if self.salvage => {
                self.warnings.push(damage.0.clone());
                self.is_salvaged = true;
                None
            }
            _ => frame.with_context(|| self.path.display().to_string())?,
        };
        if frame.is_none() && !std::mem::replace(&mut self.ended, true) {
            let damage = self.source.damage();
            self.is_salvaged |= !damage.is_empty();
            let (frames, end) = (self.progress.0, self.progress.1.seconds_f64());
            let kept = self
                .is_salvaged
                .then(|| format!("the frames that could be read are {frames}, up to {end:.2} s"));
            self.warnings.extend(self.source.warnings().into_iter().chain(damage).chain(kept));
        }
        if let Some(frame) = &frame {
            self.progress = (self.progress.0 + 1, frame.time + frame.duration.unwrap_or_default());
        }
        Ok(frame.map(|frame| ClipFrame { range: self.range, ..frame }))
    }
}
