//! Files that hold a stack of slices under one header: tracked sweeps and volumes.

mod clip;
mod header;
mod meta;
mod nrrd;
mod samples;
mod slices;
mod sweep;

use std::path::{Path, PathBuf};

pub(crate) use clip::Origin;
pub(super) use clip::{Reader, Writer};
pub(super) use slices::detached_data;

/// The forms that we write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// MetaImage in one file.
    Mha,
    /// MetaImage with its data in a second file.
    Mhd,
    Nrrd,
}

pub(super) fn recognises(head: &[u8]) -> bool {
    nrrd::recognises(head) || meta::recognises(head)
}

/// The second file of the output `path`, if its format has one.
pub(super) fn data_file(path: &Path) -> Option<PathBuf> {
    path.extension()?.eq_ignore_ascii_case("mhd").then(|| path.with_extension("zraw"))
}
