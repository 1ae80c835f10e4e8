//! Meshes in binary STL and PLY, written as they are made.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::Error;
use despeckle_system::pattern::has_extension;
use despeckle_system::{OutputFile, OverwriteGuard, Spool, Staging};

use crate::volume::surface::Patch;

const STL_TITLE: usize = 80;
/// Of any count in a PLY header.
const MOST_DIGITS: usize = 10;

enum Format {
    Stl,
    /// All its vertices come first, so the faces wait here.
    Ply(Spool),
}

/// Nothing is left behind unless it is closed and committed. Its errors name the file.
pub struct MeshFile {
    file: OutputFile,
    path: PathBuf,
    format: Format,
    comment: String,
    vertices: u64,
    triangles: u64,
}

impl MeshFile {
    /// `comment` is one line of ASCII, which STL cuts at 80 characters.
    pub fn create(path: &Path, guard: &OverwriteGuard, comment: String) -> Result<Self> {
        ensure!(
            has_extension(path, &["stl", "ply"]),
            Error::Setting(format!("{}: a mesh is .stl or .ply", path.display()))
        );
        let file = OutputFile::create(path, guard)?;
        let begin = || {
            let format = if has_extension(path, &["ply"]) {
                Format::Ply(Spool::new(file.builder())?)
            } else {
                Format::Stl
            };
            let mut mesh = Self { file, path: path.to_owned(), format, comment, vertices: 0, triangles: 0 };
            mesh.write_header().map(|()| mesh)
        };
        begin().with_context(|| path.display().to_string())
    }

    pub fn write(&mut self, patch: Patch<'_>) -> Result<()> {
        self.vertices += patch.new_vertices().len() as u64;
        self.triangles += patch.faces().len() as u64;
        // Many readers take the counts as signed.
        let is_countable = i32::try_from(self.vertices.max(self.triangles)).is_ok();
        ensure!(is_countable, "{}: the mesh has more than 2^31 triangles", self.path.display());
        self.write_body(patch).with_context(|| self.path.display().to_string())
    }

    pub fn close(mut self) -> Result<Staging> {
        let mut complete = || {
            if let Format::Ply(faces) = &mut self.format {
                io::copy(&mut faces.read()?, self.file.bytes())?;
            }
            self.file.bytes().rewind()?;
            self.write_header()
        };
        complete().with_context(|| self.path.display().to_string())?;
        self.file.close()
    }

    /// Its length does not depend on the counts, so that it can be written again when they are known.
    fn write_header(&mut self) -> io::Result<()> {
        let Self { file, format, comment, vertices, triangles, .. } = self;
        let file = file.bytes();
        if let Format::Stl = format {
            write!(file, "{comment:STL_TITLE$.STL_TITLE$}")?;
            return file.write_all(&(*triangles as u32).to_le_bytes());
        }
        let padding = " ".repeat(2 * MOST_DIGITS - format!("{vertices}{triangles}").len());
        write!(
            file,
            "ply\nformat binary_little_endian 1.0\ncomment {comment}{padding}\n\
             element vertex {vertices}\nproperty float x\nproperty float y\nproperty float z\n\
             element face {triangles}\nproperty list uchar int vertex_indices\nend_header\n"
        )
    }

    fn write_body(&mut self, patch: Patch<'_>) -> io::Result<()> {
        let file = self.file.bytes();
        match &mut self.format {
            Format::Stl => patch.triangles().try_for_each(|triangle| {
                let ([a, b, c], normal) = (triangle.0, triangle.normal().map(|part| part as f32));
                let points = [normal, a, b, c].map(|point| point.map(f32::to_le_bytes));
                file.write_all(points.as_flattened().as_flattened())?;
                // The count of attribute bytes.
                file.write_all(&[0; 2])
            }),
            Format::Ply(faces) => {
                for vertex in patch.new_vertices() {
                    file.write_all(vertex.map(f32::to_le_bytes).as_flattened())?;
                }
                patch.faces().try_for_each(|face| {
                    faces.bytes().write_all(&[face.len() as u8])?;
                    faces.bytes().write_all(face.map(|index| (index as u32).to_le_bytes()).as_flattened())
                })
            }
        }
    }
}
