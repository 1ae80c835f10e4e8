//! Finds out whether a lane that failed works again.

use std::sync::atomic::Ordering;

use super::{Engine, Settings};
use crate::chain::Chain;
use crate::device::Lanes;
use crate::error::Result;
use crate::frame::{Format, Layout, Picture, Range};
use crate::scene::Region;

/// As large as most feeds, so that a card that is still short of memory fails here and not on them.
const SIZE: [usize; 2] = [1920, 1080];

impl Lanes {
    /// Tries a frame on each lane that has failed, and clears those that pass. Says whether any did.
    #[doc(hidden)]
    pub fn revive(&self) -> bool {
        let failed = self.lanes.iter().filter(|lane| lane.failed.load(Ordering::Relaxed));
        let passed = Vec::from_iter(failed.filter(|&lane| probe(&Self::sharing(vec![lane.clone()])).is_ok()));
        passed.iter().for_each(|lane| lane.failed.store(false, Ordering::Relaxed));
        !passed.is_empty()
    }
}

fn probe(lanes: &Lanes) -> Result<()> {
    let [width, height] = SIZE;
    let (format, mut pixels) =
        (Format::new(width, height, Layout::GRAY8, Range::Full)?, vec![0; width * height]);
    let mut engine = Engine::new(lanes, Settings::new(Chain::default(), Region::full()));
    engine.process(Picture::new(&mut pixels, width, format)?).map(drop)
}
