//! What `hip` and `grow` share: an input that is one picture.

use anyhow::{Result, bail};

use crate::media::{Input, ReadOptions, Reader, Shot};

/// The input as it is displayed. A clip gets the `refusal`, since no one frame speaks for it.
pub(super) fn only_picture(input: &Input, refusal: &str) -> Result<Shot> {
    let mut reader = Reader::open(input, ReadOptions::default())?;
    let (Some(shot), None) = (reader.next()?, reader.next()?) else {
        bail!("{}: {refusal}", input.path.display());
    };
    super::warn(&input.path, &reader.warnings);
    Ok(Shot { pixels: reader.facts.orientation.apply(shot.pixels)?, ..shot })
}
