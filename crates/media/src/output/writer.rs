//! Writes frames in the format that the output's name asks for.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use despeckle_system::{Staging, interrupt};
use gst_video::{VideoFormat, VideoInfo};
use image::ImageFormat;

use super::destination::Destination;
use super::losses::Losses;
use super::preallocation::Preallocation;
use crate::formats::content::Content;
use crate::formats::origin::Origin;
use crate::formats::output_format::OutputFormat;
use crate::formats::{dicom, stack, still, y4m};
use crate::frame::{ClipFrame, convert, geometry};
use crate::gstreamer::container::Container;
use crate::gstreamer::encode::Encoder;
use crate::options::WriteOptions;

enum Sink {
    Encoder(Encoder),
    Y4m(y4m::Writer),
}

/// A video file, which the first frame opens.
struct Video {
    sink: Sink,
    first: VideoInfo,
    /// What the frames are stored as.
    format: VideoFormat,
}

/// Nothing is left behind unless [`Writer::finish`] succeeds. Its errors name the file.
pub struct Writer {
    // Declared first, so that the file is closed before its folder is removed.
    video: Option<Video>,
    dicom: Option<dicom::Writer>,
    stack: Option<stack::Writer>,
    stills: still::Writer,
    preallocation: Option<Preallocation>,
    staging: Staging,
    destination: Destination,
    origin: Origin,
    options: WriteOptions,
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
        let staging = Staging::new(&destination.path, &destination.guard)?;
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
        let numbers = BTreeSet::new();
        Ok(Self {
            video: None,
            dicom: None,
            stack: None,
            stills: still::Writer::default(),
            preallocation: None,
            staging,
            destination,
            origin,
            options,
            frames: 0,
            numbers,
            losses,
        })
    }

    /// Writes into the space that was allocated for the same destination, and gives back what is left over.
    pub fn with_preallocation(self, preallocation: Option<Preallocation>) -> Self {
        Self { preallocation, ..self }
    }

    pub fn write(&mut self, frame: ClipFrame) -> Result<()> {
        interrupt::check()?;
        let kind = self.destination.kind;
        let is_lossy = matches!(
            kind,
            OutputFormat::Still(ImageFormat::Jpeg) | OutputFormat::Encoded(Container::Mp4 | Container::Webm)
        );
        if is_lossy {
            self.losses.check_depth(&frame.pixels);
        }
        if is_lossy || kind == OutputFormat::Y4m {
            self.losses.check_alpha(&frame.pixels);
        }
        let written = match kind {
            OutputFormat::Still(format) => self.write_still(frame, format),
            OutputFormat::Encoded(container) => self.write_video(frame, Some(container)),
            OutputFormat::Y4m => self.write_video(frame, None),
            OutputFormat::Dicom => self.write_dicom(frame),
            OutputFormat::Stack(kind) => self.write_stack(frame, kind),
        };
        self.frames += 1;
        written.with_context(|| self.destination.path.display().to_string())
    }

    /// Puts the output in its place. Returns what the format could not keep.
    pub fn finish(self) -> Result<Vec<String>> {
        let (staging, losses) = self.close()?;
        staging.commit().map(|()| losses)
    }

    /// As [`Writer::finish`], but leaves the last step to the caller.
    pub fn close(mut self) -> Result<(Staging, Vec<String>)> {
        let finished = match self.video.take().map(|video| video.sink) {
            Some(Sink::Encoder(encoder)) => encoder.finish(),
            Some(Sink::Y4m(writer)) => writer.finish().map(|uneven| {
                if uneven {
                    self.losses
                        .add("Y4M has one frame rate, so the uneven timestamps are lost; .mkv keeps them");
                }
            }),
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
        for (number, path) in pattern.existing().unwrap_or_default() {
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
        self.staging.supersede(tail);
        Ok(())
    }

    fn stage_file(&mut self) -> PathBuf {
        self.staging.add(self.destination.path.file_name().unwrap_or_default())
    }

    fn write_still(&mut self, frame: ClipFrame, format: ImageFormat) -> Result<()> {
        let path = match &self.destination.pattern {
            Some(pattern) => Some(self.staging.add(pattern.name(frame.number))),
            None => (self.frames == 0).then(|| self.stage_file()),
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
                dicom::Writer::create(&self.stage_file(), cropped.map_or(origin, Into::into), &self.options)?
            }
        };
        self.dicom.insert(writer).write(frame)
    }

    fn write_stack(&mut self, frame: ClipFrame, kind: stack::Kind) -> Result<()> {
        let writer = match self.stack.take() {
            Some(writer) => writer,
            None => {
                let (path, origin) = (&self.destination.path, self.origin.stack());
                let mut writer =
                    stack::Writer::create(kind, path, &mut self.staging, &frame, origin, &self.options)?;
                if matches!(self.origin, Origin::Dicom(_)) {
                    writer.losses.push("it holds the DICOM picture as displayed, without its geometry or value scale; --volume keeps those of slices".into());
                }
                writer
            }
        };
        self.stack.insert(writer).write(frame)
    }

    /// Without a container, it is Y4M.
    fn write_video(&mut self, mut frame: ClipFrame, container: Option<Container>) -> Result<()> {
        let source = frame.info().clone();
        let format = match &self.video {
            Some(Video { first, format, .. }) => {
                let describe =
                    |info: &VideoInfo| format!("{}x{} {}", info.width(), info.height(), info.format());
                let (was, is) = (describe(first), describe(&source));
                ensure!(
                    was == is,
                    "frame {} changes from {was} to {is}, which only numbered stills can follow",
                    self.frames
                );
                *format
            }
            None => self.choose_format(&source, container)?,
        };
        let (time, duration, number) = (frame.time, frame.duration, frame.number);
        let pixels =
            if format == VideoFormat::I420 { convert::at_most_8_bit_grey(frame)? } else { frame.pixels };
        let (width, height) = container.map_or((source.width(), source.height()), |c| c.frame_size(&source));
        let pixels = geometry::pad(convert::to(pixels, format)?, width, height)?;
        frame = ClipFrame { pixels, time, duration, number, range: None };

        let mut video = match self.video.take() {
            Some(video) => video,
            None => Video { sink: self.open(&frame, container)?, first: source, format },
        };
        match &mut video.sink {
            Sink::Encoder(encoder) => encoder.write(frame)?,
            Sink::Y4m(writer) => writer.write(&frame)?,
        }
        self.video = Some(video);
        Ok(())
    }

    fn choose_format(&mut self, source: &VideoInfo, container: Option<Container>) -> Result<VideoFormat> {
        let offered = container.map_or_else(|| Ok(y4m::formats()), Container::pixel_formats)?;
        let (format, lossless) = convert::nearest(source.format(), &offered)?;
        if !lossless && matches!(container, None | Some(Container::Mkv)) {
            self.losses.add(&format!(
                "this format cannot hold {} exactly, so it is stored as {format}",
                source.format()
            ));
        }
        if let Some((width, height)) =
            container.map(|c| c.frame_size(source)).filter(|&size| size != (source.width(), source.height()))
        {
            self.losses.add(&format!(
                "this format cannot hold the size, so the frames are padded to {width}x{height}; .mkv can"
            ));
        }
        Ok(format)
    }

    fn open(&mut self, first: &ClipFrame, container: Option<Container>) -> Result<Sink> {
        let (path, info) = (self.stage_file(), first.info());
        if let Some(preallocation) = self.preallocation.take() {
            preallocation.move_to(&path);
        }
        Ok(match container {
            Some(container) => Sink::Encoder(Encoder::create(&path, container, info, &self.options)?),
            None => Sink::Y4m(y4m::Writer::create(&path, first, &self.options.comment)?),
        })
    }
}
