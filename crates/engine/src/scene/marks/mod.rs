//! Takes what is drawn over the tissue out of an area: text, calipers, the colour box and Doppler.
//!
//! A network finds the strokes, and any colour that is off the tissue's tint is a mark too. Both work
//! on samples, which are the pixels, or on a large frame the means of a few. `reference` defines it.

pub mod cpu;
pub mod cuda;
pub mod reference;
mod tint;

use std::fmt;
use std::str::FromStr;

pub use self::tint::Tint;
use crate::error::{Error, Result};
use crate::frame::{Format, Rect};
use crate::network::MARKS;

// These mirror `kernels/marks.cu`.
/// Chroma within this of the tint is compression's doing.
const SLACK: u8 = 7;
/// The network sees no difference between colours that are further off than this.
const VIVID: u8 = 32;
/// The level that the network is given as 0.
const MIDDLE: u8 = 64;
/// The network is shown this many samples round those that it judges. Beyond an area they are `MIDDLE`.
const HALO: usize = 16;
/// A faint box may show clearly only at its corners. So from the samples that are `Certain`, strokes
/// grow through those that are `Possible`, this many times and this far each time.
const STEPS: usize = 4;
const STRIDE: usize = 8;
/// A stroke is hard to see where it crosses tissue that is as bright as itself. So those strokes, and
/// the samples that are `Likely`, take in the `Faint` ones this near.
const REACH: usize = 4;
/// The samples that are kept round a stroke, beyond the one that the network adds; and round colour.
const STROKE_MARGIN: usize = 1;
const COLOUR_MARGIN: usize = 2;

/// How sure the network is that a sample is part of a stroke.
#[derive(Clone, Copy)]
enum Belief {
    Certain,
    Likely,
    Possible,
    Faint,
}

/// For each [`Belief`], the log odds that a sample must be above.
const ODDS: [f32; 4] = [2.0, 1.5, -2.0, -3.0];
/// In a later frame, a mark is believed at once only above these.
const PLAIN: f32 = 3.0;

// A GPU runs the network on every frame. Marks stand still and tissue moves, so it judges each sample by
// its recent log odds. Only around a mark that has just come or gone does it judge by this frame's alone.
/// This frame's weight in the recent log odds, which count up to `MOST_ODDS` either way.
const PACE: f32 = 0.08;
const MOST_ODDS: f32 = 8.0;
/// A mark's level changes by at least this as it comes or goes.
const SUDDEN: u8 = 24;
/// The samples this near to such a change start afresh.
const AFRESH: usize = 8;

/// What happens to text, calipers and colour Doppler inside the region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// They stay bit for bit.
    Keep,
    /// They are filtered with the tissue.
    Filter,
}

impl FromStr for Marks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "keep" => Ok(Self::Keep),
            "filter" => Ok(Self::Filter),
            _ => Err(Error::unknown("value of marks", text, ["keep", "filter"])),
        }
    }
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Keep { "keep" } else { "filter" })
    }
}

/// The samples of one area.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Grid {
    /// Pixels on the side of a sample: a power of 2.
    scale: usize,
    size: [usize; 2],
}

impl Grid {
    fn new(rect: Rect, frame: Format) -> Self {
        /// Larger screens have larger marks than the network was fitted to.
        const LONGEST: usize = 1400;
        let scale = frame.width.max(frame.height).div_ceil(LONGEST).next_power_of_two();
        Self { scale, size: [rect.width, rect.height].map(|side| side.div_ceil(scale)) }
    }

    /// The network's cells, with the halo.
    fn cells(self) -> [usize; 2] {
        MARKS.cells(self.size.map(|side| side + 2 * HALO))
    }
}
