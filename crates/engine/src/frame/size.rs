//! A frame's size, and its limits.

use std::str::FromStr;

use crate::error::{Error, Result};

pub const MAX_SIDE: usize = 16_384;

/// Refuses a frame that is empty or too large. Call it before allocating one.
pub fn check_size(width: usize, height: usize) -> Result<()> {
    if (1..=MAX_SIDE).contains(&width) && (1..=MAX_SIDE).contains(&height) {
        return Ok(());
    }
    Err(Error::Frame(format!(
        "a frame of {width}x{height} is outside the limits of 1 to {MAX_SIDE} pixels a side"
    )))
}

/// As in `640x480`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sides = text
            .split_once(['x', 'X'])
            .and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
        let (width, height) = sides.ok_or("expected WIDTHxHEIGHT, as in 640x480")?;
        check_size(width, height).map_err(|error| error.to_string())?;
        Ok(Self { width, height })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_parses_is_within_the_limits() {
        let sizes: Vec<Size> =
            despeckle_mutants::of_text("1920x1080").filter_map(|text| text.parse().ok()).collect();
        assert!(sizes.len() > 50 && sizes.iter().all(|size| check_size(size.width, size.height).is_ok()));
    }
}
