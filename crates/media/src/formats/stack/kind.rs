//! The formats of stack that we write.

use std::path::{Path, PathBuf};

use despeckle_system::pattern::has_extension;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// MetaImage in one file.
    Mha,
    /// MetaImage with its data in a second file.
    Mhd,
    Nrrd,
    Nii,
    NiiGz,
}

impl Kind {
    pub fn is_nifti(self) -> bool {
        matches!(self, Self::Nii | Self::NiiGz)
    }
}

/// The second file of the output `path`, if its format has one.
pub(crate) fn data_file(path: &Path) -> Option<PathBuf> {
    has_extension(path, &["mhd"]).then(|| path.with_extension("zraw"))
}
