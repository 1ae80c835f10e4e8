//! What `hip` and `grow` share: an input that is one picture.

use anyhow::{Result, bail};
use despeckle_media::{ClipFrame, Input, ReadOptions, Reader};

/// The input as it is displayed. A clip gets the `refusal`, since no one frame speaks for it.
pub(super) fn only_picture(input: &Input, refusal: &str) -> Result<ClipFrame> {
    let mut reader = Reader::open(input, ReadOptions::default())?;
    let (Some(frame), None) = (reader.next_frame()?, reader.next_frame()?) else {
        bail!("{}: {refusal}", input.path.display());
    };
    super::warn(&input.path, &reader.warnings);
    Ok(ClipFrame { pixels: reader.metadata.orientation.apply(frame.pixels)?, ..frame })
}
