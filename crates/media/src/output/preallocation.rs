//! Allocates an uncompressed output's space while its first frame is on the way.
//!
//! On tmpfs, allocation is most of the cost of a write. Both hold the file's lock, so the only time to be
//! gained is that before the first write.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use despeckle_system::{Staging, disk};

use super::destination::Destination;
use crate::formats::output_format::OutputFormat;

/// What is allocated in one call, for which the first frame may have to wait.
const STEP: u64 = 8 << 20;

/// A file of zeros that grows on a thread of its own. Dropping it removes the file.
pub struct Preallocation {
    path: PathBuf,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    _folder: Staging,
}

impl Preallocation {
    /// For about `bytes` of frames. `None` if there is nothing to gain, or if it fails: the writer then
    /// meets the same fault, and reports it.
    pub fn start(destination: &Destination, bytes: u64) -> Option<Self> {
        if destination.kind != OutputFormat::Y4m || destination.is_pipe() || bytes < STEP {
            return None;
        }
        let mut folder = Staging::new(&destination.path, &destination.guard).ok()?;
        let path = folder.add("");
        let file = File::create(&path).ok()?;
        // A damaged input may claim any length, and other files need room too.
        let bytes = bytes.min(disk::free_bytes(&path)? / 2);
        let is_stopped = Arc::<AtomicBool>::default();
        let stop = is_stopped.clone();
        let allocate = move || {
            for start in (0..bytes).step_by(STEP as usize) {
                let step = start..bytes.min(start + STEP);
                if stop.load(Ordering::Relaxed) || disk::allocate(&file, step).is_err() {
                    break;
                }
            }
        };
        let thread = Some(Builder::new().spawn(allocate).ok()?);
        Some(Self { path, is_stopped, thread, _folder: folder })
    }

    /// Moves the file, as long as it has become, to `path` on the same disk.
    pub(super) fn move_to(mut self, path: &Path) {
        self.stop();
        // The output is as good without it.
        std::fs::rename(&self.path, path).ok();
    }

    fn stop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Preallocation {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use despeckle_system::OverwriteGuard;

    use super::*;
    use crate::{ClipFrame, WriteOptions, Writer};

    #[test]
    fn space_that_is_left_over_is_given_back() {
        gst::init().unwrap();
        let (folder, guard) = (tempfile::tempdir().unwrap(), OverwriteGuard::new(false, [""; 0]));
        let write = |name: &str, bytes| {
            let destination = Destination::new(&folder.path().join(name), &guard).unwrap();
            let mut space = Preallocation::start(&destination, bytes);
            assert_eq!(space.is_some(), bytes > 0);
            space.as_mut().and_then(|space| space.thread.take()).map(JoinHandle::join);
            let writer = Writer::create(destination.clone(), WriteOptions::default()).unwrap();
            let mut writer = writer.with_preallocation(space);
            // The gap has the header written again.
            for index in [0, 1, 9] {
                writer.write(ClipFrame::grey(&[7; 64], 8, 25.into(), index).unwrap()).unwrap();
            }
            writer.finish().unwrap();
            std::fs::read(destination.path()).unwrap()
        };
        assert!(write("ahead.y4m", 2 * STEP) == write("plain.y4m", 0));
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
