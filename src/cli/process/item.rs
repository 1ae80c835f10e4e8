//! One file of a batch, and the folders that lead to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_system::Access;
use despeckle_system::pattern::folder_of;

use super::Args;
use super::naming::Naming;

#[derive(Clone, PartialEq)]
pub(super) enum ItemStatus {
    /// The user gave it, so it has to be a picture.
    Named,
    /// It was in a folder.
    Found,
    /// It is not to be filtered, but could be copied.
    Excluded,
    Skipped(&'static str),
    Failed(String),
}

pub(super) struct Item {
    pub input: PathBuf,
    /// Its place in the tree that is mirrored.
    pub name: PathBuf,
    pub status: ItemStatus,
    pub naming: Naming,
}

impl Item {
    pub fn new(input: PathBuf, name: PathBuf, status: ItemStatus) -> Self {
        Self { input, name, status, naming: Naming::default() }
    }

    /// The input's folders that are mirrored, from the outermost in, each with its place in the output.
    fn folders(&self, args: &Args) -> Vec<(&Path, PathBuf)> {
        let is_mirrored = |place: &Path| {
            !place.as_os_str().is_empty() || self.status != ItemStatus::Named && args.inputs.len() == 1
        };
        let pairs = self.input.ancestors().zip(self.name.ancestors()).skip(1);
        let mut folders: Vec<_> = pairs
            .filter(|(_, place)| is_mirrored(place))
            .map(|(folder, place)| (folder, args.output.join(place)))
            .collect();
        folders.reverse();
        folders
    }

    /// Who may read the input, whose files are `sources`, through the folders that lead to it.
    pub fn access(&self, args: &Args, sources: &[PathBuf]) -> Access {
        let folders = self.folders(args);
        let paths = folders.iter().map(|folder| folder.0).chain(sources.iter().map(PathBuf::as_path));
        paths.map(Access::to_contents).fold(Access::ANYONE, Access::and)
    }

    /// Makes the folders that its output goes in, no more open than the input's own.
    pub fn mirror_folders(&self, args: &Args) -> Result<()> {
        self.folders(args).iter().try_for_each(|(folder, mirror)| mirror_folder(folder, mirror))
    }
}

pub(super) fn mirror_folder(folder: &Path, mirror: &Path) -> Result<()> {
    std::fs::create_dir_all(folder_of(mirror))
        .and_then(|()| Access::of(folder).make_folder(mirror))
        .with_context(|| mirror.display().to_string())
}
