//! The pixel formats that `bench` can time.

use clap::ValueEnum;
use despeckle_engine::frame::{NEUTRAL, Plane};
use despeckle_engine::{Format, Layout, Picture, Range, Result, Subsampling};

/// The chroma of flow towards the probe.
const RED: [u8; 2] = [100, 210];

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Pixels {
    Gray8,
    /// In limited range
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

    /// The bytes of a frame. Those of any chroma plane follow the luma's.
    pub fn frame_bytes(self, format: Format) -> usize {
        let chroma_rows = if matches!(self, Self::Nv12) { format.height().div_ceil(2) } else { 0 };
        format.row_bytes() * format.height() + format.width().next_multiple_of(2) * chroma_rows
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

/// Paints a vessel of colour Doppler, which moves with `index`, on the tissue of a screen.
pub(super) fn add_doppler(format: Format, frame: &mut [u8], index: usize) {
    let (width, height) = (format.width(), format.height());
    let (luma, chroma) = frame.split_at_mut(format.row_bytes() * height);
    let centre = [width / 2 + index * width / 200, 3 * height / 5];
    let is_vessel = |x: usize, y: usize| {
        x.abs_diff(centre[0]).pow(2) + (3 * y.abs_diff(centre[1])).pow(2) < (height / 8).pow(2)
    };
    for (y, x) in itertools::iproduct!(0..height, (0..width - 1).step_by(2)).filter(|&(y, x)| is_vessel(x, y))
    {
        let pixels = &mut luma[y * format.row_bytes()..];
        match format.layout() {
            Layout::RGB => pixels[3 * x..][..6].copy_from_slice(&[200, 30, 30, 200, 30, 30]),
            Layout::YUY2 => [pixels[2 * x + 1], pixels[2 * x + 3]] = RED,
            _ if chroma.is_empty() => {}
            _ => chroma[y / 2 * width.next_multiple_of(2) + x..][..2].copy_from_slice(&RED),
        }
    }
}

/// `chroma` is empty but in NV12.
pub(super) fn with_chroma<'a>(
    picture: Picture<'a>,
    format: Format,
    chroma: &'a mut [u8],
) -> Result<Picture<'a>> {
    if chroma.is_empty() {
        return Ok(picture);
    }
    picture.with_interleaved_chroma(Subsampling::Yuv420, (chroma, format.width().next_multiple_of(2)))
}
