//! Opens any input, and gives its frames in order.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::frame::{Frame, Range, Rect};
use despeckle_system::journal::Entry;
use despeckle_system::pattern::Pattern;
use despeckle_system::{interrupt, journal};

use super::content::Content;
use super::decode::Decoder;
use super::faults::Faults;
use super::truncation::{Damaged, head_at};
use super::{ClipFrame, Orientation, avi, dicom, stack, still, y4m};

/// For stills, and for clips that state no rate.
pub(super) const DEFAULT_FPS: (i32, i32) = (25, 1);

pub(super) trait Source {
    fn next(&mut self) -> Result<Option<ClipFrame>>;
    /// Valid once the first frame has been read.
    fn facts(&self) -> Facts;
    /// What proved doubtful on the way. It is asked for once, after the last frame.
    fn warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
    /// Likewise, what salvaging had to pass over.
    fn damage(&mut self) -> Vec<String> {
        Vec::new()
    }
}

/// What is known of a clip besides its frames.
#[derive(Clone, Default)]
pub struct Facts {
    pub duration: Option<gst::ClockTime>,
    /// How to turn the frames for display.
    pub orientation: Orientation,
    pub audio_streams: usize,
    pub other_video_streams: usize,
    pub subtitle_streams: usize,
    /// Where the file itself says that tissue is shown.
    pub scan_areas: Vec<Rect>,
    /// Whether the file itself says that it is of another kind, such as an X-ray.
    pub is_no_ultrasound: bool,
    /// If the frames are slices, how many make a volume.
    pub volume_slices: Option<usize>,
    pub origin: Origin,
    pub warnings: Vec<String>,
}

/// What an output of the input's own kind keeps of it.
#[derive(Clone, Default)]
pub enum Origin {
    #[default]
    Plain,
    Dicom(Arc<dicom::Origin>),
    Stack(Arc<stack::Origin>),
}

/// A sound file of another kind, such as a report or a recording of speech. An archive skips it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoPicture(pub String);

#[derive(Clone, Copy, Default)]
pub struct ReadOptions {
    /// The rate of numbered stills.
    pub fps: Option<gst::Fraction>,
    /// Read what is left of a damaged clip, and warn.
    pub salvage: bool,
    /// Read DICOM slices as a volume.
    pub as_volume: bool,
}

/// The files behind a path that the user gave.
pub struct Input {
    pub path: PathBuf,
    /// One file, or numbered stills in order.
    pub files: Vec<(u64, PathBuf)>,
}

impl Input {
    pub fn find(path: &Path) -> Result<Self> {
        let files = match Pattern::parse(path).filter(|_| !path.exists()) {
            Some(pattern) => pattern.existing().with_context(|| path.display().to_string())?,
            None => vec![(0, path.to_owned())],
        };
        ensure!(!files.is_empty(), "{}: no file matches this pattern", path.display());
        Ok(Self { path: path.to_owned(), files })
    }

    /// Every file that is read for it.
    pub fn sources(&self) -> Vec<PathBuf> {
        if self.path.exists() {
            stack::sources(&self.path)
        } else {
            self.files.iter().map(|file| file.1.clone()).collect()
        }
    }

    /// `damage` gets what is wrong with the file, if it is salvaged.
    fn open(&self, options: ReadOptions, damage: &mut Vec<String>) -> Result<Box<dyn Source>> {
        let stills =
            || Box::new(still::Reader::new(self.files.clone(), options.fps.unwrap_or(DEFAULT_FPS.into())));
        if self.files[0].1 != self.path {
            return Ok(stills());
        }
        if options.as_volume {
            return Ok(Box::new(stack::Reader::open(&self.path, options)?));
        }
        let file = open_regular(&self.path)?;
        match Content::of(&self.path)? {
            Content::Dicom => return Ok(Box::new(dicom::Reader::open(&self.path, options)?)),
            Content::Stack => return Ok(Box::new(stack::Reader::open(&self.path, options)?)),
            Content::Y4m => return Ok(Box::new(y4m::Reader::open(&self.path)?)),
            Content::Still => return Ok(stills()),
            Content::Other => {}
        }
        let faults = Faults::of(&file)?;
        for fault in faults.describe() {
            ensure!(options.salvage, Damaged(fault));
            damage.push(fault);
        }
        if avi::recognises(&head_at(&file, 0, file.metadata()?.len())?)
            && let Some(bitmaps) = avi::Reader::open(file)?
        {
            return Ok(Box::new(bitmaps));
        }
        Ok(Box::new(if faults.hole.is_some() {
            Decoder::across_hole(&self.path)
        } else {
            Decoder::open(&self.path, options.salvage)
        }?))
    }
}

/// Opening a pipe or a device could block for ever, so those are refused first.
pub(super) fn open_regular(path: &Path) -> Result<File> {
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder; name a file, or numbered stills as in in/%03d.png");
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "the file is empty");
    Ok(File::open(path)?)
}

/// A clip with at least one frame. Its errors name the file.
pub struct Reader {
    path: PathBuf,
    source: Box<dyn Source>,
    first: Option<ClipFrame>,
    salvage: bool,
    ended: bool,
    /// How many frames have been read, and when the last ends.
    progress: (u64, gst::ClockTime),
    /// For 16-bit data, the values that the whole clip uses.
    pub range: Option<Range>,
    pub facts: Facts,
    pub warnings: Vec<String>,
    /// Whether some of the clip could not be read.
    pub is_salvaged: bool,
}

impl Reader {
    pub fn open(input: &Input, options: ReadOptions) -> Result<Self> {
        journal::add(&Entry::Reading(input.path.clone().into()));
        let mut reader = Self::start(input, options).with_context(|| input.path.display().to_string())?;
        let first = reader.first.as_mut().map(Frame::picture).transpose()?;
        if first.is_some_and(|picture| picture.plane.format().range() == Range::Used) {
            // One range serves the whole clip, so it is read twice.
            let (mut survey, mut range) = (Self::start(input, options)?, Range::Used);
            while let Some(mut frame) = survey.next()? {
                range = range.union(frame.picture()?.plane.used_range());
            }
            reader.range = Some(range);
        }
        Ok(reader)
    }

    fn start(input: &Input, options: ReadOptions) -> Result<Self> {
        let mut warnings = Vec::new();
        let mut source = input.open(options, &mut warnings)?;
        let Some(mut first) = source.next()? else { bail!("it holds no frame that can be decoded") };
        first.picture()?;
        let mut facts = source.facts();
        let is_salvaged = !warnings.is_empty();
        warnings.append(&mut facts.warnings);
        if facts.other_video_streams > 0 {
            warnings.push("only its first video stream is read".into());
        }
        if facts.subtitle_streams > 0 {
            warnings.push("its subtitles are not carried over".into());
        }
        let (path, salvage) = (input.path.clone(), options.salvage);
        Ok(Self {
            path,
            source,
            first: Some(first),
            salvage,
            ended: false,
            progress: Default::default(),
            range: None,
            facts,
            warnings,
            is_salvaged,
        })
    }

    /// The first frame's format, until that frame is taken.
    pub fn first_info(&self) -> Option<&gst_video::VideoInfo> {
        self.first.as_ref().map(ClipFrame::info)
    }

    pub fn next(&mut self) -> Result<Option<ClipFrame>> {
        interrupt::check()?;
        let frame = match self.first.take() {
            None if !self.ended => self.source.next(),
            frame => Ok(frame),
        };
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
