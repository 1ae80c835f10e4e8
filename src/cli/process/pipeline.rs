//! Reads, filters and writes at once, on a thread each.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::path::Path;
use std::thread::{self, Builder, ScopedJoinHandle};

use anyhow::{Context, Result};
use crossbeam_channel::bounded;
use despeckle_engine::{Engine, Error, Report};
use despeckle_media::ClipFrame;
use despeckle_system::interrupt;

/// A frame, and a copy that stays unfiltered if one is wanted.
pub(super) struct FramePair {
    pub frame: ClipFrame,
    pub original: Option<ClipFrame>,
    /// Whether the next frame will be a while, so that those in the engine should not wait for it.
    pub precedes_pause: bool,
}

pub(super) struct Pipeline {
    /// How many frames may wait between two threads. `None` if all is done on the caller's.
    queue_len: Option<usize>,
}

impl Pipeline {
    /// For about so many `frames`, of `bytes` each.
    pub fn new(frames: u64, bytes: usize) -> Self {
        const FEW_BYTES: usize = 8 << 20;
        let repays_threads = frames > 1 && frames.saturating_mul(bytes as u64) > FEW_BYTES as u64;
        // The queues hide the time that a thread takes to wake, which is nothing beside a large frame's.
        Self { queue_len: repays_threads.then(|| (FEW_BYTES / bytes).min(2)) }
    }

    /// The most frames that it holds outside the engine.
    pub fn frames_held(&self) -> usize {
        self.queue_len.map_or(0, |len| 2 * (len + 1))
    }

    /// `read` runs on the caller's thread, since not every decoder can move to another. Of several errors,
    /// the one furthest downstream is returned, as it concerns the earliest frame.
    pub fn run(
        &self,
        input: &Path,
        mut read: impl FnMut() -> Result<Option<FramePair>>,
        engine: &mut Engine<ClipFrame>,
        mut write: impl FnMut(FramePair, Report) -> Result<()> + Send,
    ) -> Result<()> {
        let frames = std::iter::from_fn(|| read().transpose());
        let Some(queue_len) = self.queue_len else { return filter(input, frames, engine, write) };
        thread::scope(|scope| {
            let ((to_filter, unfiltered), (to_writer, filtered)) = (bounded(queue_len), bounded(queue_len));
            let named = |name: &str| Builder::new().name(format!("despeckle-{name}"));
            let no_thread = || format!("{}: cannot start a thread", input.display());
            let writing = named("write")
                .spawn_scoped(scope, move || {
                    filtered.into_iter().try_for_each(|(pair, report)| write(pair, report))
                })
                .with_context(no_thread)?;
            // It fails only if the writer has, whose error is then the one to be returned.
            let pass_on =
                move |pair, report| to_writer.send((pair, report)).ok().context("the writer has stopped");
            let filtering = named("plan")
                .spawn_scoped(scope, move || filter(input, unfiltered.into_iter(), engine, pass_on))
                .with_context(no_thread)?;
            for pair in frames {
                let is_last = pair.is_err();
                if to_filter.send(pair).is_err() || is_last {
                    break;
                }
            }
            drop(to_filter);
            join(writing).and(join(filtering))
        })
    }
}

/// Passes a thread's panic on to the caller.
pub(super) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

fn filter(
    input: &Path,
    mut frames: impl Iterator<Item = Result<FramePair>>,
    engine: &mut Engine<ClipFrame>,
    mut write: impl FnMut(FramePair, Report) -> Result<()>,
) -> Result<()> {
    let name = || input.display().to_string();
    let (mut originals, mut has_ended) = (VecDeque::new(), false);
    while !has_ended {
        let mut drains = true;
        if let Some(pair) = frames.next() {
            let FramePair { frame, original, precedes_pause } = pair?;
            drains = precedes_pause;
            interrupt::check()?;
            originals.extend(original);
            engine.push(frame).map_err(Error::from).with_context(name)?;
        } else {
            has_ended = true;
        }
        while let Some(finished) = if drains { engine.pop() } else { engine.pop_due() } {
            let (frame, report) = finished.with_context(name)?;
            write(FramePair { frame, original: originals.pop_front(), precedes_pause: false }, report)?;
        }
    }
    Ok(())
}
