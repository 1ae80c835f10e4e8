//! The formats that we write, and which of them an output's name asks for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_engine::Error;
use despeckle_system::OverwriteGuard;
use despeckle_system::pattern::Pattern;
use image::ImageFormat;

use super::container::Container;
use super::{Orientation, stack};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Encoded(Container),
    Y4m,
    Still(ImageFormat),
    Dicom,
    Stack(stack::Kind),
}

const EXTENSIONS: [(&str, Kind); 15] = [
    ("mp4", Kind::Encoded(Container::Mp4)),
    ("mkv", Kind::Encoded(Container::Mkv)),
    ("webm", Kind::Encoded(Container::Webm)),
    ("y4m", Kind::Y4m),
    ("png", Kind::Still(ImageFormat::Png)),
    ("jpg", Kind::Still(ImageFormat::Jpeg)),
    ("jpeg", Kind::Still(ImageFormat::Jpeg)),
    ("tif", Kind::Still(ImageFormat::Tiff)),
    ("tiff", Kind::Still(ImageFormat::Tiff)),
    ("dcm", Kind::Dicom),
    ("mha", Kind::Stack(stack::Kind::Mha)),
    ("mhd", Kind::Stack(stack::Kind::Mhd)),
    ("nrrd", Kind::Stack(stack::Kind::Nrrd)),
    ("nii", Kind::Stack(stack::Kind::Nii)),
    ("nii.gz", Kind::Stack(stack::Kind::NiiGz)),
];

impl Kind {
    fn of(path: &Path) -> Result<Self, Error> {
        if path.as_os_str().to_ascii_lowercase().as_encoded_bytes().ends_with(b".nii.gz") {
            return Self::named("nii.gz");
        }
        Self::named(&path.extension().unwrap_or_default().to_string_lossy())
    }

    fn named(extension: &str) -> Result<Self, Error> {
        let extension = extension.to_lowercase();
        let known = EXTENSIONS.iter().find(|known| known.0 == extension).map(|known| known.1);
        known.ok_or_else(|| Error::unknown("output format", &extension, EXTENSIONS.map(|known| known.0)))
    }
}

/// An output path that is safe to write.
#[derive(Clone)]
pub struct Destination {
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    pub(super) pattern: Option<Pattern>,
    pub(super) guard: OverwriteGuard,
}

impl Destination {
    pub fn new(path: &Path, guard: &OverwriteGuard) -> Result<Self> {
        let kind = Kind::of(path).with_context(|| path.display().to_string())?;
        let Some(pattern) = Pattern::parse(path).filter(|_| matches!(kind, Kind::Still(_))) else {
            return Self::mirroring(path, false, guard);
        };
        pattern.existing().unwrap_or_default().iter().try_for_each(|file| guard.check(&file.1))?;
        Ok(Self { path: path.to_owned(), kind, pattern: Some(pattern), guard: guard.clone() })
    }

    /// One file, whatever its name holds. Scanners often give DICOM no extension, so nor must we.
    pub fn mirroring(path: &Path, as_dicom: bool, guard: &OverwriteGuard) -> Result<Self> {
        let kind = if as_dicom { Kind::Dicom } else { Kind::of(path)? };
        Self::files(path).iter().try_for_each(|file| guard.check(file))?;
        Ok(Self { path: path.to_owned(), kind, pattern: None, guard: guard.clone() })
    }

    /// The files that make up an output.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        stack::data_file(path).into_iter().chain([path.to_owned()]).collect()
    }

    pub(super) fn stack_kind(path: &Path) -> Option<stack::Kind> {
        if let Ok(Kind::Stack(kind)) = Kind::of(path) { Some(kind) } else { None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn check_extension(extension: &str) -> Result<()> {
        Ok(Kind::named(extension).map(drop)?)
    }

    /// Whether the extension names a format that we write.
    pub fn knows(path: &Path) -> bool {
        Kind::of(path).is_ok()
    }

    pub fn is_one_still(&self) -> bool {
        matches!(self.kind, Kind::Still(_)) && self.pattern.is_none()
    }

    /// Frames whose sides are multiples of this need no padding.
    pub fn size_step(&self) -> usize {
        if matches!(self.kind, Kind::Encoded(Container::Mp4 | Container::Webm)) { 2 } else { 1 }
    }

    /// About how much memory its encoder works in.
    pub fn bytes_per_pixel(&self) -> usize {
        match self.kind {
            Kind::Encoded(Container::Mp4) => 12,
            Kind::Encoded(Container::Webm) => 70,
            // FFmpeg makes room for the worst case of FFV1.
            Kind::Encoded(Container::Mkv) => 160,
            _ => 0,
        }
    }

    /// Whether the format can say how to turn the frames, so that they need not be turned.
    pub fn can_record(&self, orientation: Orientation) -> bool {
        self.kind == Kind::Encoded(Container::Mp4) && orientation.as_rotation().is_some()
    }
}
