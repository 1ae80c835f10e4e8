//! `--copy-rest`. A copy needs no record, since its input shows whether it is up to date.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use despeckle_system::{OutputFile, OverwriteGuard, Staging, interrupt};

use super::records::FileStamp;

/// How much is copied between two looks for Ctrl-C.
const CHUNK: u64 = 64 << 20;

/// The copy has the input's time of change.
pub(super) fn stage(input: &Path, output: &Path, guard: &OverwriteGuard) -> Result<Staging> {
    let source = File::open(input).with_context(|| input.display().to_string())?;
    let mut copy = OutputFile::create(output, guard)?;
    let mut fill = || {
        let modified = source.metadata()?.modified()?;
        while io::copy(&mut (&source).take(CHUNK), copy.bytes())? > 0 {
            interrupt::check()?;
        }
        copy.bytes().flush()?;
        anyhow::Ok(copy.bytes().get_ref().set_modified(modified)?)
    };
    fill().with_context(|| format!("{}: cannot copy it to {}", input.display(), output.display()))?;
    copy.close()
}

/// Files of the same length and time of change are taken to be equal, and others are compared.
pub(super) fn is_copy(input: &Path, output: &Path) -> bool {
    let compare = || {
        let (input, output) = (File::open(input)?, File::open(output)?);
        if input.metadata()?.len() != output.metadata()?.len() {
            return Ok(false);
        }
        let pairs = BufReader::new(input).bytes().zip(BufReader::new(output).bytes());
        itertools::process_results(pairs.map(|(a, b)| io::Result::Ok(a? == b?)), |mut same| {
            same.all(|same| same)
        })
    };
    output.is_file() && (FileStamp::of(input) == FileStamp::of(output) || compare().unwrap_or(false))
}
