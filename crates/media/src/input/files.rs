//! Finds the files of an input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_system::pattern::Pattern;

use crate::formats::content::is_y4m_fifo;
use crate::formats::stack;
use crate::pipe;
use crate::structure::damage::DamageCache;

/// The files behind a path that the user gave.
pub struct Input {
    pub path: PathBuf,
    /// One file, or numbered stills in order.
    pub files: Vec<(u64, PathBuf)>,
    pub(super) damage: DamageCache,
    is_pipe: bool,
}

impl Input {
    pub fn find(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), files: list(path)?, damage: DamageCache::default(), is_pipe: false })
    }

    /// As [`Input::find`], but it also takes Y4M from standard input or a FIFO. Those can be opened only once.
    pub fn find_or_pipe(path: &Path) -> Result<Self> {
        Ok(Self { is_pipe: Self::names_pipe(path), ..Self::find(path)? })
    }

    pub fn names_pipe(path: &Path) -> bool {
        pipe::is_stdin(path) || is_y4m_fifo(path)
    }

    pub fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    /// Lists the files again, since numbered stills may have come or gone.
    pub fn refresh(&mut self) -> Result<()> {
        self.files = list(&self.path)?;
        Ok(())
    }

    /// Every file that is read for it.
    pub fn sources(&self) -> Vec<PathBuf> {
        if self.is_pipe {
            vec![if pipe::is_stdin(&self.path) { pipe::STDIN.into() } else { self.path.clone() }]
        } else if self.path.exists() {
            stack::sources(&self.path)
        } else {
            self.files.iter().map(|file| file.1.clone()).collect()
        }
    }
}

fn list(path: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let files = match Pattern::parse(path).filter(|_| !path.exists()) {
        Some(pattern) => pattern.existing().with_context(|| path.display().to_string())?,
        None => vec![(0, path.to_owned())],
    };
    ensure!(!files.is_empty(), "{}: no file matches this pattern", path.display());
    Ok(files)
}
