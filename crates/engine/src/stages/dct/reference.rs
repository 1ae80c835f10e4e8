//! The definition of `dct`, with no thought for speed.

use std::array::from_fn;

use itertools::iproduct;

use super::{APRON, CELL, COARSE, FINE, Shrinkage, WINDOW, mirrored, nearest_cells, temporal_settings};
use crate::ops::temporal::reference::Temporal;
use crate::ops::window::reference::Samples;
use crate::scene::{BASIS, BLOCK, Spectrum};
use crate::stage::{Reference, filter_reference};

type Block = [[f64; BLOCK]; BLOCK];

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |args, grey| {
        let input = Samples::of(args.area, grey);
        temporal.run(args.area, temporal_settings(args), grey);
        if let Some(shrinkage) = Shrinkage::of(args) {
            shrink(shrinkage, &input, &Samples::of(args.area, grey), grey);
        }
    })
}

/// A block that reaches outside the region gives up nothing.
fn shrink(shrinkage: Shrinkage, input: &Samples, pixels: &Samples, grey: &mut [f32]) {
    let [width, height] = pixels.size;
    let cells = [roughness(input, FINE), roughness(pixels, FINE), roughness(pixels, COARSE)];
    let mut losses = vec![0.0; grey.len()];
    for (row, column) in iproduct!(0..(height + APRON).div_ceil(2), 0..(width + APRON).div_ceil(2)) {
        let [left, top] = [column, row].map(|block| 2 * block as isize - APRON as isize);
        let at = |x: usize, y: usize| {
            pixels
                .at(mirrored(left + x as isize, width) as isize, mirrored(top + y as isize, height) as isize)
        };
        let block: [[_; BLOCK]; BLOCK] = from_fn(|y| from_fn(|x| at(x, y)));
        if block.as_flattened().contains(&None) {
            continue;
        }
        let sums = cells.each_ref().map(|cells| {
            let nearest = iproduct!(nearest_cells(row, cells.size[1]), nearest_cells(column, cells.size[0]));
            nearest.filter_map(|(y, x)| cells.at(x as isize, y as isize)).sum()
        });
        let block = block.map(|row| row.map(|level| level.unwrap_or_default().into()));
        let loss = loss(block, shrinkage.sharpness.map(|sharpness| sharpness / shrinkage.left(sums)));
        for (y, x) in iproduct!(0..BLOCK, 0..BLOCK) {
            let (column, row) = (left + x as isize, top + y as isize);
            if pixels.at(column, row).is_some() {
                losses[row as usize * width + column as usize] +=
                    f64::from(WINDOW[x] * WINDOW[y]) * loss[y][x];
            }
        }
    }
    grey.iter_mut().zip(losses).for_each(|(grey, loss)| *grey = (*grey - loss as f32).clamp(0.0, 255.0));
}

/// What one block gives up. It keeps its mean.
fn loss(block: Block, sharpness: [f32; 3]) -> Block {
    let basis = BASIS.map(|wave| wave.map(f64::from));
    let inverse = from_fn(|x| from_fn(|u| basis[u][x]));
    let coefficients = product(product(basis, block), inverse);
    let lost = from_fn(|v| {
        from_fn(|u| {
            let energy = coefficients[v][u].powi(2) * f64::from(sharpness[Spectrum::band(u, v)]);
            if u + v == 0 { 0.0 } else { coefficients[v][u] / (1.0 + energy.powi(3)) }
        })
    });
    product(product(inverse, lost), basis)
}

fn product(a: Block, b: Block) -> Block {
    from_fn(|row| from_fn(|column| (0..BLOCK).map(|i| a[row][i] * b[i][column]).sum()))
}

fn roughness(pixels: &Samples, lag: usize) -> Samples {
    const SIDE: isize = CELL as isize;
    let step = |x, y| Some(pixels.at(x, y)? - pixels.at(x + lag as isize, y)?);
    let mixed = |x, y| Some(step(x, y)? - step(x, y + lag as isize)?);
    Samples::from_fn(pixels.size.map(|side| side.div_ceil(CELL)), |x, y| {
        let boxes = iproduct!(0..SIDE, 0..SIDE).filter_map(|(dy, dx)| mixed(SIDE * x + dx, SIDE * y + dy));
        Some(boxes.map(|mixed| mixed * mixed).sum())
    })
}
