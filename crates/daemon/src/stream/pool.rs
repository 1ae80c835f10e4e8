//! A pool of output buffers. Pinning memory is slow, so it must not happen for every frame.

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use despeckle_engine::{HostMemory, Lanes};

const MAX_FREE_BUFFERS: usize = 32;

pub(super) struct BufferPool {
    release: Sender<HostMemory>,
    free: Receiver<HostMemory>,
}

impl BufferPool {
    pub fn new() -> Self {
        let (release, free) = crossbeam_channel::bounded(MAX_FREE_BUFFERS);
        Self { release, free }
    }

    /// A buffer of `len` bytes, which `lanes` allocate if none is free.
    pub fn acquire(&self, lanes: &Lanes, len: usize) -> Result<PooledBuffer> {
        let free = self.free.try_iter().find(|memory| memory.as_ref().len() == len);
        let memory = free.map_or_else(|| lanes.allocate(len), Ok)?;
        Ok(PooledBuffer { memory: Some(memory), release: self.release.clone() })
    }
}

/// Memory that goes back to its pool when the last sink is done with it.
pub(super) struct PooledBuffer {
    memory: Option<HostMemory>,
    release: Sender<HostMemory>,
}

impl AsMut<[u8]> for PooledBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], AsMut::as_mut)
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        // If the pool is full or gone, the memory is freed.
        drop(self.memory.take().map(|memory| self.release.try_send(memory)));
    }
}
