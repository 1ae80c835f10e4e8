//! Finds the files of an input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_system::pattern::Pattern;

use crate::formats::stack;
use crate::structure::damage::DamageCache;

/// The files behind a path that the user gave.
pub struct Input {
    pub path: PathBuf,
    /// One file, or numbered stills in order.
    pub files: Vec<(u64, PathBuf)>,
    pub(super) damage: DamageCache,
}

impl Input {
    pub fn find(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), files: list(path)?, damage: DamageCache::default() })
    }

    /// Lists the files again, since numbered stills may have come or gone.
    pub fn refresh(&mut self) -> Result<()> {
        self.files = list(&self.path)?;
        Ok(())
    }

    /// Every file that is read for it.
    pub fn sources(&self) -> Vec<PathBuf> {
        if self.path.exists() {
            stack::sources(&self.path)
        } else {
            self.files.iter().map(|file| file.1.clone()).collect()
        }
    }
}

fn list(path: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let files = match Pattern::parse(path).filter(|_| !path.exists()) {
        Some(pattern) => pattern.existing().with_context(|| path.display().to_string())?,
        None => vec![(0, path.to_owned())],
    };
    ensure!(!files.is_empty(), "{}: no file matches this pattern", path.display());
    Ok(files)
}
