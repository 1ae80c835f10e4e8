//! The formats that we write, and which of them an output's name asks for.

use std::path::Path;

use despeckle_engine::Error;
use image::ImageFormat;

use super::stack;
use crate::gstreamer::container::Container;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputFormat {
    Encoded(Container),
    Y4m,
    Still(ImageFormat),
    Dicom,
    Stack(stack::Kind),
}

const EXTENSIONS: [(&str, OutputFormat); 17] = [
    ("mp4", OutputFormat::Encoded(Container::Mp4)),
    ("mkv", OutputFormat::Encoded(Container::Mkv)),
    ("webm", OutputFormat::Encoded(Container::Webm)),
    ("mov", OutputFormat::Encoded(Container::Mov)),
    ("avi", OutputFormat::Encoded(Container::Avi)),
    ("y4m", OutputFormat::Y4m),
    ("png", OutputFormat::Still(ImageFormat::Png)),
    ("jpg", OutputFormat::Still(ImageFormat::Jpeg)),
    ("jpeg", OutputFormat::Still(ImageFormat::Jpeg)),
    ("tif", OutputFormat::Still(ImageFormat::Tiff)),
    ("tiff", OutputFormat::Still(ImageFormat::Tiff)),
    ("dcm", OutputFormat::Dicom),
    ("mha", OutputFormat::Stack(stack::Kind::Mha)),
    ("mhd", OutputFormat::Stack(stack::Kind::Mhd)),
    ("nrrd", OutputFormat::Stack(stack::Kind::Nrrd)),
    ("nii", OutputFormat::Stack(stack::Kind::Nii)),
    ("nii.gz", OutputFormat::Stack(stack::Kind::NiiGz)),
];

impl OutputFormat {
    pub fn of(path: &Path) -> Result<Self, Error> {
        if path.as_os_str().to_ascii_lowercase().as_encoded_bytes().ends_with(b".nii.gz") {
            return Self::named("nii.gz");
        }
        Self::named(&path.extension().unwrap_or_default().to_string_lossy())
    }

    pub fn named(extension: &str) -> Result<Self, Error> {
        let extension = extension.to_lowercase();
        let known = EXTENSIONS.iter().find(|known| known.0 == extension).map(|known| known.1);
        known.ok_or_else(|| Error::unknown("output format", &extension, EXTENSIONS.map(|known| known.0)))
    }
}
