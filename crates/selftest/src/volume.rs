//! Growing and surfaces, against their plain references.

use anyhow::{Context, Result, ensure};
use despeckle_engine::device::Device;
use despeckle_lab::volume::grow::{Grower, Mask};
use despeckle_lab::volume::surface::{Marcher, MeshStats, Patch, Placement, Triangle};
use despeckle_lab::volume::{grow, surface};
use despeckle_system::interrupt;
use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

type Size = [usize; 3];

/// One grower runs them all, so that whatever a case leaves behind in it shows in the next.
pub(super) fn growing(device: &Device) -> Result<String> {
    // Around the width of a word, and of a block of words.
    let sizes = [
        [1, 1, 1],
        [1, 40, 1],
        [1, 1, 40],
        [63, 9, 1],
        [64, 7, 5],
        [65, 33, 9],
        [300, 200, 1],
        [129, 40, 30],
    ];
    let (mut grower, mut random, mut count) = (Grower::new(device)?, ChaCha8Rng::seed_from_u64(0), 0);
    // Regions wind the most near 0.31 in a volume, and near 0.59 in a picture.
    for (size, share, seeds) in iproduct!(sizes, [0.0, 0.33, 0.6, 0.97, 1.0], [1, 9]) {
        interrupt::check()?;
        let open = Vec::from_iter((0..size.iter().product()).map(|_| random.random_bool(share)));
        let seeds = Vec::from_iter((0..seeds).map(|_| size.map(|side| random.random_range(0..side))));
        grows_alike(&mut grower, &open, size, &seeds)
            .with_context(|| format!("{size:?}, {share} in range"))?;
        count += 1;
    }
    let side = 701;
    grows_alike(&mut grower, &spiral(side), [side, side, 1], &[[side - 1, 0, 0]]).context("a spiral")?;
    Ok(format!("{count} cases and a spiral; no voxel differs"))
}

/// Square rings one pixel wide, each cut and led into the next.
fn spiral(side: usize) -> Vec<bool> {
    let is_open = |(y, x): (usize, usize)| {
        let ring = x.min(y).min(side - 1 - x).min(side - 1 - y);
        (ring % 2 == 0) != (x == ring && y == ring + 1)
    };
    iproduct!(0..side, 0..side).map(is_open).collect()
}

fn grows_alike(grower: &mut Grower, open: &[bool], size: Size, seeds: &[Size]) -> Result<()> {
    let mut mask = Mask::new(size[0], size[1]);
    for slice in open.chunks(size[0] * size[1]) {
        mask.push(slice, |is_open| is_open);
    }
    let grown = grower.grow(mask, seeds)?.slices(1).concat();
    ensure!(grown == grow::reference::grow(open, size, seeds), "the region differs from the reference's");
    Ok(())
}

#[derive(Clone, Copy, Debug)]
enum Content {
    /// Every case of a cell, with ambiguous faces decided both ways.
    Noise,
    /// Voxels and saddles that equal the level.
    Ties,
    /// NaN, and the largest and smallest numbers.
    Extremes,
    /// The most vertices that a cell can have.
    Chequers,
}

impl Content {
    /// To be cut at 0.
    fn values(self, [width, height, depth]: Size, random: &mut impl Rng) -> Vec<f64> {
        const EXTREMES: [f64; 7] = [f64::NAN, f64::INFINITY, f64::MIN, 1e-300, -1e-40, 1.0, -1.0];
        let value = |(z, y, x): (usize, usize, usize)| match self {
            // The first voxel is inside, so that there is a surface.
            _ if x + y + z == 0 => 1.0,
            Self::Noise => random.random_range(-1.0..1.0),
            Self::Ties => random.random_range(-1..=1).into(),
            Self::Extremes => EXTREMES[random.random_range(0..EXTREMES.len())],
            Self::Chequers => random.random_range(0.1..1.0) * if (x + y + z) % 2 == 0 { 1.0 } else { -1.0 },
        };
        iproduct!(0..depth, 0..height, 0..width).map(value).collect()
    }
}

pub(super) fn surfaces(device: &Device) -> Result<String> {
    // Around the width of a warp, and the depth of a slab.
    let sizes = [[1, 1, 1], [1, 9, 2], [31, 3, 4], [32, 1, 31], [5, 4, 32], [70, 9, 6], [6, 5, 70]];
    let contents = [Content::Noise, Content::Ties, Content::Extremes, Content::Chequers];
    let (mut random, mut count, mut triangles) = (ChaCha8Rng::seed_from_u64(0), 0, 0);
    for (size, content) in iproduct!(sizes, contents) {
        interrupt::check()?;
        let handedness = if random.random() { 1.0 } else { -1.0 };
        let steps = [[0.1, 0.7, 0.0], [-0.9, 0.2, 0.1], [0.0, 0.3, 2.5 * handedness]];
        let placement = Placement::new([-90.0, 1260.0, 7.0], steps, size)?;
        let values = content.values(size, &mut random);
        let expected = surface::reference::march(&values, size, &placement, 0.0);
        ensure!(is_closed(&expected), "{size:?}, {content:?}: the reference's mesh is not closed");
        let least = Marcher::least_budget([size[0], size[1]]);
        for budget in [least, 3 * least, 1 << 30] {
            let marcher = Marcher::new(device, [size[0], size[1]], placement, 0.0, budget)?;
            marches_alike(marcher, values.chunks(size[0] * size[1]), &expected)
                .with_context(|| format!("{size:?}, {content:?}, in {budget} bytes"))?;
            count += 1;
        }
        triangles += expected.len();
    }
    Ok(format!("{count} cases; all {triangles} triangles are the same under each budget, and close up"))
}

fn marches_alike<'a>(
    mut marcher: Marcher<'_>,
    mut slices: impl Iterator<Item = &'a [f64]>,
    expected: &[Triangle],
) -> Result<()> {
    let (mut vertices, mut faces, mut measures) = (Vec::new(), Vec::new(), MeshStats::default());
    let mut sink = |patch: Patch<'_>| {
        vertices.extend_from_slice(patch.new_vertices());
        faces.extend(patch.faces());
        measures.add(patch);
        Ok(())
    };
    slices.try_for_each(|slice| marcher.push(slice, &mut sink))?;
    marcher.finish(&mut sink)?;
    let triangles = faces.iter().map(|face| Triangle(face.map(|index| vertices[index as usize])));
    ensure!(triangles.eq(expected.iter().copied()), "the triangles differ from the reference's");
    ensure!(vertices.iter().map(|vertex| vertex.map(f32::to_bits)).all_unique(), "two vertices coincide");
    ensure!(measures.volume > 0.0, "the mesh faces inward");
    Ok(())
}

/// Whether, once equal points are welded, each edge is used once in each direction.
fn is_closed(triangles: &[Triangle]) -> bool {
    let sides = |triangle: &Triangle| {
        let [a, b, c] = triangle.0.map(|point| point.map(f32::to_bits));
        [(a, b), (b, c), (c, a)]
    };
    let edges = Vec::from_iter(triangles.iter().flat_map(sides).sorted_unstable());
    edges.is_sorted_by(|a, b| a < b)
        && edges.iter().all(|&(a, b)| a != b && edges.binary_search(&(b, a)).is_ok())
}
