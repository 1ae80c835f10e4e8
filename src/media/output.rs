//! Files that appear whole or not at all.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{TempDir, TempPath};

/// A hidden folder in which files are written before they move, on the same disk, to their place.
/// Dropping it removes all that is in it.
pub(super) struct Staging {
    hidden: TempDir,
    folder: PathBuf,
    names: Vec<OsString>,
}

impl Staging {
    /// For files bound for `folder`, which is made, if need be, only when they are whole.
    pub fn new(folder: &Path) -> Result<Self> {
        let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        let hidden = tempfile::Builder::new().prefix(".despeckle-").tempdir_in(nearest);
        let hidden = hidden.map_err(|error| std::io::Error::from(error.kind()));
        let hidden = hidden.with_context(|| format!("cannot write in {}", nearest.display()))?;
        Ok(Self { hidden, folder: folder.to_owned(), names: Vec::new() })
    }

    /// Where to write the file that is to be called `name`.
    pub fn add(&mut self, name: impl Into<OsString>) -> PathBuf {
        self.names.push(name.into());
        self.staged(self.names.len() - 1)
    }

    fn staged(&self, index: usize) -> PathBuf {
        self.hidden.path().join(format!("{index}.partial"))
    }

    pub fn commit(self, overwrite: bool) -> Result<()> {
        // Some disks report that they are full only now.
        (0..self.names.len()).try_for_each(|index| File::open(self.staged(index))?.sync_all())?;
        std::fs::create_dir_all(&self.folder)?;
        for (index, name) in self.names.iter().enumerate() {
            let (staged, target) = (TempPath::try_from_path(self.staged(index))?, self.folder.join(name));
            if overwrite { staged.persist(target) } else { staged.persist_noclobber(target) }
                .map_err(|failure| failure.error)?;
        }
        Ok(())
    }
}
