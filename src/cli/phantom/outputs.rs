//! The files that a phantom goes to, as its layers come.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::Error;
use despeckle_lab::phantom::Sections;
use despeckle_lab::phantom::octree::file::Contents;
use despeckle_lab::phantom::octree::{Layer, file};
use despeckle_media::VolumeFile;
use despeckle_media::stack::{Geometry, Header, Scalar};
use despeckle_system::pattern::has_extension;
use despeckle_system::{OutputFile, OverwriteGuard};
use image::codecs::png::PngEncoder;
use indicatif::DecimalBytes;
use itertools::Itertools;

use super::disk::ReservedSpace;
use crate::cli::{note, wrote};

pub(super) struct Outputs<'a> {
    volumes: Vec<(&'a Path, VolumeFile)>,
    octrees: Vec<(&'a Path, OutputFile)>,
    preview: Option<(&'a Path, OutputFile, Sections)>,
}

impl<'a> Outputs<'a> {
    /// States each output's size, once it is sure that all can be written.
    pub fn create(
        paths: &'a [PathBuf],
        preview: Option<&'a Path>,
        guard: &OverwriteGuard,
        contents: &Contents,
    ) -> Result<Self> {
        let refusal = |path: &Path, why: &str| Error::Setting(format!("{}: {why}", path.display()));
        if let Some(twice) = paths.iter().duplicates_by(|path| std::path::absolute(path).ok()).next() {
            bail!(refusal(twice, "it is named twice"));
        }
        let mut outputs = Self { volumes: Vec::new(), octrees: Vec::new(), preview: None };
        if let Some(path) = preview {
            ensure!(has_extension(path, &["png"]), refusal(path, "a preview is .png"));
            let sections = Sections::new(&contents.grid, contents.slices.clone());
            outputs.preview = Some((path, OutputFile::create(path, guard)?, sections));
        }
        let (mut reserved, mut sizes) = (ReservedSpace::default(), Vec::new());
        for path in paths {
            let (bytes, is_exact);
            if has_extension(path, &[file::EXTENSION]) {
                (bytes, is_exact) = (contents.grid.octree_bytes(&contents.slices), false);
                let mut octree = OutputFile::create(path, guard)?;
                file::write_head(octree.bytes(), contents).with_context(|| path.display().to_string())?;
                outputs.octrees.push((path, octree));
            } else {
                let why = "a phantom is .nii, .nii.gz, .mha, .mhd, .nrrd or .octree";
                ensure!(VolumeFile::knows(path), refusal(path, why));
                is_exact = !VolumeFile::is_compressed(path);
                bytes = if is_exact { voxel_bytes(contents) } else { compressed_bytes(contents) };
                outputs.volumes.push((path, VolumeFile::create(path, guard, header(contents))?));
            }
            // An estimate can be low, and .mha and .nrrd are copied once to put their header in front.
            let copies = if has_extension(path, &["mha", "nrrd"]) { 2 } else { 1 };
            reserved.add(path, if is_exact { bytes } else { copies * bytes * 3 / 2 })?;
            let about = if is_exact { "" } else { "about " };
            sizes.push(format!("; {} will take {about}{}", path.display(), DecimalBytes(bytes)));
        }
        let Contents { grid, slices, .. } = contents;
        let ([x, y, z], side) = (grid.size, grid.voxel.micrometres());
        let slab = if slices.len() < z { format!("slices {slices:?} of ") } else { String::new() };
        note(format_args!("{slab}{x}x{y}x{z} voxels of {side} µm{}", sizes.concat()));
        Ok(outputs)
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a Path> {
        let octrees = self.octrees.iter().map(|octree| octree.0);
        self.volumes.iter().map(|volume| volume.0).chain(octrees).chain(self.preview.iter().map(|it| it.0))
    }

    pub fn wants_voxels(&self) -> bool {
        !self.volumes.is_empty()
    }

    pub fn add_words(&mut self, words: &[u32]) -> Result<()> {
        self.octrees.iter_mut().try_for_each(|(path, octree)| {
            file::write_words(octree.bytes(), words).with_context(|| path.display().to_string())
        })
    }

    pub fn add_voxels(&mut self, voxels: &[u8]) -> Result<()> {
        self.volumes.iter_mut().try_for_each(|(_, volume)| volume.write(voxels))
    }

    pub fn draw(&mut self, layer: &Layer) {
        if let Some((.., sections)) = &mut self.preview {
            sections.add(layer);
        }
    }

    pub fn finish(self) -> Result<()> {
        for (path, volume) in self.volumes {
            volume.finish()?;
            wrote(path);
        }
        for (path, octree) in self.octrees {
            octree.close()?.commit()?;
            wrote(path);
        }
        if let Some((path, mut file, sections)) = self.preview {
            let encoded = sections.picture.write_with_encoder(PngEncoder::new(file.bytes()));
            encoded.with_context(|| path.display().to_string())?;
            file.close()?.commit()?;
            wrote(path);
        }
        Ok(())
    }
}

fn voxel_bytes(contents: &Contents) -> u64 {
    (contents.grid.slice_len() * contents.slices.len()) as u64
}

/// A fit to what deflate makes of whole breasts: finer voxels give longer runs.
fn compressed_bytes(contents: &Contents) -> u64 {
    let voxels = voxel_bytes(contents) as f64;
    (voxels * 0.12 * contents.grid.voxel.millimetres().sqrt()) as u64
}

/// The grid's axes are NIfTI's own, from its corner; a header's run to the left and the back.
fn header(contents: &Contents) -> Header {
    let Contents { grid, slices, comment } = contents;
    let side = grid.voxel.millimetres();
    let geometry = Geometry {
        origin: [-0.5, -0.5, slices.start as f64 + 0.5].map(|voxels| voxels * side),
        steps: [[-side, 0.0, 0.0], [0.0, -side, 0.0], [0.0, 0.0, side]],
        ..Geometry::default()
    };
    let mut header = Header::new(vec![grid.size[0], grid.size[1], slices.len()], Scalar::U8, geometry);
    header.sign(comment);
    header
}
