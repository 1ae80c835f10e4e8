//! `despeckle surface`.

mod preview;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::device::Device;
use despeckle_lab::vector::Vector;
use despeckle_lab::volume::mesh::MeshFile;
use despeckle_lab::volume::surface::{Marcher, MeshStats, Patch, Placement, Sink};
use despeckle_media::{Content, stack};
use despeckle_system::{OverwriteGuard, Staging, interrupt};
use serde_json::json;

use self::preview::PreviewFile;
use super::options::{DeviceOption, with_fallback};
use super::stopwatch::Stopwatch;
use super::voxels::{Voxels, as_stored, number, show};
use super::{print, progress, wrote};

#[derive(clap::Args)]
pub(super) struct Args {
    /// NIfTI, MetaImage, NRRD, or a folder of DICOM slices
    volume: PathBuf,
    /// The surface encloses the stored values above this; 0.5 suits a mask
    #[arg(long, value_parser = number, allow_hyphen_values = true)]
    level: f64,
    /// The mesh, in millimetres: .stl, or .ply with shared vertices
    #[arg(short, long, value_name = "MESH")]
    output: PathBuf,
    /// Also draw the mesh from the front, the left and above
    #[arg(long, value_name = "FILE.png")]
    preview: Option<PathBuf>,
    /// Where x, y and z point [default: ras for NIfTI, lps for the rest]
    #[arg(long, ignore_case = true)]
    space: Option<Space>,
    /// The most memory for voxels and triangles, as in 64M or 2G; the mesh is the same at any
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = bytes)]
    memory: usize,
    #[command(flatten)]
    device: DeviceOption,
    /// Replace the outputs if they exist
    #[arg(long)]
    overwrite: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Space {
    /// To the patient's left, back and head, as in DICOM and ITK
    Lps,
    /// To the patient's right, front and head, as in NIfTI
    Ras,
}

impl Space {
    fn name(self) -> &'static str {
        match self {
            Self::Lps => "LPS",
            Self::Ras => "RAS",
        }
    }

    /// What turns its coordinates to LPS, and back.
    fn signs(self) -> Vector {
        match self {
            Self::Lps => [1.0, 1.0, 1.0],
            Self::Ras => [-1.0, -1.0, 1.0],
        }
    }
}

fn bytes(text: &str) -> Result<usize, String> {
    let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_uppercase().as_str() {
        "K" | "KB" | "KIB" => Some(10),
        "" | "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let size = number(count).ok().zip(shift).map(|(count, shift)| (count * f64::from(1 << shift)) as usize);
    size.filter(|&size| size > 0).ok_or_else(|| "expected a size, as in 64M or 2G".into())
}

pub(super) fn run(args: &Args) -> Result<()> {
    with_fallback(&args.device.open()?, |lanes| run_on(args, lanes.first()))
}

fn run_on(args: &Args, device: &Device) -> Result<()> {
    let name = args.volume.display();
    let is_other = args.volume.is_file() && Content::of(&args.volume).is_ok_and(|is| is != Content::Stack);
    ensure!(!is_other, "{name}: it is not a volume: NIfTI, MetaImage, NRRD, or a folder of DICOM slices");
    let mut voxels = Voxels::open(&args.volume)?;
    ensure!(voxels.header().size.len() > 2, "{name}: it is one picture, and a surface needs a volume");
    if let Some(why) = voxels.header().why_unmeasured() {
        bail!("{name}: {why}");
    }
    let space = args.space.unwrap_or(if voxels.header().is_nifti() { Space::Ras } else { Space::Lps });

    let guard = OverwriteGuard::new(args.overwrite, stack::sources(&args.volume));
    // 3D Slicer looks for `SPACE=`.
    let comment = format!(
        "SPACE={} mm, despeckle {} surface at {}",
        space.name(),
        env!("CARGO_PKG_VERSION"),
        args.level
    );
    let mut mesh = MeshFile::create(&args.output, &guard, comment)?;
    let mut preview = args.preview.as_deref().map(|path| PreviewFile::create(path, &guard)).transpose()?;

    let (mut measures, mut work, mut writing) =
        (MeshStats::default(), Stopwatch::default(), Stopwatch::default());
    let slabs = march(args, &mut voxels, space, device, &mut work, &mut |patch: Patch<'_>| {
        writing.time(|| {
            interrupt::check()?;
            measures.add(patch);
            mesh.write(patch)?;
            preview.as_mut().map_or(Ok(()), |preview| preview.write(patch))
        })
    })?;
    let preview = preview.map(|preview| preview.close(&measures, space.signs())).transpose()?;
    let files = [Some(mesh.close()?), preview];
    interrupt::check()?;
    files.into_iter().flatten().try_for_each(Staging::commit)?;
    voxels.warn("surface");
    for path in [&args.output].into_iter().chain(&args.preview) {
        wrote(path);
    }

    let MeshStats { vertices, triangles, area, volume, bounds, .. } = measures;
    if !args.json {
        let (area, volume, space) = (area / 1e2, volume / 1e3, space.name());
        return print(format_args!(
            "{triangles} triangles in {space}: {area:.2} cm², enclosing {volume:.3} ml"
        ));
    }
    print(json!({
        "version": 1,
        "vertices": vertices,
        "triangles": triangles,
        "area_mm2": area,
        "volume_mm3": volume,
        "space": space.name(),
        "bounds": bounds,
        "nan_voxels": voxels.nans,
        "memory_bytes": args.memory,
        "slabs": slabs,
        "device": device.describe(),
        "seconds": work.0.saturating_sub(writing.0).as_secs_f64(),
    }))
}

/// Gives the whole mesh to `sink`, and returns the number of slabs. `work` includes the sink's time.
fn march(
    args: &Args,
    voxels: &mut Voxels,
    space: Space,
    device: &Device,
    work: &mut Stopwatch,
    sink: Sink<'_>,
) -> Result<usize> {
    let (name, size @ [width, height, depth]) = (args.volume.display(), voxels.size);
    let stack::Header { geometry, scalar, .. } = *voxels.header();
    let (level, turn) =
        (as_stored(args.level, scalar), |lps: Vector| [0, 1, 2].map(|at| lps[at] * space.signs()[at]));
    let mut marcher = Placement::new(turn(geometry.origin), geometry.steps.map(turn), size)
        .and_then(|placement| Marcher::new(device, [width, height], placement, level, args.memory))
        .with_context(|| name.to_string())?;

    let bar = progress::bar(&args.volume, Some(depth as u64)).with_message("marching");
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    let is_met = |low, high| low <= level && level < high;
    while let Some(bytes) = voxels.next()? {
        work.time(|| {
            let values = scalar.values(&bytes);
            // The extremes serve only to explain a level that meets nothing.
            if !is_met(low, high) {
                [low, high] = widen([low, high], &values);
            }
            marcher.push(&values, sink)
        })?;
        bar.inc(1);
    }
    ensure!(low <= high, "{name}: every voxel is NaN");
    // An object with NaN all round it has a surface too.
    if !is_met(low, high) && (voxels.nans == 0 || high <= level) {
        let (side, [low, high]) =
            (if high > level { "all" } else { "none" }, [low, high].map(|end| show(end, scalar)));
        bail!(
            "{name}: the level {} meets nothing: the stored values run from {low} to {high}, {side} above it",
            args.level
        );
    }
    work.time(|| marcher.finish(sink))
}

/// Takes `values` into the least and the greatest so far, passing over NaN.
fn widen(extremes: [f64; 2], values: &[f64]) -> [f64; 2] {
    let [mut low, mut high] = extremes;
    for &value in values {
        // Rarely true, which makes this quicker than a chain of `min` and `max`.
        if value < low || value > high {
            (low, high) = (low.min(value), high.max(value));
        }
    }
    [low, high]
}
