//! Files that appear whole or not at all.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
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

/// Refuses to replace one of `inputs`, or without `overwrite` anything at all.
pub(super) fn check_replaceable(existing: &[PathBuf], overwrite: bool, inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let inputs: HashSet<_> = inputs.iter().filter_map(|input| identity(input)).collect();
    for file in existing {
        ensure!(
            identity(file).is_none_or(|file| !inputs.contains(&file)),
            "the output is an input, which is never replaced"
        );
        ensure!(file.is_file() || !file.exists(), "it exists, and is not a regular file");
    }
    ensure!(overwrite || existing.is_empty(), "it already exists; --overwrite replaces it");
    Ok(())
}

/// Nothing is left behind unless [`TextFile::finish`] succeeds. Its errors name the file.
pub(crate) struct TextFile {
    path: PathBuf,
    overwrite: bool,
    writer: BufWriter<File>,
    staging: Staging,
}

impl TextFile {
    pub fn create(path: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Self> {
        let create = || {
            check_replaceable(
                &Vec::from_iter(path.symlink_metadata().is_ok().then(|| path.to_owned())),
                overwrite,
                inputs,
            )?;
            let mut staging = Staging::new(path.parent().unwrap_or(path))?;
            let file = File::create(staging.add(path.file_name().context("it names no file")?))?;
            anyhow::Ok(Self { path: path.to_owned(), overwrite, writer: BufWriter::new(file), staging })
        };
        create().with_context(|| path.display().to_string())
    }

    pub fn write(&mut self, text: impl std::fmt::Display) -> Result<()> {
        write!(self.writer, "{text}").with_context(|| self.path.display().to_string())
    }

    pub fn finish(mut self) -> Result<()> {
        let flushed = self.writer.flush().map_err(anyhow::Error::from);
        flushed
            .and_then(|()| self.staging.commit(self.overwrite))
            .with_context(|| self.path.display().to_string())
    }
}
