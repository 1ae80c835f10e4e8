//! The folders of a batch's masks and results. One that lies in the input is not read as part of it, so it must
//! not be the user's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::Error;

use super::shard::digest;
use super::{Args, records};

/// Refuses `folder` if it is in an input and holds files, unless this archive has made them.
pub(super) fn check(args: &Args, folder: &Path) -> Result<()> {
    let has_files = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    ensure!(
        !has_files || !is_in_input(args, folder) || marker(args, folder)?.exists(),
        Error::Setting(format!(
            "{} holds files of the input, so name a new folder for masks and results",
            folder.display()
        ))
    );
    Ok(())
}

/// Notes that the archive writes in `folder`.
pub(super) fn claim(args: &Args, folder: &Path) -> Result<()> {
    if !is_in_input(args, folder) {
        return Ok(());
    }
    let marker = marker(args, folder)?;
    let note = || {
        std::fs::create_dir_all(args.output.join(records::FOLDER)).and_then(|()| std::fs::write(&marker, ""))
    };
    note().with_context(|| marker.display().to_string())
}

fn is_in_input(args: &Args, folder: &Path) -> bool {
    let nearest = folder.ancestors().find_map(|place| Path::new(".").join(place).canonicalize().ok());
    let inputs =
        args.inputs.iter().filter(|input| input.is_dir()).filter_map(|input| input.canonicalize().ok());
    nearest.is_some_and(|nearest| inputs.into_iter().any(|input| nearest.starts_with(input)))
}

fn marker(args: &Args, folder: &Path) -> Result<PathBuf> {
    let place = pathdiff::diff_paths(std::path::absolute(folder)?, std::path::absolute(&args.output)?);
    Ok(args.output.join(records::FOLDER).join(format!("{:016x}.folder", digest(&place.unwrap_or_default()))))
}
