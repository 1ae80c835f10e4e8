//! Hands a value from each frame to the next, in frame order, whichever threads they run on.

use crossbeam_channel::{Receiver, Sender, bounded};

/// Gives out a ticket for each frame.
pub(crate) struct Sequence<T>(Option<Receiver<T>>);

/// One frame's place in a [`Sequence`]. If it is dropped with nothing passed on, the next frame starts afresh.
pub(crate) struct Ticket<T> {
    earlier: Option<Receiver<T>>,
    later: Sender<T>,
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Sequence<T> {
    pub fn next(&mut self) -> Ticket<T> {
        let (later, receiver) = bounded(1);
        Ticket { earlier: self.0.replace(receiver), later }
    }
}

impl<T> Ticket<T> {
    /// Waits for what the frame before passes on, if anything.
    pub fn wait(&self) -> Option<T> {
        self.earlier.as_ref()?.recv().ok()
    }

    pub fn pass_on(&self, value: T) {
        // There may be no next frame.
        self.later.send(value).ok();
    }
}
