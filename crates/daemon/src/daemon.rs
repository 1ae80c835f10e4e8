//! The state that the main thread and the HTTP server share.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::config::Config;
use crate::devices::Devices;
use crate::stream::Stream;

pub(super) struct Daemon {
    pub config: RwLock<Config>,
    pub streams: RwLock<Vec<Arc<Stream>>>,
    pub devices: Arc<Devices>,
    /// Held for a reload or a save, which must not meet.
    pub file: Mutex<()>,
}

impl Daemon {
    pub fn stream(&self, name: &str) -> Option<Arc<Stream>> {
        self.streams.read().iter().find(|stream| stream.config.name == name).cloned()
    }
}
