//! Tells what a file holds from its first bytes.

use std::io::{self};
use std::path::Path;

use despeckle_system::pattern::has_extension;

use super::output_format::OutputFormat;
use super::{dicom, stack, still, y4m};
use crate::file::head;
use crate::gstreamer::pipeline::media_type;
use crate::pipe::is_fifo;

/// The kinds of file that have a reader of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Dicom,
    Stack,
    Y4m,
    Still,
    /// For GStreamer to try.
    Other,
}

impl Content {
    pub fn of(path: &Path) -> io::Result<Self> {
        let head = head(path, 512)?;
        Ok(match () {
            () if dicom::recognises(&head) => Self::Dicom,
            () if head.starts_with(y4m::MAGIC) => Self::Y4m,
            () if still::recognises(path, &head) => Self::Still,
            () if stack::recognises(&head) => Self::Stack,
            () => Self::Other,
        })
    }
}

/// Whether a file holds pictures or is named as if it did, so that a failure to read it is a fault.
pub fn shows_pictures(path: &Path) -> io::Result<bool> {
    if Content::of(path)? != Content::Other || is_named_as_pictures(path) {
        return Ok(true);
    }
    let (probability, caps) = gst::SliceTypeFind::type_find(head(path, 1 << 16)?);
    let name = caps.as_deref().map_or("", media_type);
    let is_picture = ["video/", "image/", "application/mxf"].iter().any(|kind| name.starts_with(kind));
    Ok(is_picture && !name.contains("svg") && probability >= gst::TypeFindProbability::Likely)
}

fn is_named_as_pictures(path: &Path) -> bool {
    const ONLY_READ: [&str; 13] =
        ["bmp", "gif", "webp", "m4v", "mpg", "mpeg", "mts", "m2ts", "wmv", "flv", "mxf", "mjpeg", "dicom"];
    OutputFormat::of(path).is_ok() || has_extension(path, &ONLY_READ)
}

/// Whether `path` is a FIFO whose name does not ask for another format than Y4M.
pub(crate) fn is_y4m_fifo(path: &Path) -> bool {
    is_fifo(path) && (has_extension(path, &["y4m"]) || !is_named_as_pictures(path))
}
