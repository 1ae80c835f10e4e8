//! Memory that two processes share. It is System V's, which needs no descriptor to be passed and is
//! not bound by the limit on the size of files.

use std::io::Error;

use anyhow::{Context, Result, ensure};
use despeckle_engine::{Lanes, PinGuard};

pub(super) type BlockId = libc::c_int;

/// Only this user can attach it, and it is freed when the last process lets go, even by dying.
pub(super) struct Block {
    pub id: BlockId,
    start: *mut u8,
    len: usize,
    pin: Option<PinGuard>,
}

// SAFETY: the mapping belongs to no thread, and is written only through `&mut self`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub fn create(len: usize) -> Result<Self> {
        // SAFETY: it takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, len, 0o600) };
        if id < 0 {
            return Err(Error::last_os_error()).context("cannot get shared memory");
        }
        let block = Self::attach(id);
        // SAFETY: this command takes no buffer. Linux lets a block be attached after it.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
        block
    }

    pub fn attach(id: BlockId) -> Result<Self> {
        // SAFETY: the kernel picks the address, so no mapping is replaced.
        let start = unsafe { libc::shmat(id, std::ptr::null(), 0) };
        if start as isize == -1 {
            return Err(Error::last_os_error()).context("cannot attach shared memory");
        }
        let mut block = Self { id, start: start.cast(), len: 0, pin: None };
        // SAFETY: the struct is plain numbers, and is what the command fills in.
        unsafe {
            let mut facts: libc::shmid_ds = std::mem::zeroed();
            ensure!(libc::shmctl(id, libc::IPC_STAT, &mut facts) == 0, Error::last_os_error());
            block.len = facts.shm_segsz;
        }
        Ok(block)
    }

    /// Lets a GPU among `lanes` read it where it is.
    pub fn pinned_for(mut self, lanes: &Lanes) -> Self {
        // SAFETY: the guard is dropped before the block is detached.
        self.pin = unsafe { lanes.pin(self.bytes()) };
        self
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that much is mapped until the drop, and the processes take turns with it.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.pin = None;
        // SAFETY: it was attached there, and nothing borrows it any more.
        unsafe { libc::shmdt(self.start.cast()) };
    }
}
