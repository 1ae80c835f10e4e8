//! Files that hold a stack of slices under one header: tracked sweeps and volumes.

mod clip;
#[cfg(fuzzing)]
pub(crate) mod fuzz;
mod header;
mod interleaved;
mod meta;
mod nifti;
mod nrrd;
mod origin;
mod packer;
mod samples;
mod series;
mod slices;
mod sweep;
mod window;

use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) use clip::{Reader, Writer};
use despeckle_system::pattern::has_extension;
pub use header::{Geometry, Header};
pub(crate) use origin::Origin;
pub(super) use origin::{Files, Originals};
pub use packer::VolumeFile;
pub use samples::Scalar;
pub use slices::{SliceReader, sources};
pub(super) use window::{Padding, Restorer, Window};

const GZIP: &[u8] = &[0x1F, 0x8B];

/// The forms that we write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// MetaImage in one file.
    Mha,
    /// MetaImage with its data in a second file.
    Mhd,
    Nrrd,
    Nii,
    NiiGz,
}

impl Kind {
    fn is_nifti(self) -> bool {
        matches!(self, Self::Nii | Self::NiiGz)
    }
}

pub(super) fn recognises(head: &[u8]) -> bool {
    let mut start = [0; 4];
    let is_packed =
        head.starts_with(GZIP) && flate2::bufread::GzDecoder::new(head).read_exact(&mut start).is_ok();
    nifti::recognises(if is_packed { &start } else { head })
        || nrrd::recognises(head)
        || meta::recognises(head)
}

/// The second file of the output `path`, if its format has one.
pub(super) fn data_file(path: &Path) -> Option<PathBuf> {
    has_extension(path, &["mhd"]).then(|| path.with_extension("zraw"))
}
