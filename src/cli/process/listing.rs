//! The files of a batch: which there are, what their outputs are called, and which shard has each.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::Error;
use despeckle_media::{Content, Destination, shows_pictures, still};
use despeckle_system::pattern::{folder_of, has_extension};
use despeckle_system::{Access, OverwriteGuard, identity};
use itertools::Itertools;

use super::Args;
use super::crashes::CrashHistory;

/// A number that stands for a path, and is the same on every machine and in every release.
pub(super) fn digest(path: &Path) -> u64 {
    static CRC: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    CRC.checksum(path.as_os_str().as_encoded_bytes())
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    pub index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let shard = numbers.filter(|&(index, count)| count > 0 && index <= count);
        shard.map(|(index, count)| Self { index, count }).ok_or("it takes I/N, as in 3/8, with I at most N")
    }
}

impl Shard {
    /// It goes by the name alone, so tasks that list the folder at different times still agree.
    pub fn has(self, name: &Path) -> bool {
        // A CRC is linear, and would deal numbered names unevenly. This is SplitMix64's finaliser.
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        let mixed = mix(mix(digest(name), 30, 0xBF58_476D_1CE4_E5B9), 27, 0x94D0_49BB_1331_11EB);
        mix(mixed, 31, 1) % self.count == self.index % self.count
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum ItemStatus {
    /// The user gave it, so it has to be a picture.
    Named,
    /// It was in a folder.
    Found,
    Skipped(&'static str),
    Failed(String),
}

/// What a file holds, as far as that decides its output's name.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dicom,
    /// One picture, which becomes PNG: we write no BMP, GIF or WebP.
    Still,
    Animation,
    /// The input's name and `--format` decide.
    Other,
}

pub(super) struct Item {
    pub input: PathBuf,
    /// Its place in the tree that is mirrored.
    pub name: PathBuf,
    pub status: ItemStatus,
    /// Whether its output keeps the old extension before the new, to differ from another's.
    keeps_extension: bool,
    kind: OnceLock<Kind>,
}

impl Item {
    fn new(input: PathBuf, name: PathBuf, status: ItemStatus) -> Self {
        Self { input, name, status, keeps_extension: false, kind: OnceLock::new() }
    }

    fn may_be_animated(&self) -> bool {
        has_extension(&self.name, &["png", "bmp", "gif", "webp"])
    }

    /// The first call may run a decoder, so the journal must know of the file by then.
    fn kind(&self, args: &Args) -> Kind {
        *self.kind.get_or_init(|| match args.format.is_none().then(|| Content::of(&self.input)) {
            Some(Ok(Content::Dicom)) => Kind::Dicom,
            Some(Ok(Content::Still)) if self.may_be_animated() => {
                if still::holds_several(&self.input).unwrap_or(false) { Kind::Animation } else { Kind::Still }
            }
            _ => Kind::Other,
        })
    }

    fn name_as(&self, kind: Kind, args: &Args) -> PathBuf {
        let format = match kind {
            Kind::Dicom => return self.name.clone(),
            Kind::Still => Some("png"),
            Kind::Animation => Some("mkv"),
            Kind::Other => args.format.as_deref(),
        };
        let extension = match format {
            None if Destination::knows(&self.name) => return self.name.clone(),
            format => OsStr::new(format.unwrap_or("mp4")),
        };
        let is_packed = self.name.extension().is_some_and(|old| old == "gz") && !self.keeps_extension;
        if is_packed {
            return self.name.with_extension("").with_extension(extension);
        }
        // What follows the last dot of a UID is no extension.
        let old = self.name.extension().filter(|old| !old.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        match old {
            Some(old) if old == extension || !self.keeps_extension => self.name.with_extension(extension),
            _ => self.name.with_added_extension(extension),
        }
    }

    /// Within the output folder.
    pub fn output_name(&self, args: &Args) -> PathBuf {
        self.name_as(self.kind(args), args)
    }

    /// Without opening the file. DICOM's own name is left out, since it clashes only where these do.
    fn possible_names(&self, args: &Args) -> Vec<PathBuf> {
        let kinds: &[Kind] = if args.format.is_none() && self.may_be_animated() {
            &[Kind::Still, Kind::Animation, Kind::Other]
        } else {
            &[Kind::Other]
        };
        kinds.iter().map(|&kind| self.name_as(kind, args)).unique().collect()
    }

    /// `None` if the file gets no output.
    fn claimed_name(&self, args: &Args) -> Option<PathBuf> {
        let is_picture = match self.status {
            ItemStatus::Named => true,
            ItemStatus::Found => shows_pictures(&self.input).unwrap_or(true),
            ItemStatus::Skipped(_) | ItemStatus::Failed(_) => false,
        };
        is_picture.then(|| self.output_name(args))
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

    pub fn destination(&self, args: &Args, guard: &OverwriteGuard) -> Result<Destination> {
        let path = args.output.join(self.output_name(args));
        if self.input.exists() {
            Destination::mirroring(&path, self.kind(args) == Kind::Dicom, guard)
        } else {
            Destination::new(&path, guard)
        }
    }
}

pub(super) fn mirror_folder(folder: &Path, mirror: &Path) -> Result<()> {
    std::fs::create_dir_all(folder_of(mirror))
        .and_then(|()| Access::of(folder).make_folder(mirror))
        .with_context(|| mirror.display().to_string())
}

/// Every file of every shard. One folder is mirrored as it is; several go under their own names.
pub(super) fn list(args: &Args) -> Result<Vec<Item>> {
    let mut walk = FolderWalk { items: Vec::new(), output: identity(&args.output), above: Vec::new() };
    for input in &args.inputs {
        let own_name = || std::path::absolute(input).ok()?.file_name().map(PathBuf::from);
        if !input.is_dir() {
            walk.items.push(Item::new(input.clone(), own_name().unwrap_or_default(), ItemStatus::Named));
            continue;
        }
        ensure!(
            identity(input) != walk.output,
            Error::Setting(format!("{} is the input, so the output needs another folder", input.display()))
        );
        walk.enter(input, &own_name().filter(|_| args.inputs.len() > 1).unwrap_or_default());
    }
    resolve_name_clashes(&mut walk.items, args)?;
    Ok(walk.items)
}

struct FolderWalk {
    items: Vec<Item>,
    /// The output folder, which may lie inside the input.
    output: Option<(u64, u64)>,
    /// The folders that lead here, to which a link may lead back.
    above: Vec<Option<(u64, u64)>>,
}

impl FolderWalk {
    fn enter(&mut self, folder: &Path, place: &Path) {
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
            let status = match path.metadata() {
                _ if name.starts_with(b".despeckle") => continue,
                _ if name.starts_with(b".") => ItemStatus::Skipped("it is hidden"),
                Err(error) => ItemStatus::Failed(error.to_string()),
                Ok(file) if file.is_file() => ItemStatus::Found,
                Ok(other) if !other.is_dir() => ItemStatus::Skipped("it is not a regular file"),
                Ok(_) if identity(&path) == self.output => continue,
                Ok(_) if self.above.contains(&identity(&path)) => {
                    ItemStatus::Skipped("it links to a folder above")
                }
                Ok(_) => {
                    self.enter(&path, &place);
                    continue;
                }
            };
            self.items.push(Item::new(path, place, status));
        }
        self.above.pop();
    }
}

/// Gives `a.avi` the output `a.avi.mp4` where `a.mov` or `a.mp4` would take `a.mp4` too.
fn resolve_name_clashes(items: &mut [Item], args: &Args) -> Result<()> {
    let history = CrashHistory::read()?;
    for index in name_clashes(items, args, &history) {
        items[index].keeps_extension = true;
    }
    for index in name_clashes(items, args, &history) {
        let clash = format!(
            "two inputs would both become {}",
            args.output.join(items[index].output_name(args)).display()
        );
        match items[index].status {
            ItemStatus::Named => bail!(Error::Setting(clash)),
            _ => items[index].status = ItemStatus::Failed(clash),
        }
    }
    Ok(())
}

/// The pictures that share their output's name with another. Only files whose names could clash are opened.
fn name_clashes(items: &mut [Item], args: &Args, history: &CrashHistory) -> Vec<usize> {
    let possible = items
        .iter()
        .enumerate()
        .flat_map(|(index, item)| item.possible_names(args).into_iter().map(move |name| (name, index)));
    let mut claims = Vec::new();
    for index in clashing(possible) {
        let item = &mut items[index];
        match history.probe(item, || item.claimed_name(args)) {
            Ok(name) => claims.extend(name.map(|name| (name, index))),
            Err(cause) => item.status = ItemStatus::Failed(cause.into()),
        }
    }
    clashing(claims.into_iter())
}

/// The indices that come with the same name as another, in order.
fn clashing(claims: impl Iterator<Item = (PathBuf, usize)>) -> Vec<usize> {
    let takers = claims.into_group_map().into_values();
    takers.filter(|takers| takers.len() > 1).flatten().sorted().dedup().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_each_name_once_and_evenly_counted_from_0_or_from_1() {
        let names: Vec<PathBuf> = (0..4000).map(|number| format!("ward/IM{number:04}").into()).collect();
        for (count, first) in itertools::iproduct!([1, 2, 3, 8, 16], [0, 1]) {
            let shards: Vec<Shard> =
                (first..first + count).map(|i| format!("{i}/{count}").parse().unwrap()).collect();
            assert!(names.iter().all(|name| shards.iter().filter(|shard| shard.has(name)).count() == 1));
            for shard in shards {
                let share = names.iter().filter(|name| shard.has(name)).count();
                assert!(share.abs_diff(4000 / count) < 1000 / count, "{share} in one of {count}");
            }
        }
    }

    #[test]
    fn malformed_shards_are_refused() {
        for text in ["", "1", "1/0", "0/0", "3/2", "-1/2", "1/2/3", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
