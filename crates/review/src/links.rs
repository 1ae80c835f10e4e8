//! Relative links between an index and its pages.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// All that could mean something in a URL, such as the colon of a scheme.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Absolute and without `..`. Like a browser, it goes by the names and follows no link.
pub(super) fn resolved(path: &Path) -> Result<PathBuf> {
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
pub(super) fn link(folder: &Path, page: &Path) -> String {
    let shared = folder.iter().zip(page).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".to_owned());
    let down = page.iter().skip(shared).map(|name| percent_encode(name.as_bytes(), RESERVED).to_string());
    up.chain(down).join("/")
}
