//! The index of a batch.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use despeckle_system::pattern::folder_of;
use despeckle_system::{OutputFile, OverwriteGuard, Staging};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::json;

use super::html::{self, VERSION};
use super::page::read_summary;

/// All that could mean something in a URL, such as the colon of a scheme.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// What became of one file of a batch.
pub enum Entry {
    /// It has this page, which this run or an earlier one wrote.
    Reviewed(PathBuf),
    Failed(String),
    Skipped(String),
}

/// Writes the index of a batch: each input's name, and what became of it.
pub fn index(path: &Path, guard: &OverwriteGuard, entries: &[(String, Entry)]) -> Result<Staging> {
    let mut file = OutputFile::create(path, guard)?;
    let folder = resolved(folder_of(path))?;
    let about = json!({ "version": VERSION, "despeckle": env!("CARGO_PKG_VERSION") });
    file.write(format_args!("{}{}{}\n", html::INDEX, html::block("about", &about), html::begin("entries")))?;
    for (name, entry) in entries {
        let unreviewed = |state, why: &str| json!({ "name": name, "state": state, "why": why });
        let line = match entry {
            Entry::Reviewed(page) => match read_summary(page) {
                Ok(summary) => {
                    let link = link(&folder, &resolved(page)?);
                    json!({ "name": name, "state": "reviewed", "link": link, "summary": summary })
                }
                Err(error) => {
                    unreviewed("failed", &format!("its page cannot be read: {}: {error}", page.display()))
                }
            },
            Entry::Failed(why) => unreviewed("failed", why),
            Entry::Skipped(why) => unreviewed("skipped", why),
        };
        file.write(format_args!("{}\n", html::inert(&line)))?;
    }
    file.write(format_args!("{}\n", html::END))?;
    file.close()
}

/// Absolute and without `..`. Like a browser, it goes by the names and follows no link.
fn resolved(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            name => resolved.push(name),
        }
    }
    Ok(resolved)
}

/// The relative URL of `page` from `folder`.
fn link(folder: &Path, page: &Path) -> String {
    let shared = folder.iter().zip(page).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".to_owned());
    let down = page.iter().skip(shared).map(|name| percent_encode(name.as_bytes(), RESERVED).to_string());
    up.chain(down).join("/")
}
