//! Whether the disk can hold the outputs, asked before any work is done.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use despeckle_system::disk::free_bytes;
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
