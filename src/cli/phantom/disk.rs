//! Whether the disk can hold the outputs, asked before any work is done.

use std::collections::HashMap;
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::path::Path;

use anyhow::{Result, ensure};
use despeckle_system::identity;
use despeckle_system::pattern::existing_folder_of;
use indicatif::DecimalBytes;

/// What is reserved of each disk so far.
#[derive(Default)]
pub(super) struct ReservedSpace(HashMap<u64, u64>);

impl ReservedSpace {
    pub fn add(&mut self, path: &Path, bytes: u64) -> Result<()> {
        let folder = existing_folder_of(path);
        // A disk that will not tell gets the benefit of the doubt: a full one still fails cleanly.
        let Some(((disk, _), free)) = identity(folder).zip(free_bytes(folder)) else { return Ok(()) };
        let reserved = self.0.entry(disk).or_default();
        let left = free.saturating_sub(*reserved);
        ensure!(
            bytes <= left,
            "{}: it needs {}, and the disk has room for {}; try larger voxels, --slices, .nii.gz or .octree",
            path.display(),
            DecimalBytes(bytes),
            DecimalBytes(left)
        );
        *reserved += bytes;
        Ok(())
    }
}

fn free_bytes(folder: &Path) -> Option<u64> {
    let name = CString::new(folder.as_os_str().as_encoded_bytes()).ok()?;
    let mut disk = MaybeUninit::uninit();
    // SAFETY: `name` ends with a zero, and `disk` is read only if the call has filled it.
    let disk = unsafe { (libc::statvfs(name.as_ptr(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init()) }?;
    // Some network disks give no sizes at all.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}
