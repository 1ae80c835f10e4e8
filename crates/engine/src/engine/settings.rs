//! What a caller asks the engine to do.

use crate::chain::Chain;
use crate::scene::{Marks, Region};
use crate::stage::Slices;

/// What to do to each frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The stages to run.
    pub chain: Chain,
    /// Where to run them. For a chain with `dct`, `auto` is the whole frame.
    pub region: Region,
    /// What happens to text, calipers and colour Doppler inside the region. `None` keeps them, unless
    /// the region is `full` or the chain is for ordinary video.
    pub marks: Option<Marks>,
    /// Whether to draw the outline of the pixels that are filtered.
    pub draw_region: bool,
    /// Whether to make all that is outside the region black. With `auto`, that is all of a frame in
    /// which no scan is found. It does not de-identify a picture: text inside the scan area stays.
    pub blank_outside: bool,
    /// Whether the lanes share each frame's edges and Hough transforms in strips of rows, in place
    /// of taking a frame each. The result is the same.
    pub split_strips: bool,
    /// Whether frames go on when a routine detection of the screen is late. The same frames may then give
    /// other bytes from run to run.
    pub live: bool,
    /// What the frames that are pushed have to do with each other.
    pub batching: Batching,
}

/// Whether frames can be filtered several at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Batching {
    /// They are video: each starts when it is pushed.
    #[default]
    None,
    /// They are the slices of a volume, and may wait for others where a GPU is faster on many at once. The result is the same.
    Slices,
    /// They are pictures that have nothing to do with each other, and each comes out as it would alone.
    /// They may wait for others, as slices do.
    Unrelated,
    /// They wait until this many have been pushed, or one is popped. Stages that go by a histogram take
    /// one of all these slices. All of each slice is filtered, whatever the region, so blanking is refused.
    Volume(usize),
}

impl Settings {
    /// Runs `chain` in `region`.
    pub fn new(chain: Chain, region: Region) -> Self {
        Self { chain, region, ..Self::default() }
    }

    /// Sets [`Settings::chain`].
    #[must_use]
    pub fn with_chain(self, chain: Chain) -> Self {
        Self { chain, ..self }
    }

    /// Sets [`Settings::region`].
    #[must_use]
    pub fn with_region(self, region: Region) -> Self {
        Self { region, ..self }
    }

    /// Sets [`Settings::marks`].
    #[must_use]
    pub fn with_marks(self, marks: Option<Marks>) -> Self {
        Self { marks, ..self }
    }

    /// Sets [`Settings::draw_region`].
    #[must_use]
    pub fn with_draw_region(self, draw_region: bool) -> Self {
        Self { draw_region, ..self }
    }

    /// Sets [`Settings::blank_outside`].
    #[must_use]
    pub fn with_blank_outside(self, blank_outside: bool) -> Self {
        Self { blank_outside, ..self }
    }

    /// Sets [`Settings::split_strips`].
    #[must_use]
    pub fn with_split_strips(self, split_strips: bool) -> Self {
        Self { split_strips, ..self }
    }

    /// Sets [`Settings::live`].
    #[must_use]
    pub fn with_live(self, live: bool) -> Self {
        Self { live, ..self }
    }

    /// Sets [`Settings::batching`].
    #[must_use]
    pub fn with_batching(self, batching: Batching) -> Self {
        Self { batching, ..self }
    }

    /// [`Settings::marks`], or the region's default.
    pub fn marks_in_force(&self) -> Marks {
        let has_none = self.region == Region::full() || self.chain.is_for_video();
        self.marks.unwrap_or(if has_none { Marks::Filter } else { Marks::Keep })
    }

    /// With `full` for `auto` if the chain is for ordinary video. Blanking still needs a scan to be found.
    /// A volume need not wait for all its slices if no stage takes a histogram of them.
    #[doc(hidden)]
    pub fn resolved(self) -> Self {
        let has_no_use_for_a_volume =
            self.chain.steps().iter().all(|step| step.stage.slices != Slices::Pooled);
        if matches!(self.batching, Batching::Volume(_)) && has_no_use_for_a_volume && !self.blank_outside {
            return Self {
                region: Region::full(),
                marks: Some(Marks::Filter),
                batching: Batching::Slices,
                ..self
            };
        }
        let is_whole = self.chain.is_for_video() && self.region.is_auto() && !self.blank_outside;
        if is_whole { Self { region: Region::full(), ..self } } else { self }
    }
}
