//! The phantom's octrees: against the CPU's, and their voxels against each voxel classified alone.

use anyhow::{Context, Result, anyhow, ensure};
use despeckle_engine::Lanes;
use despeckle_lab::phantom::octree::{Grid, Layer, OctreeBuilder, Voxel};
use despeckle_lab::phantom::{Anatomy, AnatomyParams, octree};
use despeckle_system::interrupt;

/// Millilitres, micrometres, and whether to build every layer or only the middle one. They give a
/// whole breast, lists of candidates that overflow, and trees of the greatest depth.
const CASES: [(f64, f64, bool); 3] = [(20.0, 400.0, true), (150.0, 330.5, false), (20.0, 87.5, false)];
/// Of each layer, the slices that are classified directly are this far apart. It is odd, to meet
/// both halves of each level's nodes.
const STRIDE: usize = 5;

/// One builder does every case, so that whatever one leaves in its buffers shows in the next.
pub(super) fn check(lanes: &Lanes) -> Result<String> {
    let cpu = Lanes::open(&"cpu".parse()?)?;
    let open = |lanes| Ok::<_, anyhow::Error>(OctreeBuilder::new(Lanes::first(lanes))?);
    let (mut builder, mut peer) = (open(lanes)?, lanes.has_gpu().then(|| open(&cpu)).transpose()?);
    let (mut nodes, mut voxels) = (0, 0);
    for (seed, (volume_ml, micrometres, is_whole)) in (0..).zip(CASES) {
        let anatomy = Anatomy::new(AnatomyParams { volume_ml, lesions: 2, seed });
        let grid = Grid::around(&anatomy, Voxel::from_micrometres(micrometres).map_err(|why| anyhow!(why))?);
        let middle = grid.size[2] / 2;
        for index in grid.layers(&if is_whole { 0..grid.size[2] } else { middle..middle + 1 }) {
            interrupt::check()?;
            let case = format!("layer {index} of {volume_ml} ml at {micrometres} µm, seed {seed}");
            let (mut words, mut expected) = (Vec::new(), Vec::new());
            builder.build(&anatomy, &grid, index, &mut words)?;
            if let Some(peer) = &mut peer {
                peer.build(&anatomy, &grid, index, &mut expected)?;
                ensure!(words == expected, "{case}: the octree is not the CPU's");
            }
            nodes += 8 * words.len();
            let layer = Layer::new(grid, index, words).context(case.clone())?;
            voxels += against_reference(&mut builder, &anatomy, &grid, &layer).context(case)?;
        }
    }
    let peer = if peer.is_some() { ", the same as the CPU's" } else { "" };
    Ok(format!("{nodes} nodes{peer}; {voxels} voxels equal their direct classification"))
}

/// Returns how many voxels were compared.
fn against_reference(
    builder: &mut OctreeBuilder<'_>,
    anatomy: &Anatomy,
    grid: &Grid,
    layer: &Layer,
) -> Result<usize> {
    // Not from the layer's start, as for a slab.
    let (held, mut voxels, mut compared) = (layer.slices(), Vec::new(), 0);
    let slices = held.start + held.len() / 8..held.end;
    builder.voxelise(layer, slices.clone(), &mut voxels)?;
    for (z, slice) in slices.zip(voxels.chunks(grid.slice_len())).step_by(STRIDE) {
        let expected = octree::reference(anatomy, grid, z);
        let wrong = slice.iter().zip(&expected).filter(|(label, expected)| label != expected).count();
        ensure!(wrong == 0, "{wrong} voxels of slice {z} differ from their direct classification");
        compared += slice.len();
    }
    Ok(compared)
}
