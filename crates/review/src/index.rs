//! The index of a batch. It adds to the index that it replaces, so it lists all that has a page.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use despeckle_system::pattern::folder_of;
use despeckle_system::{OutputFile, OverwriteGuard, Staging};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::html::{self, VERSION};
use super::links::{link, resolved};
use super::page::read_summary;

/// One file of a batch.
pub struct Entry {
    pub name: String,
    /// Tells it from a file of the same name in another input folder.
    pub source: String,
    pub state: EntryState,
}

pub enum EntryState {
    /// It has this page, which this run or an earlier one wrote.
    Reviewed(PathBuf),
    /// Its output was left as it was, so its page still holds.
    Refused(String),
    Failed(String),
    Skipped(String),
}

/// An entry as the index holds it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Line {
    name: String,
    /// The first release wrote none.
    source: Option<String>,
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "Value::is_null")]
    summary: Value,
}

/// Whether a file is a clip's page, and whole.
pub fn is_page(path: &Path) -> bool {
    path.is_file() && read_summary(path).is_ok()
}

/// Writes the index of a batch: each input's name, and what became of it.
pub fn index(path: &Path, guard: &OverwriteGuard, entries: impl Iterator<Item = Entry>) -> Result<Staging> {
    let mut file = OutputFile::create(path, guard)?;
    let folder = resolved(folder_of(path))?;
    let page = |link: &str| folder.join(OsStr::from_bytes(&Vec::from_iter(percent_decode_str(link))));
    let mut earlier = read_lines(path);
    earlier.retain(|line| line.link.as_deref().is_none_or(|link| page(link).is_file()));
    let lines = merge(earlier, entries, &folder)?;

    let about = json!({ "version": VERSION, "despeckle": env!("CARGO_PKG_VERSION") });
    file.write(format_args!("{}{}{}\n", html::INDEX, html::block("about", &about), html::begin("entries")))?;
    for mut line in lines {
        if let Some(page) = line.link.as_deref().map(page) {
            match read_summary(&page) {
                Ok(summary) => line.summary = summary,
                Err(error) => {
                    let why = Some(format!("its page cannot be read: {}: {error}", page.display()));
                    line = Line { state: "failed".into(), why, link: None, ..line };
                }
            }
        }
        file.write(format_args!("{}\n", html::inert(&json!(line))))?;
    }
    file.write(format_args!("{}\n", html::END))?;
    file.close()
}

/// Nothing, unless the file is an index.
fn read_lines(path: &Path) -> Vec<Line> {
    let lines =
        File::open(path).into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let begin = html::begin("entries");
    lines
        .skip_while(|line| *line != begin)
        .skip(1)
        .map_while(|line| serde_json::from_str(&line).ok())
        .collect()
}

/// The `earlier` lines that still hold and the lines of `entries`, by name. Links start from `folder`.
fn merge(earlier: Vec<Line>, entries: impl Iterator<Item = Entry>, folder: &Path) -> Result<Vec<Line>> {
    let mut by_name = HashMap::<_, Vec<Line>>::new();
    earlier.into_iter().for_each(|line| by_name.entry(line.name.clone()).or_default().push(line));
    let mut lines = Vec::new();
    for Entry { name, source, state } in entries {
        let namesakes = by_name.entry(name.clone()).or_default();
        let own = namesakes.iter().position(|line| line.source.as_ref().is_none_or(|known| *known == source));
        let reviewed = own.map(|at| namesakes.remove(at)).filter(|line| line.link.is_some());
        let line = |state: &str, why, link| Line {
            name,
            source: Some(source),
            state: state.into(),
            why,
            link,
            summary: Value::Null,
        };
        lines.push(match (state, reviewed) {
            (EntryState::Reviewed(page), _) => line("reviewed", None, Some(link(folder, &resolved(&page)?))),
            (EntryState::Refused(_), Some(reviewed)) => reviewed,
            (EntryState::Failed(why) | EntryState::Skipped(why), Some(reviewed)) => {
                Line { why: Some(why), ..reviewed }
            }
            (EntryState::Refused(why) | EntryState::Failed(why), None) => line("failed", Some(why), None),
            (EntryState::Skipped(why), None) => line("skipped", Some(why), None),
        });
    }
    let links: HashSet<_> = lines.iter().filter_map(|line| line.link.clone()).collect();
    let holds = |line: &Line| line.link.as_ref().is_none_or(|link| !links.contains(link));
    lines.extend(by_name.into_values().flatten().filter(holds));
    lines.sort_by(|a, b| (Path::new(&a.name), &a.source).cmp(&(Path::new(&b.name), &b.source)));
    Ok(lines)
}
