//! The network's shape and weights. `scripts/speckle_fit` makes the weights.
//!
//! It is a U-Net of 3x3 convolutions on cells of 2x2 samples. Each level has half the cells of the
//! one before, each way. On the way down, a layer reads the means of 2x2 cells. On the way up, it
//! reads the bilinear enlargement of the layer before, plus the last result on its own level.

use std::sync::LazyLock;

use super::Grid;

/// Four samples, as standard deviations above their surroundings, and the cell's brightness.
pub(super) const INPUTS: usize = 5;
/// Cells on the side of a block. The surroundings are interpolated between the blocks' means.
pub(super) const BLOCK: usize = 16;
/// Beyond this many standard deviations above black, brightness tells nothing more about the noise.
pub(super) const BRIGHT: f32 = 5.0;

/// Each layer's level and outputs. All but the last are rectified. The last gives what to add to
/// each of a cell's samples.
const SHAPE: [(usize, usize); 13] = [
    (0, 8),
    (1, 16),
    (1, 16),
    (2, 24),
    (2, 24),
    (3, 32),
    (3, 24),
    (2, 24),
    (2, 16),
    (1, 16),
    (1, 8),
    (0, 8),
    (0, 4),
];
const DEEPEST: usize = 3;

pub(super) static WEIGHTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    include_bytes!("weights.bin").as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
});

#[derive(Clone, Copy)]
pub(super) enum Source {
    Same,
    Halved,
    /// With the number of the layer whose result is added.
    Doubled(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub level: usize,
    pub inputs: usize,
    /// A multiple of 4.
    pub outputs: usize,
    pub source: Source,
    pub rectified: bool,
    /// Where its weights start in [`WEIGHTS`]: by input, row, column and output, and then a bias
    /// for each output.
    pub start: usize,
}

pub(super) static LAYERS: LazyLock<Vec<Layer>> = LazyLock::new(|| {
    let (mut before, mut inputs, mut start) = (0, INPUTS, 0);
    let layer = |(index, (level, outputs)): (usize, (usize, usize))| {
        let source = match SHAPE[..index].iter().rposition(|earlier| earlier.0 == level) {
            _ if level == before => Source::Same,
            None => Source::Halved,
            Some(skip) => Source::Doubled(skip),
        };
        let layer = Layer { level, inputs, outputs, source, rectified: index + 1 < SHAPE.len(), start };
        (before, inputs, start) = (level, outputs, start + layer.weight_count());
        layer
    };
    SHAPE.into_iter().enumerate().map(layer).collect()
});

impl Layer {
    /// With the biases.
    pub fn weight_count(self) -> usize {
        (9 * self.inputs + 1) * self.outputs
    }

    /// The weights, and the biases.
    pub fn weights(self) -> (&'static [f32], &'static [f32]) {
        WEIGHTS[self.start..][..self.weight_count()].split_at(9 * self.inputs * self.outputs)
    }
}

/// The cells on a level. Empty ones pad the grid so that every level halves exactly.
pub(super) fn cells(grid: Grid, level: usize) -> [usize; 2] {
    grid.size.map(|samples| samples.div_ceil(2).next_multiple_of(1 << DEEPEST) >> level)
}

pub(super) fn blocks(grid: Grid) -> [usize; 2] {
    grid.size.map(|samples| samples.div_ceil(2 * BLOCK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_fit_the_layers() {
        let last = LAYERS[LAYERS.len() - 1];
        assert_eq!(last.start + last.weight_count(), WEIGHTS.len());
        assert!(WEIGHTS.iter().all(|weight| weight.abs() < 100.0));
        for layer in LAYERS.iter() {
            assert!(layer.outputs.is_multiple_of(4) && layer.level <= DEEPEST);
            if let Source::Doubled(skip) = layer.source {
                assert_eq!(LAYERS[skip].outputs, layer.inputs);
            }
        }
    }
}
