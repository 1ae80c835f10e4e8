//! The picture that `--preview` asks for.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::Error;
use despeckle_lab::vector::Vector;
use despeckle_lab::volume::surface::{MeshStats, Patch, Preview, Triangle};
use despeckle_system::pattern::has_extension;
use despeckle_system::{OutputFile, OverwriteGuard, Spool, Staging, interrupt};
use image::codecs::png::PngEncoder;

use crate::cli::progress;

/// Its errors name the file.
pub(super) struct PreviewFile {
    file: OutputFile,
    path: PathBuf,
    /// The view is fitted to the whole mesh, so nothing can be drawn before the end.
    triangles: Spool,
}

impl PreviewFile {
    pub fn create(path: &Path, guard: &OverwriteGuard) -> Result<Self> {
        ensure!(
            has_extension(path, &["png"]),
            Error::Setting(format!("{}: a preview is .png", path.display()))
        );
        let file = OutputFile::create(path, guard)?;
        let triangles = Spool::new(file.builder()).with_context(|| path.display().to_string())?;
        Ok(Self { file, path: path.to_owned(), triangles })
    }

    pub fn write(&mut self, patch: Patch<'_>) -> Result<()> {
        let written = patch
            .triangles()
            .try_for_each(|triangle| self.triangles.bytes().write_all(bytemuck::bytes_of(&triangle)));
        written.with_context(|| self.path.display().to_string())
    }

    /// `signs` turn the mesh's coordinates to LPS.
    pub fn close(mut self, mesh: &MeshStats, signs: Vector) -> Result<Staging> {
        self.draw(mesh, signs).with_context(|| self.path.display().to_string())?;
        self.file.close()
    }

    fn draw(&mut self, mesh: &MeshStats, signs: Vector) -> Result<()> {
        const STRIDE: u64 = 1 << 14;
        let bar = progress::bar(&self.path, Some(mesh.triangles)).with_message("drawing");
        let (mut preview, mut spool) = (Preview::new(mesh.bounds, signs), self.triangles.read()?);
        for done in 0..mesh.triangles {
            if done % STRIDE == 0 {
                interrupt::check()?;
                bar.set_position(done);
            }
            let mut triangle = Triangle([[0.0; 3]; 3]);
            spool.read_exact(bytemuck::bytes_of_mut(&mut triangle))?;
            preview.draw(triangle);
        }
        Ok(preview.picture().write_with_encoder(PngEncoder::new(self.file.bytes()))?)
    }
}
