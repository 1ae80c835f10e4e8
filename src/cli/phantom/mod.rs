//! `despeckle phantom`.

mod disk;
mod outputs;
mod source;
mod track;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use despeckle_engine::Error;
use despeckle_engine::device::Device;
use despeckle_lab::phantom::octree::file::Contents;
use despeckle_lab::phantom::octree::{OctreeBuilder, Voxel};
use despeckle_lab::phantom::{AnatomyParams, Label};
use despeckle_system::OverwriteGuard;
use serde_json::{Map, json};
pub(super) use track::track;

use self::outputs::Outputs;
use self::source::Source;
use super::options::{DeviceOption, with_fallback};
use super::stopwatch::Stopwatch;
use super::{note, print, progress};

/// Voxels are made and written about this many at a time.
const SUB_VOLUME: usize = 32 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("results").required(true).multiple(true))]
pub(super) struct Args {
    /// Labels as .nii, .nii.gz, .mha, .mhd or .nrrd, or the octree alone as .octree; may repeat
    #[arg(short, long, value_name = "VOLUME", group = "results")]
    output: Vec<PathBuf>,
    /// Draw three orthogonal sections
    #[arg(long, value_name = "FILE.png", group = "results")]
    preview: Option<PathBuf>,
    /// Print the size, each tissue's volume and each step's time
    #[arg(long, group = "results")]
    json: bool,
    /// The breast's volume, from 20 to 3000
    #[arg(long, value_name = "V", default_value_t = AnatomyParams::USUAL_ML, value_parser = parse_volume)]
    volume_ml: f64,
    /// A voxel's side, from 12.5 to 400
    #[arg(long, value_name = "S", default_value = "200")]
    voxel_um: Voxel,
    /// Masses and cysts, in turn; up to 8
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(AnatomyParams::MOST_LESIONS)))]
    lesions: u32,
    /// The same seed gives the same breast, at any voxel size and on any device
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Read a saved octree, instead of making one
    #[arg(long, value_name = "FILE.octree", conflicts_with_all = ["volume_ml", "voxel_um", "lesions", "seed"])]
    from: Option<PathBuf>,
    /// Only the slices from A up to, but without, B
    #[arg(long, value_name = "A..B", value_parser = parse_slices)]
    slices: Option<Range<usize>>,
    #[command(flatten)]
    device: DeviceOption,
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
}

fn parse_volume(text: &str) -> Result<f64, String> {
    let (least, most) = AnatomyParams::VOLUMES_ML.into_inner();
    let volume = text.parse().ok().filter(|volume| AnatomyParams::VOLUMES_ML.contains(volume));
    volume.ok_or_else(|| format!("a breast is {least} to {most} ml"))
}

fn parse_slices(text: &str) -> Result<Range<usize>, &'static str> {
    let slices = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    slices.filter(|slices| !slices.is_empty()).ok_or("slices are A..B with A below B, as in 100..164")
}

/// What was made, and how long each step took.
#[derive(Default)]
struct BuildStats {
    nodes: u64,
    voxels: [u64; Label::COUNT],
    octree: Stopwatch,
    voxelise: Stopwatch,
    write: Stopwatch,
}

pub(super) fn run(args: &Args) -> Result<()> {
    with_fallback(&args.device.open()?, |lanes| run_on(args, lanes.first()))
}

fn run_on(args: &Args, device: &Device) -> Result<()> {
    let (mut builder, mut stats) = (OctreeBuilder::new(device)?, BuildStats::default());
    let params = AnatomyParams { volume_ml: args.volume_ml, lesions: args.lesions, seed: args.seed };
    let mut source = stats.octree.time(|| match &args.from {
        Some(path) => Source::open(path),
        None => Ok(Source::new(params, args.voxel_um)),
    })?;
    let held = source.contents.slices.clone();
    let slices = args.slices.clone().unwrap_or(held.clone());
    ensure!(
        held.start <= slices.start && slices.end <= held.end,
        Error::Setting(format!("{} has the slices {held:?}, and so not {slices:?}", source.name()))
    );
    let contents = Contents { slices, ..source.contents.clone() };
    let guard = OverwriteGuard::new(args.overwrite, &args.from);
    let mut outputs = Outputs::create(&args.output, args.preview.as_deref(), &guard, &contents)?;

    let Contents { grid, slices, .. } = &contents;
    let name = outputs.paths().next().unwrap_or(Path::new("phantom"));
    let bar = progress::bar(name, Some(slices.len() as u64));
    let (mut words, mut voxels) = (Vec::new(), Vec::new());
    for index in grid.layers(slices) {
        stats.octree.time(|| source.fill(&mut builder, index, &mut words))?;
        stats.nodes += 8 * words.len() as u64;
        stats.write.time(|| outputs.add_words(&words))?;
        let layer = stats.voxelise.time(|| source.link(index, words))?;
        stats.voxels.iter_mut().zip(layer.label_counts()).for_each(|(sum, count)| *sum += count);
        outputs.draw(&layer);
        let (share, step) = (layer.share_of(slices), (SUB_VOLUME / grid.slice_len()).max(1));
        for start in share.clone().step_by(step) {
            let part = start..share.end.min(start + step);
            if outputs.wants_voxels() {
                stats.voxelise.time(|| builder.voxelise(&layer, part.clone(), &mut voxels))?;
                stats.write.time(|| outputs.add_voxels(&voxels))?;
            }
            bar.inc(part.len() as u64);
            bar.set_message(format!("slice {}", part.end));
        }
        words = layer.into_words();
    }
    drop(bar);
    stats.write.time(|| outputs.finish())?;
    report(args, &contents, &stats, &device.describe())
}

fn report(args: &Args, contents: &Contents, stats: &BuildStats, device: &str) -> Result<()> {
    let Contents { grid, slices, .. } = contents;
    let millilitres = |voxels: u64| (voxels as f64 * grid.voxel.millimetres().powi(3)).round() / 1000.0;
    // The census goes by whole layers, so it says nothing of a slab.
    let volume = (slices.len() == grid.size[2]).then(|| millilitres(stats.voxels[1..].iter().sum()));
    if !args.json {
        volume.inspect(|volume| note(format_args!("the breast holds {volume:.1} ml")));
        return Ok(());
    }
    let tissues = Label::NAMES.into_iter().zip(stats.voxels).skip(1);
    let tissues = Map::from_iter(tissues.map(|(name, voxels)| (name.into(), millilitres(voxels).into())));
    print(json!({
        "version": 1,
        "device": device,
        "size": grid.size,
        "slices": [slices.start, slices.end],
        "voxel_um": grid.voxel.micrometres(),
        "volume_ml": volume,
        "tissues_ml": volume.map(|_| tissues),
        "nodes": stats.nodes,
        "seconds": {
            "octree": stats.octree.0.as_secs_f64(),
            "voxelise": stats.voxelise.0.as_secs_f64(),
            "write": stats.write.0.as_secs_f64(),
        },
        "octree_includes_copy_to_host": true,
    }))
}
