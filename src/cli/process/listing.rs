//! Finds the files of a batch.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use despeckle_engine::Error;
use despeckle_system::identity;
use despeckle_system::pattern::has_extension;

use super::item::{Item, ItemStatus};
use super::{Args, naming};

/// Every file of every shard. One folder is mirrored as it is; several go under their own names. The output
/// and the run's `own` files and folders may lie inside an input, and are no part of it.
pub(super) fn list(args: &Args, own: &[PathBuf]) -> Result<Vec<Item>> {
    let own = own.iter().chain([&args.output]).filter_map(|path| identity(path)).collect();
    let mut walk =
        FolderWalk { items: Vec::new(), own, takes_hidden: args.selection.copy_rest, above: Vec::new() };
    let mut places = Vec::new();
    for input in &args.inputs {
        let own_name = || std::path::absolute(input).ok()?.file_name().map(PathBuf::from);
        if !input.is_dir() {
            walk.items.push(Item::new(input.clone(), own_name().unwrap_or_default(), ItemStatus::Named));
            continue;
        }
        ensure!(
            !walk.is_own(input),
            Error::Setting(format!("{} is the input, so the output needs another folder", input.display()))
        );
        let (first, root) =
            (walk.items.len(), own_name().filter(|_| args.inputs.len() > 1).unwrap_or_default());
        walk.enter(input, &root, ItemStatus::Found);
        for item in &mut walk.items[first..] {
            let place = item.name.strip_prefix(&root)?;
            match item.status {
                _ if args.selection.takes(place) => {}
                ItemStatus::Found => item.status = ItemStatus::Excluded,
                ItemStatus::Failed(_) if !args.selection.copy_rest && !item.input.is_dir() => {
                    item.status = ItemStatus::Excluded;
                }
                _ => {}
            }
            places.push(place.to_owned());
        }
    }
    args.selection.check(&Vec::from_iter(places.iter().map(PathBuf::as_path)))?;
    if args.selection.copy_rest {
        skip_data_files(&mut walk.items);
    }
    naming::resolve_clashes(&mut walk.items, args)?;
    Ok(walk.items)
}

/// The data file of a header that is filtered is part of that input, and a copy would take the place of
/// the output's own.
fn skip_data_files(items: &mut [Item]) {
    let is_header =
        |item: &&Item| item.status == ItemStatus::Found && has_extension(&item.name, &["mhd", "nhdr"]);
    let data_files: HashSet<_> = items
        .iter()
        .filter(is_header)
        .flat_map(|header| header.sources().into_iter().filter(|source| *source != header.input))
        .filter_map(|source| identity(&source))
        .collect();
    for item in items {
        if !data_files.is_empty() && identity(&item.input).is_some_and(|file| data_files.contains(&file)) {
            item.status = ItemStatus::Skipped("it holds the data of another file");
        }
    }
}

struct FolderWalk {
    items: Vec<Item>,
    own: HashSet<(u64, u64)>,
    /// Whether hidden files are listed, to be copied.
    takes_hidden: bool,
    /// The folders that lead here, to which a link may lead back.
    above: Vec<Option<(u64, u64)>>,
}

impl FolderWalk {
    fn is_own(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| self.own.contains(&file))
    }

    /// Its files get the status `usual`.
    fn enter(&mut self, folder: &Path, place: &Path, usual: ItemStatus) {
        let names =
            folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = match names {
            Ok(names) => names,
            Err(error) => {
                return self.items.push(Item::new(
                    folder.into(),
                    place.into(),
                    ItemStatus::Failed(error.to_string()),
                ));
            }
        };
        names.sort();
        self.above.push(identity(folder));
        for name in names {
            let (path, place, name) = (folder.join(&name), place.join(&name), name.as_encoded_bytes());
            let is_hidden = name.starts_with(b".");
            let usual = if is_hidden { ItemStatus::Excluded } else { usual.clone() };
            let status = match path.metadata() {
                _ if name.starts_with(b".despeckle") || self.is_own(&path) => continue,
                _ if is_hidden && !self.takes_hidden => ItemStatus::Skipped("it is hidden"),
                Err(error) => ItemStatus::Failed(error.to_string()),
                Ok(file) if file.is_file() => usual,
                Ok(other) if !other.is_dir() => ItemStatus::Skipped("it is not a regular file"),
                Ok(_) if self.above.contains(&identity(&path)) => {
                    ItemStatus::Skipped("it links to a folder above")
                }
                Ok(_) => {
                    self.enter(&path, &place, usual);
                    continue;
                }
            };
            self.items.push(Item::new(path, place, status));
        }
        self.above.pop();
    }
}
