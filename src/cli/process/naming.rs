//! What the outputs of a batch are called.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use despeckle_engine::Error;
use despeckle_media::{Content, Destination, Input, Reader, shows_pictures, still};
use despeckle_system::OverwriteGuard;
use despeckle_system::pattern::has_extension;
use itertools::Itertools;

use super::Args;
use super::crashes::CrashHistory;
use super::item::{Item, ItemStatus};
use super::records;

/// What a file becomes, as far as that decides its output's name.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its own name serves, or `--format` decides.
    Same,
    Dicom,
    /// One picture, which becomes PNG: we write no BMP, GIF or WebP.
    Still,
    LosslessClip,
    LossyClip,
    /// A folder of numbered stills.
    Frames,
}

#[derive(Default)]
pub(super) struct Naming {
    /// Whether the output keeps the old extension before the new, to differ from another's.
    keeps_extension: bool,
    kind: OnceLock<Kind>,
}

/// An output's place within the output folder.
pub(super) struct OutputName {
    /// A file, or the folder of a clip's frames.
    pub place: PathBuf,
    kind: Kind,
}

impl OutputName {
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Frames
    }

    /// The file, or the pattern of the stills.
    pub fn path(&self, args: &Args) -> PathBuf {
        let place = args.output.join(&self.place);
        if self.is_folder() { numbered(&place, args.format.as_deref().unwrap_or("png")) } else { place }
    }

    /// What its record goes by. Stills of two formats may share a folder.
    pub fn key(&self, args: &Args) -> PathBuf {
        let name = self.path(args).file_name().map(PathBuf::from).unwrap_or_default();
        if self.is_folder() { self.place.join(name) } else { self.place.clone() }
    }
}

/// The pattern of a clip's frames in `folder`.
pub(super) fn numbered(folder: &Path, extension: &str) -> PathBuf {
    folder.join("%05d").with_extension(extension)
}

impl Item {
    /// The first call may run a decoder, so the journal must know of the file by then.
    pub fn output_name(&self, args: &Args) -> OutputName {
        self.finished_name(args).unwrap_or_else(|| {
            self.name_as(
                *self.naming.kind.get_or_init(|| self.probe(args)),
                self.naming.keeps_extension,
                args,
            )
        })
    }

    pub fn destination(&self, name: &OutputName, args: &Args, guard: &OverwriteGuard) -> Result<Destination> {
        if self.input.exists() && !name.is_folder() {
            Destination::mirroring(&name.path(args), name.kind == Kind::Dicom, guard)
        } else {
            Destination::new(&name.path(args), guard)
        }
    }

    /// An output keeps the name under which an archive has finished it, whatever it would be called today.
    /// That also spares a second run the decoder.
    fn finished_name(&self, args: &Args) -> Option<OutputName> {
        if !args.is_archive() {
            return None;
        }
        let forms = [true, self.naming.keeps_extension].into_iter().dedup();
        let names = itertools::iproduct!(self.possible_kinds(args), forms);
        let sources = std::cell::LazyCell::new(|| self.sources());
        names.map(|(kind, keeps_extension)| self.name_as(kind, keeps_extension, args)).find(|name| {
            (name.place != self.name || self.is_lossy_by_name())
                && args.output.join(&name.place).exists()
                && records::is_made_from(&args.output, &name.key(args), &sources)
        })
    }

    /// Every file that is read for it.
    pub fn sources(&self) -> Vec<PathBuf> {
        Input::find(&self.input).map_or_else(|_| Vec::new(), |input| input.sources())
    }

    /// What its name allows. DICOM is left out, since its own name clashes only where these do.
    fn possible_kinds(&self, args: &Args) -> Vec<Kind> {
        let mut kinds = match () {
            () if args.format.is_some() => vec![Kind::Same],
            () if has_extension(&self.name, &["png"]) => vec![Kind::Same, Kind::Still, Kind::LosslessClip],
            () if self.may_be_animated() => vec![Kind::Still, Kind::LosslessClip, Kind::LossyClip],
            // The first release made MP4 of these.
            () if has_extension(&self.name, &["avi", "mov"]) => vec![Kind::Same, Kind::LossyClip],
            () if self.is_lossy_by_name() => vec![Kind::Same, Kind::LosslessClip],
            () if Destination::knows(&self.name) => vec![Kind::Same],
            () => vec![Kind::LosslessClip, Kind::LossyClip],
        };
        if args.frames {
            kinds.retain(|kind| matches!(kind, Kind::Same | Kind::Still));
            kinds.push(Kind::Frames);
        }
        kinds
    }

    /// These hold only some kinds of lossless video as we write them.
    fn is_lossy_by_name(&self) -> bool {
        has_extension(&self.name, &["mp4", "webm"])
    }

    fn may_be_animated(&self) -> bool {
        has_extension(&self.name, &["png", "bmp", "gif", "webp"])
    }

    /// A file that cannot be read fails later, with its cause.
    fn probe(&self, args: &Args) -> Kind {
        let open = || Reader::open(&Input::find(&self.input)?, args.media.read_options());
        let is_known = args.format.is_some() || Destination::knows(&self.name);
        let Ok(content) = Content::of(&self.input) else {
            return if is_known { Kind::Same } else { Kind::LossyClip };
        };
        let would_lose = |reader: Reader| {
            reader.metadata.is_lossless && Destination::would_lose(&self.name, &reader.metadata)
        };
        let is_clip = || match content {
            Content::Still => still::holds_several(&self.input).unwrap_or(false),
            Content::Y4m | Content::Other => true,
            Content::Dicom | Content::Stack => open()
                .and_then(|mut reader| Ok(reader.next_frame()?.and(reader.next_frame()?).is_some()))
                .unwrap_or(false),
        };
        match content {
            _ if args.frames && is_clip() => Kind::Frames,
            _ if args.format.is_some() => Kind::Same,
            Content::Dicom => Kind::Dicom,
            Content::Still if self.may_be_animated() && is_clip() => Kind::LosslessClip,
            Content::Still if self.may_be_animated() && !is_known => Kind::Still,
            _ if self.is_lossy_by_name() && open().is_ok_and(would_lose) => Kind::LosslessClip,
            _ if is_known => Kind::Same,
            _ if open().is_ok_and(|reader| reader.metadata.is_lossless) => Kind::LosslessClip,
            _ => Kind::LossyClip,
        }
    }

    fn name_as(&self, kind: Kind, keeps_extension: bool, args: &Args) -> OutputName {
        let extension = match kind {
            Kind::Same => args.format.as_deref(),
            Kind::Dicom => None,
            Kind::Still => Some("png"),
            Kind::LosslessClip => Some("mkv"),
            Kind::LossyClip => Some("mp4"),
            Kind::Frames => Some(""),
        };
        let rename = |extension| renamed(&self.name, OsStr::new(extension), keeps_extension);
        OutputName { place: extension.map_or_else(|| self.name.clone(), rename), kind }
    }

    /// Without opening the file.
    fn possible_places(&self, args: &Args) -> Vec<PathBuf> {
        let copy = args.selection.copy_rest.then(|| self.name.clone());
        let kinds = if self.status == ItemStatus::Excluded { Vec::new() } else { self.possible_kinds(args) };
        let places =
            kinds.into_iter().map(|kind| self.name_as(kind, self.naming.keeps_extension, args).place);
        places.chain(copy).unique().collect()
    }

    /// `None` if the file gets no output.
    fn claimed_place(&self, args: &Args) -> Option<PathBuf> {
        match self.status {
            ItemStatus::Named => Some(self.output_name(args).place),
            ItemStatus::Found if shows_pictures(&self.input).unwrap_or(true) => {
                Some(self.output_name(args).place)
            }
            ItemStatus::Found | ItemStatus::Excluded => args.selection.copy_rest.then(|| self.name.clone()),
            ItemStatus::Skipped(_) | ItemStatus::Failed(_) => None,
        }
    }
}

/// `name` with another extension, which may be empty.
fn renamed(name: &Path, extension: &OsStr, keeps_extension: bool) -> PathBuf {
    // What follows the last dot of a UID is no extension.
    match name.extension().filter(|old| !old.as_encoded_bytes().iter().all(u8::is_ascii_digit)) {
        Some(old) if old == "gz" && !keeps_extension => name.with_extension("").with_extension(extension),
        Some(old) if old == extension || !keeps_extension => name.with_extension(extension),
        _ => name.with_added_extension(extension),
    }
}

/// Gives `a.wmv` the output `a.wmv.mp4` where `a.flv` or `a.mp4` would take `a.mp4` too.
pub(super) fn resolve_clashes(items: &mut [Item], args: &Args) -> Result<()> {
    let history = CrashHistory::read()?;
    for index in clashes(items, args, &history) {
        items[index].naming.keeps_extension = true;
    }
    for index in clashes(items, args, &history) {
        let place = args.output.join(items[index].claimed_place(args).unwrap_or_default());
        let clash = format!("two inputs would both become {}", place.display());
        match items[index].status {
            ItemStatus::Named => bail!(Error::Setting(clash)),
            _ => items[index].status = ItemStatus::Failed(clash),
        }
    }
    Ok(())
}

/// The files that share their output's name with another, or with a folder. Only files whose names could
/// clash are opened.
fn clashes(items: &mut [Item], args: &Args, history: &CrashHistory) -> Vec<usize> {
    let folders = items.iter().flat_map(|item| item.name.ancestors().skip(1)).unique();
    let folders: Vec<_> = folders.map(|folder| (folder.to_owned(), None)).collect();
    let possible = items.iter().enumerate().flat_map(|(index, item)| {
        item.possible_places(args).into_iter().map(move |place| (place, Some(index)))
    });
    let suspects = clashing(possible.chain(folders.clone()));
    let mut claims = folders;
    for index in suspects {
        let item = &mut items[index];
        match history.probe(item, || item.claimed_place(args)) {
            Ok(place) => claims.extend(place.map(|place| (place, Some(index)))),
            Err(cause) => item.status = ItemStatus::Failed(cause.into()),
        }
    }
    clashing(claims.into_iter())
}

/// The indices that come with the same name as another claim, in order.
fn clashing(claims: impl Iterator<Item = (PathBuf, Option<usize>)>) -> Vec<usize> {
    let takers = claims.into_group_map().into_values();
    takers.filter(|takers| takers.len() > 1).flatten().flatten().sorted().dedup().collect()
}
