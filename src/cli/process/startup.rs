//! Opens the lanes while the input opens, since CUDA takes about half a second to start.

use std::thread::{self, Builder};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{RecvTimeoutError, bounded};
use despeckle_engine::Lanes;

use super::pipeline::join;
use crate::cli::options::{DeviceOption, announce};

/// CUDA's start cannot be called off, and the process must not end in the middle of it. Most bad inputs
/// are refused within this time, and so need not wait for it.
const INPUT_HEAD_START: Duration = Duration::from_millis(20);

/// If both fail, the error is the input's.
pub(super) fn open_with_lanes<T>(
    device: &DeviceOption,
    open_input: impl FnOnce() -> Result<T>,
) -> Result<(T, Lanes)> {
    let choice = device.choice()?;
    thread::scope(|scope| {
        let (opened, verdict) = bounded(1);
        let open_lanes = move || {
            let is_refused = verdict.recv_timeout(INPUT_HEAD_START) == Err(RecvTimeoutError::Disconnected);
            (!is_refused).then(|| Lanes::open(&choice))
        };
        let opening = Builder::new().spawn_scoped(scope, open_lanes).context("cannot start a thread")?;
        let input = open_input()?;
        // The thread may have stopped listening.
        opened.send(()).ok();
        let lanes = join(opening).context("the devices were not opened")??;
        announce(&lanes);
        Ok((input, lanes))
    })
}
