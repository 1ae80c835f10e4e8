//! The part of a phantom that `simulate` sweeps over.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use despeckle_engine::Lanes;
use despeckle_lab::phantom::octree::{OctreeBuilder, Voxel, file};
use despeckle_lab::phantom::{AnatomyParams, Track};
use despeckle_media::stack::{Scalar, SliceReader};

use super::source::Source;
use crate::cli::progress;

/// For `frames` frames, from a saved octree, a volume of labels, or else a new breast with lesions.
pub(in crate::cli) fn track(path: Option<&Path>, seed: u64, frames: u64, lanes: &Lanes) -> Result<Track> {
    let Some(path) = path else {
        return from_octree(Source::new(AnatomyParams::for_scanning(seed), Voxel::FINE), frames, lanes);
    };
    let track = if file::recognises(path) {
        from_octree(Source::open(path)?, frames, lanes)?
    } else {
        from_volume(path, frames).with_context(|| path.display().to_string())?
    };
    ensure!(track.meets_tissue(), "{}: the probe meets only air in its middle", path.display());
    Ok(track)
}

fn from_octree(mut source: Source, frames: u64, lanes: &Lanes) -> Result<Track> {
    let mut builder = OctreeBuilder::new(lanes.first())?;
    let (grid, held) = (source.contents.grid, source.contents.slices.clone());
    let bar = progress::bar(Path::new(&source.name()), None);
    Track::over_octree(&grid, &held, frames, |index| {
        bar.set_message(format!("layer {index}"));
        let mut words = Vec::new();
        source.fill(&mut builder, index, &mut words)?;
        source.link(index, words)
    })
}

fn from_volume(path: &Path, frames: u64) -> Result<Track> {
    let mut reader = SliceReader::open(path)?;
    let header = &reader.header;
    let is_labels = header.scalar == Scalar::U8 && header.channels == 1;
    let size = <[usize; 3]>::try_from(header.size.as_slice()).ok().filter(|_| is_labels);
    let size = size.context("a phantom has three axes, and a byte for each voxel")?;
    let rows_run_forward = header.geometry.steps[1][1] < 0.0;
    let mut track = Track::new(size, header.geometry.spacing(), rows_run_forward, frames)?;
    let wanted = track.slices();
    let end = wanted.last().map_or(0, |last| last + 1);
    let bar = progress::bar(path, Some(end as u64));
    for z in 0..end {
        let slice = reader.next_slice()?.context("it has too few slices")?;
        if wanted.contains(&z) {
            track.add(z, |x, y| slice[y * size[0] + x])?;
        }
        bar.inc(1);
        bar.set_message(format!("slice {z}"));
    }
    Ok(track)
}
