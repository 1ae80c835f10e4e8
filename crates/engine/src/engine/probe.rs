//! Trial frames: to find out whether a lane that failed works again, and to get a GPU ready.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Engine, Settings};
use crate::chain::Chain;
use crate::device::{Device, Lane, Lanes};
use crate::error::{Error, Result};
use crate::frame::{Format, Layout, Picture, Range};
use crate::scene::{Marks, Region};

/// As large as most feeds, so that a card that is still short of memory fails here and not on them.
const SIZE: [usize; 2] = [1920, 1080];

impl Lanes {
    /// Tries a frame on each lane that has failed, and clears those that pass. Says whether any did.
    #[doc(hidden)]
    pub fn revive(&self) -> bool {
        let plain = Settings::new(Chain::default(), Region::full());
        let failed = self.lanes.iter().filter(|lane| lane.failed.load(Ordering::Relaxed));
        let passed = Vec::from_iter(failed.filter(|&lane| probe(lane, plain.clone()).is_ok()));
        passed.iter().for_each(|lane| lane.failed.store(false, Ordering::Relaxed));
        !passed.is_empty()
    }

    /// Has each GPU load the kernels for `chain` and the region, which would hold up a stream's first frame.
    #[doc(hidden)]
    pub fn warm_up(&self, chain: &Chain) -> Result<()> {
        let settings = Settings::new(chain.clone(), Region::full()).with_marks(Some(Marks::Keep));
        let mut gpus = self.lanes.iter().filter(|lane| matches!(lane.device, Device::Cuda(_)));
        gpus.try_for_each(|lane| probe(lane, settings.clone()))
    }
}

fn probe(lane: &Arc<Lane>, settings: Settings) -> Result<()> {
    let [width, height] = SIZE;
    let (format, mut pixels) =
        (Format::new(width, height, Layout::GRAY8, Range::Full)?, vec![0; width * height]);
    let mut engine = Engine::new(&Lanes::sharing(vec![lane.clone()]), settings);
    let trial = || engine.process(Picture::new(&mut pixels, width, format)?).map(drop);
    catch_unwind(AssertUnwindSafe(trial)).map_err(|_| Error::panicked())?
}
