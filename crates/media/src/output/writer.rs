//! Writes frames in the format that the output's name asks for.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use despeckle_engine::frame::{Frame, Range};
use despeckle_system::{Staging, interrupt};
use image::ImageFormat;

use super::destination::Destination;
use super::losses::Losses;
use super::preallocation::Preallocation;
use super::video::{VideoTarget, VideoWriter};
use crate::formats::content::Content;
use crate::formats::origin::Origin;
use crate::formats::output_format::OutputFormat;
use crate::formats::{dicom, stack, still};
use crate::frame::ClipFrame;
use crate::options::WriteOptions;

/// Nothing is left behind unless [`Writer::finish`] succeeds. Its errors name the file.
pub struct Writer {
    // Declared first, so that the file is closed before its folder is removed.
    video: Option<VideoWriter>,
    dicom: Option<dicom::Writer>,
    stack: Option<stack::Writer>,
    stills: still::Writer,
    preallocation: Option<Preallocation>,
    /// `None` for a pipe.
    staging: Option<Staging>,
    destination: Destination,
    origin: Origin,
    options: WriteOptions,
    is_lossy: bool,
    /// The values that 16-bit frames from a pipe have used so far.
    range: Range,
    frames: u64,
    /// The numbers of the stills that were written.
    numbers: BTreeSet<u64>,
    losses: Losses,
}

impl Writer {
    pub fn create(destination: Destination, options: WriteOptions) -> Result<Self> {
        Self::derived_from(Origin::Plain, destination, options)
    }

    /// For frames that were read from `origin`, whose tags, geometry and sample type the output keeps if it can.
    pub fn derived_from(origin: Origin, destination: Destination, options: WriteOptions) -> Result<Self> {
        let staging = (!destination.is_pipe())
            .then(|| Staging::new(&destination.path, &destination.guard))
            .transpose()?;
        let mut losses = Losses::default();
        if options.audio.is_some() && !matches!(destination.kind, OutputFormat::Encoded(_)) {
            losses.add("this format holds no audio; .mkv, .mp4 and .webm do");
        }
        if let (
            Origin::Stack(origin),
            OutputFormat::Encoded(_) | OutputFormat::Y4m | OutputFormat::Still(_),
        ) = (&origin, destination.kind)
        {
            losses.check_origin(origin, destination.kind == OutputFormat::Still(ImageFormat::Tiff));
        }
        // Indices that look alike could still spell out what blanking is to hide.
        let stills = match &origin {
            Origin::Stills(files) if !options.is_blanked => still::Writer::keeping(files.clone()),
            _ => still::Writer::default(),
        };
        let numbers = BTreeSet::new();
        Ok(Self {
            video: None,
            dicom: None,
            stack: None,
            stills,
            preallocation: None,
            staging,
            is_lossy: destination.loses(options.input.as_ref()),
            destination,
            origin,
            options,
            range: Range::Used,
            frames: 0,
            numbers,
            losses,
        })
    }

    /// Writes into the space that was allocated for the same destination, and gives back what is left over.
    pub fn with_preallocation(self, preallocation: Option<Preallocation>) -> Self {
        Self { preallocation, ..self }
    }

    pub fn write(&mut self, mut frame: ClipFrame) -> Result<()> {
        interrupt::check()?;
        let kind = self.destination.kind;
        if self.is_lossy {
            self.losses.check_depth(&frame.pixels);
            self.follow_range(&mut frame)?;
        }
        if self.is_lossy || kind == OutputFormat::Y4m {
            self.losses.check_alpha(&frame.pixels);
        }
        let written = match kind {
            OutputFormat::Still(format) => self.write_still(frame, format),
            OutputFormat::Encoded(_) | OutputFormat::Y4m => self.write_video(frame),
            OutputFormat::Dicom => self.write_dicom(frame),
            OutputFormat::Stack(kind) => self.write_stack(frame, kind),
        };
        self.frames += 1;
        // A write that Ctrl-C cuts short fails as any other does.
        interrupt::check()?;
        written.with_context(|| self.destination.path.display().to_string())
    }

    /// Puts the output in its place. Returns what the format could not keep.
    pub fn finish(self) -> Result<Vec<String>> {
        let (staging, losses) = self.close()?;
        staging.map_or(Ok(()), Staging::commit).map(|()| losses)
    }

    /// As [`Writer::finish`], but leaves the last step to the caller. A pipe has none.
    pub fn close(mut self) -> Result<(Option<Staging>, Vec<String>)> {
        let finished = match self.video.take() {
            Some(video) => video.finish(&mut self.losses),
            None if matches!(self.destination.kind, OutputFormat::Still(_)) => self.stills.close_file(),
            None => {
                let losses = self
                    .dicom
                    .take()
                    .map(dicom::Writer::finish)
                    .or(self.stack.take().map(stack::Writer::finish));
                losses.transpose().map(|losses| self.losses.warnings.extend(losses.unwrap_or_default()))
            }
        };
        interrupt::check()?;
        finished.with_context(|| self.destination.path.display().to_string())?;
        self.supersede_older_stills()?;
        Ok((self.staging, self.losses.warnings))
    }

    /// Has the rest of the clip that the new stills replace removed: the pictures whose numbers run on
    /// unbroken from its first. Other files may be anyone's, and a part of a clip replaces only itself.
    fn supersede_older_stills(&mut self) -> Result<()> {
        let Some(pattern) = &self.destination.pattern else { return Ok(()) };
        let (mut tail, mut last, mut is_replaced) = (Vec::new(), None, false);
        let is_obsolete = |(number, path): &(u64, PathBuf)| {
            !self.numbers.contains(number) && self.destination.obsolete.contains(path)
        };
        let (obsolete, others): (Vec<_>, Vec<_>) =
            pattern.existing().unwrap_or_default().into_iter().partition(is_obsolete);
        for (number, path) in others {
            if last.replace(number).is_none_or(|last| last + 1 != number) {
                is_replaced = self.numbers.contains(&number);
            }
            if self.numbers.contains(&number) {
                continue;
            }
            is_replaced &= matches!(Content::of(&path), Ok(Content::Still));
            if is_replaced {
                self.destination.guard.check(&path)?;
                tail.push(path);
            } else {
                self.losses.add("other files match the pattern, and would be read as part of the clip");
            }
        }
        if let Some(first) = tail.first().and_then(|path| path.file_name()) {
            self.losses.add(&format!(
                "the older clip's last {} stills are removed, from {} on",
                tail.len(),
                first.display()
            ));
        }
        tail.extend(obsolete.into_iter().map(|still| still.1));
        staged(&mut self.staging)?.supersede(tail);
        Ok(())
    }

    /// Gives a 16-bit frame whose clip has no known range a running one, by which to bring it to 8 bits.
    fn follow_range(&mut self, frame: &mut ClipFrame) -> Result<()> {
        let plane = frame.picture()?.plane;
        if plane.format().range() == Range::Used && self.options.input.is_some() {
            self.range = self.range.union(plane.used_range());
            frame.range = Some(self.range);
        }
        Ok(())
    }

    fn stage_file(&mut self) -> Result<PathBuf> {
        Ok(staged(&mut self.staging)?.add(self.destination.path.file_name().unwrap_or_default()))
    }

    fn write_still(&mut self, frame: ClipFrame, format: ImageFormat) -> Result<()> {
        let path = match &self.destination.pattern {
            Some(pattern) => Some(staged(&mut self.staging)?.add(pattern.name(frame.number))),
            None => (self.frames == 0).then(|| self.stage_file()).transpose()?,
        };
        self.numbers.insert(frame.number);
        self.losses.check_time(&frame);
        self.stills.write(frame, path.as_deref(), format, self.origin.stack().map(Arc::as_ref), &self.options)
    }

    fn write_dicom(&mut self, frame: ClipFrame) -> Result<()> {
        let Origin::Dicom(origin) = self.origin.clone() else {
            bail!("DICOM is written only from a DICOM input, which names the patient and the study")
        };
        let writer = match self.dicom.take() {
            Some(writer) => writer,
            None => {
                let cropped = self.options.crop.map(|rect| origin.cropped(rect)).transpose()?;
                dicom::Writer::create(&self.stage_file()?, cropped.map_or(origin, Into::into), &self.options)?
            }
        };
        self.dicom.insert(writer).write(frame)
    }

    fn write_stack(&mut self, frame: ClipFrame, kind: stack::Kind) -> Result<()> {
        let writer = match self.stack.take() {
            Some(writer) => writer,
            None => {
                let (path, origin) = (&self.destination.path, self.origin.stack());
                let mut writer = stack::Writer::create(
                    kind,
                    path,
                    staged(&mut self.staging)?,
                    &frame,
                    origin,
                    &self.options,
                )?;
                if matches!(self.origin, Origin::Dicom(_)) {
                    writer.losses.push("it holds the DICOM picture as displayed, without its geometry or value scale; --volume keeps those of slices".into());
                }
                writer
            }
        };
        self.stack.insert(writer).write(frame)
    }

    fn write_video(&mut self, frame: ClipFrame) -> Result<()> {
        if let Some(video) = &mut self.video {
            return video.write(frame);
        }
        let target = self.video_target()?;
        self.video = Some(VideoWriter::create(&target, frame, &self.options, &mut self.losses)?);
        Ok(())
    }

    fn video_target(&mut self) -> Result<VideoTarget> {
        if self.destination.is_pipe() {
            return Ok(VideoTarget::Y4mPipe(self.destination.path.clone()));
        }
        let path = self.stage_file()?;
        if let Some(preallocation) = self.preallocation.take() {
            preallocation.move_to(&path);
        }
        Ok(match self.destination.encoding(self.options.input.as_ref()) {
            Some(encoding) => VideoTarget::Encoded(path, encoding.with_crf(self.options.crf)),
            None => VideoTarget::Y4m(path),
        })
    }
}

fn staged(staging: &mut Option<Staging>) -> Result<&mut Staging> {
    staging.as_mut().context("a pipe takes only Y4M")
}
