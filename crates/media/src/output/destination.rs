//! Checks that an output may be written, and says what its format can hold.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::Error;
use despeckle_system::OverwriteGuard;
use despeckle_system::pattern::Pattern;
use image::ImageFormat;

use crate::formats::content::is_y4m_fifo;
use crate::formats::output_format::OutputFormat;
use crate::formats::stack;
use crate::frame::geometry::Orientation;
use crate::gstreamer::container::Container;
use crate::gstreamer::encoding::Encoding;
use crate::pipe;
use crate::source::ClipMetadata;

/// An output path that is safe to write.
#[derive(Clone)]
pub struct Destination {
    pub(super) path: PathBuf,
    pub(super) kind: OutputFormat,
    pub(super) pattern: Option<Pattern>,
    pub(super) guard: OverwriteGuard,
    /// Whether a container's usual codec gives way to one that keeps all of the input.
    suits_input: bool,
    is_pipe: bool,
    /// Stills of an earlier run, which go when these are in place.
    pub(super) obsolete: HashSet<PathBuf>,
}

impl Destination {
    pub fn new(path: &Path, guard: &OverwriteGuard) -> Result<Self> {
        let kind = OutputFormat::of(path).with_context(|| path.display().to_string())?;
        let Some(pattern) = Pattern::parse(path).filter(|_| matches!(kind, OutputFormat::Still(_))) else {
            return Self::mirroring(path, false, guard);
        };
        pattern.existing().unwrap_or_default().iter().try_for_each(|file| guard.check(&file.1))?;
        Ok(Self { pattern: Some(pattern), ..Self::unchecked(path, kind, guard) })
    }

    /// As [`Destination::new`], but it also takes standard output or a FIFO, which get Y4M.
    pub fn new_or_pipe(path: &Path, guard: &OverwriteGuard) -> Result<Self> {
        if !Self::names_pipe(path) {
            return Self::new(path, guard);
        }
        let stdout = Path::new(pipe::STDOUT);
        if pipe::is_stdout(path) && stdout.is_file() {
            // The shell may have been told to append to an input.
            guard.overwriting().check(stdout)?;
        }
        Ok(Self { is_pipe: true, ..Self::unchecked(path, OutputFormat::Y4m, guard) })
    }

    /// `stills` fit the pattern, and are known to be an earlier run's. None of them is left beside the new ones.
    pub fn replacing(self, stills: HashSet<PathBuf>) -> Self {
        Self { obsolete: stills, ..self }
    }

    /// As [`Destination::is_lossy`], for a file that would be called `name`.
    pub fn would_lose(name: &Path, input: &ClipMetadata) -> bool {
        let guard = OverwriteGuard::new(false, [name; 0]);
        OutputFormat::of(name).is_ok_and(|kind| Self::unchecked(name, kind, &guard).is_lossy(input))
    }

    pub fn names_pipe(path: &Path) -> bool {
        pipe::is_stdout(path) || is_y4m_fifo(path)
    }

    pub fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    /// One file, whatever its name holds. Scanners often give DICOM no extension, so nor must we.
    pub fn mirroring(path: &Path, as_dicom: bool, guard: &OverwriteGuard) -> Result<Self> {
        let kind = if as_dicom { OutputFormat::Dicom } else { OutputFormat::of(path)? };
        Self::files(path).iter().try_for_each(|file| guard.check(file))?;
        Ok(Self::unchecked(path, kind, guard))
    }

    fn unchecked(path: &Path, kind: OutputFormat, guard: &OverwriteGuard) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            pattern: None,
            guard: guard.clone(),
            suits_input: true,
            is_pipe: false,
            obsolete: HashSet::new(),
        }
    }

    /// For `--crf`: the same, but lossy whatever the input. A format that is always lossless is refused.
    pub fn made_lossy(self) -> Result<Self> {
        let lossy = Self { suits_input: false, ..self };
        let advice = "--crf is for .mp4, .mov, .webm and .jpg";
        ensure!(lossy.loses(None), Error::Setting(format!("{} is lossless; {advice}", lossy.path.display())));
        Ok(lossy)
    }

    /// Whether the clip that has this `metadata` is written with a lossy codec.
    pub fn is_lossy(&self, metadata: &ClipMetadata) -> bool {
        self.loses(Some(metadata))
    }

    pub(super) fn loses(&self, input: Option<&ClipMetadata>) -> bool {
        self.kind == OutputFormat::Still(ImageFormat::Jpeg)
            || self.encoding(input).is_some_and(Encoding::is_lossy)
    }

    /// `None` unless GStreamer writes it.
    pub(super) fn encoding(&self, input: Option<&ClipMetadata>) -> Option<Encoding> {
        let OutputFormat::Encoded(container) = self.kind else { return None };
        Some(if self.suits_input { Encoding::suiting(container, input) } else { Encoding::usual(container) })
    }

    /// The files that make up an output.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        stack::data_file(path).into_iter().chain([path.to_owned()]).collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn check_extension(extension: &str) -> Result<()> {
        Ok(OutputFormat::named(extension).map(drop)?)
    }

    /// Whether the extension names a format that we write.
    pub fn knows(path: &Path) -> bool {
        OutputFormat::of(path).is_ok()
    }

    pub fn is_one_still(&self) -> bool {
        matches!(self.kind, OutputFormat::Still(_)) && self.pattern.is_none()
    }

    /// Frames whose sides are multiples of this need no padding.
    pub fn size_step(&self) -> usize {
        if matches!(self.kind, OutputFormat::Encoded(Container::Mp4 | Container::Mov | Container::Webm)) {
            2
        } else {
            1
        }
    }

    /// About how much memory its encoder works in.
    pub fn bytes_per_pixel(&self) -> usize {
        match self.kind {
            OutputFormat::Encoded(Container::Mp4 | Container::Mov) => 12,
            OutputFormat::Encoded(Container::Webm) => 70,
            // FFmpeg makes room for the worst case of FFV1.
            OutputFormat::Encoded(Container::Mkv | Container::Avi) => 160,
            _ => 0,
        }
    }

    /// Whether the format can say how to turn the frames, so that they need not be turned.
    pub fn can_record(&self, orientation: Orientation) -> bool {
        matches!(self.kind, OutputFormat::Encoded(container) if container.is_movie())
            && orientation.as_rotation().is_some()
    }
}
