//! The small convolutional networks, on the CPU and on CUDA. `training/` makes their weights.
//!
//! Each is a U-Net of 3x3 convolutions on a grid of cells. Each level has half the cells of the one
//! before, each way. On the way down, a layer reads the means of 2x2 cells. On the way up, it reads the
//! bilinear enlargement of the layer before, plus the last result on its own level. All layers but the
//! last are rectified.

pub mod cpu;
pub mod cuda;
pub mod reference;

use std::sync::{LazyLock, OnceLock};

use half::f16;
use safetensors::{Dtype, SafeTensors};

/// Outputs that are computed together. Every layer has a multiple of this many.
const GROUP: usize = 4;
/// In any one layer.
const MOST_INPUTS: usize = 64;
/// Mirrors `kernels/network.cu`.
const MOST_LAYERS: usize = 21;

pub static AREA: LazyLock<Network> =
    LazyLock::new(|| Network::embedded(include_bytes!("../../weights/area.safetensors")));
pub(crate) static MARKS: LazyLock<Network> =
    LazyLock::new(|| Network::embedded(include_bytes!("../../weights/marks.safetensors")));
pub(crate) static SPECKLE: LazyLock<Network> =
    LazyLock::new(|| Network::embedded(include_bytes!("../../weights/speckle.safetensors")));

pub struct Network {
    layers: Vec<Layer>,
}

#[derive(Clone, Copy)]
enum Source {
    Same,
    Halved,
    /// With the number of the layer whose result is added.
    Doubled(usize),
}

struct Layer {
    level: usize,
    inputs: usize,
    outputs: usize,
    source: Source,
    /// The least that an output can be.
    floor: f32,
    /// By output, input, row and column, as PyTorch has them. They stay in the file. They have 16 bits, which
    /// tensor cores multiply by exactly.
    weights: &'static [[u8; 2]],
    biases: Vec<f32>,
    /// The weights as the CPU's convolution takes them.
    transformed: OnceLock<Vec<[f32; GROUP]>>,
}

impl Network {
    fn embedded(file: &'static [u8]) -> Self {
        Self::parse(file).expect("the tests read every embedded file")
    }

    /// The file has `N.weight` and `N.bias` for layer N, and lists the layers' `levels` in its metadata.
    fn parse(file: &'static [u8]) -> Option<Self> {
        let (tensors, header) =
            (SafeTensors::deserialize(file).ok()?, SafeTensors::read_metadata(file).ok()?.1);
        let levels = header.metadata().as_ref()?.get("levels")?.split(',').map(|level| level.parse().ok());
        let levels: Vec<usize> = levels.collect::<Option<_>>()?;
        let floats = |name: String| {
            Some(
                tensors
                    .tensor(&name)
                    .ok()
                    .filter(|tensor| tensor.dtype() == Dtype::F16)?
                    .data()
                    .as_chunks()
                    .0,
            )
        };
        let layer = |(index, &level): (usize, &usize)| {
            let (weights, biases) = (floats(format!("{index}.weight"))?, floats(format!("{index}.bias"))?);
            let source = match levels[..index].iter().rposition(|&earlier| earlier == level) {
                _ if level == levels[index.saturating_sub(1)] => Source::Same,
                None => Source::Halved,
                Some(skip) => Source::Doubled(skip),
            };
            let (inputs, outputs) = (weights.len() / (9 * biases.len()), biases.len());
            let biases = biases.iter().copied().map(widen).collect();
            let floor = if index + 1 < levels.len() { 0.0 } else { f32::MIN };
            Some(Layer {
                level,
                inputs,
                outputs,
                source,
                floor,
                weights,
                biases,
                transformed: OnceLock::new(),
            })
        };
        Some(Self { layers: levels.iter().enumerate().map(layer).collect::<Option<_>>()? })
    }

    /// Channels in each cell of the input.
    pub fn inputs(&self) -> usize {
        self.layers[0].inputs
    }

    /// The grid for this many samples, at 2x2 to a cell. Empty cells pad it so that every level halves exactly.
    pub fn cells(&self, samples: [usize; 2]) -> [usize; 2] {
        let deepest = self.layers.iter().map(|layer| layer.level).max().unwrap_or(0);
        samples.map(|samples| samples.div_ceil(2).next_multiple_of(1 << deepest))
    }
}

impl Layer {
    /// The layer's own cells, when the input has these.
    fn size(&self, cells: [usize; 2]) -> [usize; 2] {
        cells.map(|side| side >> self.level)
    }

    #[inline(always)]
    fn kernel(&self, output: usize, input: usize) -> [f32; 9] {
        self.weights.as_chunks().0[output * self.inputs + input].map(widen)
    }
}

#[inline(always)]
fn widen(bytes: [u8; 2]) -> f32 {
    f16::from_le_bytes(bytes).to_f32_const()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_layers_fit_each_other_and_the_kernels() {
        for (network, ends) in [(&AREA, [8, 8]), (&MARKS, [5, 4]), (&SPECKLE, [6, 4])] {
            let (layers, last) = (&network.layers, network.layers.last().unwrap());
            assert_eq!(([network.inputs(), last.outputs], last.level), (ends, 0));
            assert!(layers.len() <= MOST_LAYERS);
            assert!(layers.windows(2).all(|pair| pair[0].outputs == pair[1].inputs));
            for layer in layers {
                assert!(layer.outputs.is_multiple_of(GROUP) && layer.inputs <= MOST_INPUTS);
                let weights = layer.weights.iter().copied().map(widen);
                assert!(weights.chain(layer.biases.clone()).all(|weight| weight.abs() < 100.0));
                if let Source::Doubled(skip) = layer.source {
                    assert_eq!(layers[skip].outputs, layer.inputs);
                }
            }
        }
    }
}
