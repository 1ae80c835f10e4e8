//! The index of a batch.

use std::path::{Path, PathBuf};

use anyhow::Result;
use despeckle_system::pattern::folder_of;
use despeckle_system::{OutputFile, OverwriteGuard, Staging};
use serde_json::json;

use super::html::{self, VERSION};
use super::links::{link, resolved};
use super::page::read_summary;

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
