//! A layer's biases and weights, as the tensor cores load them.

use itertools::iproduct;

use super::tiling::{GROUP, TILE_X};
use crate::network::Layer;

/// Each input is two terms of a product: a half, and what that lacks. They take turns in fours.
const TERMS: [usize; 2 * GROUP] = [0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 6, 7];

/// What one group of outputs takes of [`packed`].
pub(super) fn group_bytes(layer: &Layer) -> usize {
    GROUP * (TILE_X * size_of::<f32>() + layer.inputs.div_ceil(GROUP) * 9 * TERMS.len() * size_of::<u16>())
}

/// For each group of outputs: the biases for each cell of a tile's row, and then the weights by group of
/// inputs, tap, term and output.
pub(super) fn packed(layer: &Layer) -> Vec<u8> {
    let groups = |channels: usize| (0..channels).step_by(GROUP);
    let mut bytes = Vec::new();
    for first in groups(layer.outputs) {
        let outputs = first..first + GROUP;
        for (_, output) in iproduct!(0..TILE_X, outputs.clone()) {
            bytes.extend(layer.biases.get(output).unwrap_or(&0.0).to_le_bytes());
        }
        for (inputs, tap, term, output) in iproduct!(groups(layer.inputs), 0..9, TERMS, outputs) {
            let input = inputs + term;
            let is_real = output < layer.outputs && input < layer.inputs;
            bytes.extend(if is_real {
                layer.weights[(output * layer.inputs + input) * 9 + tap]
            } else {
                [0; 2]
            });
        }
    }
    bytes
}
