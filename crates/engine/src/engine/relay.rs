//! Frames of a chain that remembers the past take turns on one lane.
//!
//! What such a stage remembers is several times the size of the frame, so handing it from card to
//! card would cost more than the other lanes could save. Frames that are split into strips take turns
//! too, since each needs every lane.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::planner::Order;
use super::runner::Runner;

pub(super) struct Relay {
    runner: Arc<Mutex<Runner>>,
    /// Hangs up when the latest frame is over.
    latest: Option<Receiver<()>>,
}

/// One frame's turn. Dropping it lets the next frame go, whether this one succeeded or not.
pub(super) struct Leg {
    runner: Arc<Mutex<Runner>>,
    earlier: Option<Receiver<()>>,
    _under_way: Sender<()>,
}

impl Relay {
    pub fn new(runner: Arc<Mutex<Runner>>) -> Self {
        Self { runner, latest: None }
    }

    /// `None` for a frame that any lane can do at any time.
    pub fn leg(&mut self, order: &Order) -> Option<Leg> {
        (order.chain.remembers() || order.in_strips).then(|| {
            let (_under_way, over) = bounded(0);
            Leg { runner: self.runner.clone(), earlier: self.latest.replace(over), _under_way }
        })
    }
}

impl Leg {
    /// The runner that holds the past, once the frame before has left it.
    pub fn wait(&self) -> &Mutex<Runner> {
        self.earlier.iter().flatten().for_each(drop);
        &self.runner
    }
}
