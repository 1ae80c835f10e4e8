//! Room on a disk.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

/// What this user may still write on the disk that holds `path`. `None` if the disk will not tell.
pub fn free_bytes(path: &Path) -> Option<u64> {
    let name = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    let mut disk = MaybeUninit::uninit();
    // SAFETY: `name` ends with a zero, and `disk` is read only if the call has filled it.
    let disk = unsafe { (libc::statvfs(name.as_ptr(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init()) }?;
    // Some network disks give no sizes at all.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Gives `file` the blocks for `bytes`, and makes it at least that long. Not every disk can.
pub fn allocate(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let (start, len) = (bytes.start as libc::off_t, (bytes.end - bytes.start) as libc::off_t);
    // SAFETY: the descriptor is open, and the call takes no pointer.
    if unsafe { libc::fallocate(file.as_raw_fd(), 0, start, len) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
