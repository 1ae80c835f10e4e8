//! The lanes that the streams share. One that fails is taken out, and taken back when it works again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use despeckle_engine::Lanes;
use parking_lot::Mutex;
use tracing::{error, info};

/// Between probes.
const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub(super) struct Devices {
    opened: Lanes,
    /// Those of them that work, or else the CPU.
    in_use: Mutex<Lanes>,
    claims: Arc<()>,
}

/// A stream holds one while it needs several frames in flight to keep its rate.
pub(super) struct Claim(Arc<()>);

impl Claim {
    /// Its part of the frames that the lanes can work on at once. Any more would only wait in line.
    pub fn share_of(&self, concurrency: usize) -> usize {
        concurrency.div_ceil(Arc::strong_count(&self.0) - 1)
    }
}

pub(super) struct DeviceStatus {
    /// The lanes in use.
    pub description: String,
    /// Whether any of those that the daemon started with is out of order.
    pub lost: bool,
}

impl Devices {
    pub fn new(opened: Lanes) -> Self {
        Self { in_use: Mutex::new(opened.clone()), opened, claims: Arc::default() }
    }

    pub fn claim(&self) -> Claim {
        Claim(self.claims.clone())
    }

    pub fn status(&self) -> DeviceStatus {
        let in_use = self.in_use.lock();
        DeviceStatus {
            description: in_use.to_string(),
            lost: !in_use.is_same(&self.opened) || in_use.any_failed(),
        }
    }

    /// The lanes to work on, after taking out any that have failed.
    pub fn lanes(&self) -> Result<Lanes> {
        let mut in_use = self.in_use.lock();
        if in_use.any_failed() {
            *in_use = self.opened.survivors()?;
            error!("a failed lane is taken out; going on with {in_use}");
        }
        Ok(in_use.clone())
    }

    /// Whether `lanes` are still the ones to work on.
    pub fn are_current(&self, lanes: &Lanes) -> bool {
        !lanes.any_failed() && self.in_use.lock().is_same(lanes)
    }

    /// Probes the lanes that have failed, for as long as the daemon runs.
    pub fn watch(&self) -> ! {
        let mut pause = MIN_BACKOFF;
        loop {
            std::thread::sleep(pause);
            // It grows after a probe that passes too: a card that then fails again costs a frame each time.
            pause =
                if self.opened.any_failed() { 2 * pause } else { pause / 2 }.clamp(MIN_BACKOFF, MAX_BACKOFF);
            if self.opened.revive() {
                let mut in_use = self.in_use.lock();
                if let Ok(lanes) = self.opened.survivors() {
                    *in_use = lanes;
                    info!("a lane works again; going on with {in_use}");
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use despeckle_engine::DeviceChoice;

    use super::*;

    #[test]
    fn slow_streams_share_the_frames_in_flight() {
        let devices = Devices::new(Lanes::open(&DeviceChoice::cpu()).unwrap());
        let first = devices.claim();
        assert_eq!(first.share_of(6), 6);
        let others = [(); 3].map(|()| devices.claim());
        assert_eq!([2, 6, 16].map(|concurrency| first.share_of(concurrency)), [1, 2, 4]);
        drop(others);
        assert_eq!(first.share_of(6), 6);
    }
}
