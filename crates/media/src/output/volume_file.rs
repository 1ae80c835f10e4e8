//! Writes a volume from raw samples.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_engine::Error;
use despeckle_system::{OverwriteGuard, Staging, interrupt};

use super::destination::Destination;
use crate::formats::output_format::OutputFormat;
use crate::formats::stack::{Header, Kind, SliceWriter};

/// A volume that we fill ourselves. Nothing is left behind unless it is finished. Its errors name the file.
pub struct VolumeFile {
    slices: SliceWriter,
    staging: Staging,
    path: PathBuf,
}

impl VolumeFile {
    /// Whether the name asks for a volume's format.
    pub fn knows(path: &Path) -> bool {
        stack_kind(path).is_some()
    }

    pub fn is_compressed(path: &Path) -> bool {
        stack_kind(path) != Some(Kind::Nii)
    }

    pub fn create(path: &Path, guard: &OverwriteGuard, header: Header) -> Result<Self> {
        let refusal =
            || Error::Setting(format!("{}: a volume is .nii, .nii.gz, .mha, .mhd or .nrrd", path.display()));
        let kind = stack_kind(path).ok_or_else(refusal)?;
        Destination::files(path).iter().try_for_each(|file| guard.check(file))?;
        let mut staging = Staging::new(path, guard)?;
        let slices = SliceWriter::create(kind, path, &mut staging, header)
            .with_context(|| path.display().to_string())?;
        Ok(Self { slices, staging, path: path.to_owned() })
    }

    /// Takes whole little-endian samples, in order.
    pub fn write(&mut self, samples: &[u8]) -> Result<()> {
        interrupt::check()?;
        self.slices.write(samples).with_context(|| self.path.display().to_string())
    }

    pub fn finish(self) -> Result<()> {
        self.slices.finish().with_context(|| self.path.display().to_string())?;
        self.staging.commit()
    }
}

fn stack_kind(path: &Path) -> Option<Kind> {
    if let Ok(OutputFormat::Stack(kind)) = OutputFormat::of(path) { Some(kind) } else { None }
}
