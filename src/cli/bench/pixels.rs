//! The pixel formats that `bench` can time.

use clap::ValueEnum;
use despeckle_engine::frame::{NEUTRAL, Plane};
use despeckle_engine::{Format, Layout, Range, Result};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Pixels {
    Gray8,
    /// Its plane of luma, in limited range; the chroma is neither read nor written
    Nv12,
    Yuy2,
    Rgb,
}

impl Pixels {
    pub fn sized(self, width: usize, height: usize) -> Result<Format> {
        let (layout, range) = match self {
            Self::Gray8 => (Layout::GRAY8, Range::Full),
            Self::Nv12 => (Layout::GRAY8, Range::Limited),
            Self::Yuy2 => (Layout::YUY2, Range::Limited),
            Self::Rgb => (Layout::RGB, Range::Full),
        };
        Format::new(width, height, layout, range)
    }
}

impl std::fmt::Display for Pixels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Makes `frame` a picture of these grey levels.
pub(super) fn show(levels: &[u8], format: Format, frame: &mut [u8]) -> Result<()> {
    frame.fill(NEUTRAL);
    let grey = Vec::from_iter(levels.iter().copied().map(f32::from));
    Plane::new(frame, format.row_bytes(), format).map(|mut plane| plane.set_grey(&grey))
}
