//! The definition of a network, with no thought for speed.

use itertools::iproduct;

use super::{Layer, Network, Source};

/// `features` and the result are stored by channel, row and column of `cells`.
pub fn run(network: &Network, cells: [usize; 2], features: Vec<f32>) -> Vec<f32> {
    let (mut last, mut earlier) = (features, Vec::<Vec<f32>>::new());
    for layer in &network.layers {
        let [width, height] = layer.size(cells);
        let input = iproduct!(0..layer.inputs, 0..height, 0..width).map(|(channel, y, x)| {
            let at = (channel * height + y) * width + x;
            match layer.source {
                Source::Same => last[at],
                Source::Halved => {
                    let fine = |(dy, dx)| last[(2 * (channel * height + y) + dy) * 2 * width + 2 * x + dx];
                    iproduct!(0..2, 0..2).map(fine).sum::<f32>() / 4.0
                }
                Source::Doubled(skip) => {
                    let coarse = |((row, down), (column, across)): ((usize, f32), (usize, f32))| {
                        down * across * last[(channel * height / 2 + row) * (width / 2) + column]
                    };
                    let enlarged: f32 = iproduct!(nearest(y, height), nearest(x, width)).map(coarse).sum();
                    earlier[skip + 1][at] + enlarged
                }
            }
        });
        let result = convolve(layer, [width, height], &input.collect::<Vec<_>>());
        earlier.push(std::mem::replace(&mut last, result));
    }
    last
}

/// The two cells of the level below that a place lies between, and their shares.
fn nearest(place: usize, len: usize) -> [(usize, f32); 2] {
    let other = if place.is_multiple_of(2) { place.saturating_sub(1) } else { (place + 1).min(len - 1) };
    [(place / 2, 0.75), (other / 2, 0.25)]
}

fn convolve(layer: &Layer, [width, height]: [usize; 2], input: &[f32]) -> Vec<f32> {
    let mut result = Vec::new();
    for (output, &bias) in layer.biases.iter().enumerate() {
        let mut sums = vec![bias; width * height];
        for (channel, dy, dx) in iproduct!(0..layer.inputs, 0..3, 0..3) {
            let weight = layer.kernel(output, channel)[3 * dy + dx];
            // Beyond the grid, all is zero.
            for y in usize::from(dy == 0)..height.min(height + 1 - dy) {
                for x in usize::from(dx == 0)..width.min(width + 1 - dx) {
                    sums[y * width + x] +=
                        weight * input[(channel * height + y + dy - 1) * width + x + dx - 1];
                }
            }
        }
        result.extend(sums.into_iter().map(|sum| sum.max(layer.floor)));
    }
    result
}
