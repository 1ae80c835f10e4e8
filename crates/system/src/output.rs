//! Files that appear whole or not at all.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tempfile::{TempDir, TempPath};

use super::journal::{self, Entry};
use super::pattern::{existing_folder_of, folder_of};
use crate::access::Access;
use crate::interrupt;

/// Which files an output may replace, and who may use it.
#[derive(Clone)]
pub struct OverwriteGuard {
    overwrite: bool,
    inputs: Arc<HashSet<(u64, u64)>>,
    access: Access,
    /// Where to keep unfinished files, if not beside their places.
    builder: Option<PathBuf>,
}

/// The device and inode, which all names of one file share.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

impl OverwriteGuard {
    pub fn new(overwrite: bool, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let (mut files, mut access) = (HashSet::new(), Access::ANYONE);
        for input in inputs {
            files.extend(identity(input.as_ref()));
            access = access.and(Access::to_contents(input.as_ref()));
        }
        Self { overwrite, inputs: Arc::new(files), access, builder: None }
    }

    /// Also refuses to replace `files`, which set no limit on who may use an output.
    pub fn protecting(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        Arc::make_mut(&mut self.inputs).extend(files.into_iter().filter_map(|file| identity(&file)));
        self
    }

    /// For outputs that are also made from something that allows only `access`.
    pub fn limited_to(&self, access: Access) -> Self {
        Self { access: self.access.and(access), ..self.clone() }
    }

    pub fn overwriting(&self) -> Self {
        Self { overwrite: true, ..self.clone() }
    }

    /// Has unfinished files kept in `builder`, if it is on the same disk as their places.
    pub fn working_in(self, builder: PathBuf) -> Self {
        Self { builder: Some(builder), ..self }
    }

    /// Refuses to replace an input, or without `overwrite` anything at all.
    pub fn check(&self, path: &Path) -> Result<()> {
        let refusal = if identity(path).is_some_and(|file| self.inputs.contains(&file)) {
            "the output is an input, which is never replaced"
        } else if path.exists() && !path.is_file() {
            "it exists, and is not a regular file"
        } else if !self.overwrite && path.symlink_metadata().is_ok() {
            "it already exists; --overwrite replaces it"
        } else {
            return Ok(());
        };
        bail!("{}: {refusal}", path.display())
    }
}

/// A hidden, private folder in which files are written before they move, on the same disk, to their place.
/// Dropping it removes all that is in it. Its errors name the output.
pub struct Staging {
    hidden: TempDir,
    output: PathBuf,
    overwrite: bool,
    access: Access,
    names: Vec<OsString>,
    /// Files that go once the new ones are in place.
    obsolete: Vec<PathBuf>,
}

impl Staging {
    /// For `output` and files beside it. Their folder is made, if need be, only when they are whole.
    pub fn new(output: &Path, guard: &OverwriteGuard) -> Result<Self> {
        let nearest = existing_folder_of(output);
        let disk = |folder| identity(folder).map(|folder| folder.0);
        let nearest =
            guard.builder.as_deref().filter(|&builder| disk(builder) == disk(nearest)).unwrap_or(nearest);
        let hidden = tempfile::Builder::new()
            .prefix(".despeckle-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(nearest);
        let hidden = hidden.map_err(|error| std::io::Error::from(error.kind()));
        let hidden =
            hidden.with_context(|| format!("{}: cannot write in {}", output.display(), nearest.display()))?;
        journal::add(&Entry::WorkFolder(hidden.path().into()));
        let OverwriteGuard { overwrite, access, .. } = *guard;
        Ok(Self {
            hidden,
            output: output.to_owned(),
            overwrite,
            access,
            names: Vec::new(),
            obsolete: Vec::new(),
        })
    }

    /// Where to write the file that is to be called `name`. Files move in the order of these calls.
    pub fn add(&mut self, name: impl Into<OsString>) -> PathBuf {
        self.names.push(name.into());
        self.staged(self.names.len() - 1)
    }

    /// Has `files`, which the guard allows to be replaced, removed at the commit.
    pub fn supersede(&mut self, files: Vec<PathBuf>) {
        self.obsolete = files;
    }

    fn staged(&self, index: usize) -> PathBuf {
        self.hidden.path().join(format!("{index}.partial"))
    }

    /// Where each file is, and where it will be.
    pub fn moves(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.names
            .iter()
            .enumerate()
            .map(|(index, name)| (self.staged(index), self.output.with_file_name(name)))
    }

    pub fn commit(self) -> Result<()> {
        let commit = || {
            // Some disks report that they are full only now.
            self.moves().try_for_each(|(staged, _)| File::open(staged)?.sync_all())?;
            // The new files may outnumber the old, so each is held to what all of those allow.
            let access = self.moves().fold(self.access, |access, (_, old)| access.and(Access::of(&old)));
            self.moves().try_for_each(|(staged, _)| access.restrict(&staged))?;
            interrupt::check()?;
            access.for_folder().make_folder(folder_of(&self.output))?;
            for (staged, target) in self.moves() {
                let staged = TempPath::try_from_path(staged)?;
                if self.overwrite { staged.persist(target) } else { staged.persist_noclobber(target) }
                    .map_err(|failure| failure.error)?;
            }
            anyhow::Ok(self.obsolete.iter().try_for_each(std::fs::remove_file)?)
        };
        commit().with_context(|| self.output.display().to_string())
    }
}

/// One file that we fill ourselves. Nothing is left behind unless it is closed and committed. Its
/// errors name the file.
pub struct OutputFile {
    writer: BufWriter<File>,
    staging: Staging,
}

impl OutputFile {
    pub fn create(path: &Path, guard: &OverwriteGuard) -> Result<Self> {
        guard.check(path)?;
        let mut staging = Staging::new(path, guard)?;
        let name = path.file_name().with_context(|| format!("{}: it names no file", path.display()))?;
        let file = File::create(staging.add(name)).with_context(|| path.display().to_string())?;
        Ok(Self { writer: BufWriter::new(file), staging })
    }

    /// A folder for working files, which goes when the file is done.
    pub fn builder(&self) -> &Path {
        self.staging.hidden.path()
    }

    /// For what is not text.
    pub fn bytes(&mut self) -> &mut BufWriter<File> {
        &mut self.writer
    }

    pub fn write(&mut self, text: impl std::fmt::Display) -> Result<()> {
        write!(self.writer, "{text}").with_context(|| self.staging.output.display().to_string())
    }

    pub fn close(mut self) -> Result<Staging> {
        self.writer.flush().with_context(|| self.staging.output.display().to_string())?;
        Ok(self.staging)
    }
}
