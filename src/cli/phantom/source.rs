//! Where a phantom's layers come from: a generated anatomy, or a saved octree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_lab::phantom::octree::file::{Contents, Reader};
use despeckle_lab::phantom::octree::{Grid, Layer, OctreeBuilder, Voxel};
use despeckle_lab::phantom::{Anatomy, AnatomyParams};
use despeckle_system::interrupt;

pub(super) struct Source {
    pub contents: Contents,
    origin: Origin,
}

enum Origin {
    Made(Anatomy),
    Saved(Reader, PathBuf),
}

impl Source {
    pub fn new(params: AnatomyParams, voxel: Voxel) -> Self {
        let anatomy = Anatomy::new(params);
        let grid = Grid::around(&anatomy, voxel);
        let AnatomyParams { volume_ml, lesions, seed } = params;
        let comment = format!(
            "despeckle {} phantom volume-ml={volume_ml} voxel-um={} lesions={lesions} seed={seed}",
            env!("CARGO_PKG_VERSION"),
            voxel.micrometres()
        );
        Self { contents: Contents { grid, slices: 0..grid.size[2], comment }, origin: Origin::Made(anatomy) }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let reader = Reader::open(path).with_context(|| path.display().to_string())?;
        Ok(Self { contents: reader.contents.clone(), origin: Origin::Saved(reader, path.to_owned()) })
    }

    /// What a message calls it.
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::Made(_) => "the phantom".into(),
            Origin::Saved(_, path) => path.display().to_string(),
        }
    }

    /// Replaces `words` with those of layer `index`.
    pub fn fill(
        &mut self,
        builder: &mut OctreeBuilder<'_>,
        index: usize,
        words: &mut Vec<u32>,
    ) -> Result<()> {
        interrupt::check()?;
        match &mut self.origin {
            Origin::Made(anatomy) => Ok(builder.build(anatomy, &self.contents.grid, index, words)?),
            Origin::Saved(reader, path) => {
                reader.read(index, words).with_context(|| path.display().to_string())
            }
        }
    }

    pub fn link(&self, index: usize, words: Vec<u32>) -> Result<Layer> {
        let layer = Layer::new(self.contents.grid, index, words);
        layer.with_context(|| format!("{}: layer {index} is damaged", self.name()))
    }
}
