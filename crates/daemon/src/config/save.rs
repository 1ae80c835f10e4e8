//! Writes a stream's live settings into the text of a configuration file, and leaves all else as it is.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use despeckle_system::pattern::folder_of;
use toml_edit::{DocumentMut, Item, Key, TableLike, Value};

use super::text::{self, Spelling};
use super::{Tuning, file};

/// Sets the keys in which `live` differs from `saved`. The file is replaced in one step.
pub(crate) fn save(path: &Path, stream: &str, saved: &Tuning, live: &Tuning) -> Result<()> {
    const BROKEN: &str = "it has been edited, and has an error now; `serve --check` shows it";
    let bytes = text::read_bytes(path)?;
    let streams = text::decode(&bytes).ok().and_then(|text| file::parse(&text).ok()).context(BROKEN)?.stream;
    let index = streams
        .iter()
        .position(|known| known.name.get_ref() == stream)
        .context("it no longer has this stream")?;
    let on_disk = Tuning::interpret(&streams[index], folder_of(path)).ok().context(BROKEN)?;
    ensure!(
        on_disk.settings == saved.settings && on_disk.bypass == saved.bypass,
        "this stream's settings have been edited in it; reload the daemon first"
    );
    let (spelling, text) = Spelling::of(&bytes);
    // The parser's message would quote a line, which may hold a password.
    let mut document: DocumentMut = text.parse().map_err(|_| anyhow!("it cannot be edited"))?;
    edit(&mut document, index, saved, live)?;
    replace(&path.canonicalize()?, &spelling.encode(&document.to_string()))
}

pub(super) fn edit(document: &mut DocumentMut, index: usize, saved: &Tuning, live: &Tuning) -> Result<()> {
    let table = document.get_mut("stream").and_then(|streams| streams.get_mut(index)?.as_table_like_mut());
    let (table, settings) = (table.context("it no longer has this stream")?, &live.settings);
    for key in live.differences(saved) {
        match (key, &live.preset) {
            ("chain", Some(preset)) => set(table, ["preset", "chain"], preset.into()),
            ("chain", None) => set(table, ["chain", "preset"], settings.chain.to_string().into()),
            ("region", _) => set(table, [key; 2], settings.region.to_string().into()),
            ("marks", _) => set(table, [key; 2], settings.marks_in_force().to_string().into()),
            _ => set(table, [key; 2], live.bypass.into()),
        }
    }
    Ok(())
}

/// The key takes the place and the comments of its own old entry, or of its `rival`'s.
fn set(table: &mut dyn TableLike, [key, rival]: [&str; 2], mut value: Value) {
    let entries = table.iter().filter_map(|(name, item)| Some((table.key(name)?.clone(), item.clone())));
    let mut entries: Vec<(Key, Item)> = entries.collect();
    match entries.iter_mut().find(|(name, _)| [key, rival].contains(&name.get())) {
        Some((name, item)) => {
            *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            (*name, *item) = (Key::new(key).with_leaf_decor(name.leaf_decor().clone()), value.into());
        }
        None => entries.push((Key::new(key), value.into())),
    }
    table.clear();
    for (name, item) in entries {
        table.entry_format(&name).or_insert(item);
    }
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let (old, folder) = (path.metadata()?, folder_of(path));
    ensure!(old.is_file() && !old.permissions().readonly(), "it is read-only");
    let new = tempfile::Builder::new().prefix(".despeckle-").tempfile_in(folder);
    let mut new = new.map_err(|error| anyhow!("its folder cannot be written: {}", error.kind()))?;
    new.write_all(bytes)?;
    // Only root can give a file away. In a group of ours, it must not be open to more people than it was.
    let chown = |owner| std::os::unix::fs::fchown(new.as_file(), owner, Some(old.gid()));
    let has_its_group = chown(Some(old.uid())).or_else(|_| chown(None)).is_ok();
    let mode = if has_its_group { old.mode() } else { old.mode() & !0o070 | (old.mode() & 0o007) << 3 };
    new.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    new.as_file().sync_all()?;
    new.persist(path).map_err(|failure| failure.error)?;
    Ok(std::fs::File::open(folder)?.sync_all()?)
}
