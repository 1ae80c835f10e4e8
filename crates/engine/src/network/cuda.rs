//! A network on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use despeckle_kernels as kernels;
use itertools::iproduct;

use super::{Layer, Network, Source};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch, TILE};
use crate::error::Result;

// These mirror `kernels/network.cu`.
/// Channels that are multiplied at once. A layer's inputs and outputs are padded with zeros to whole groups.
const GROUP: usize = 8;
const TILE_ROWS: [usize; 3] = [8, 4, 2];
/// Every card can give a block this much, and the widest layer needs no more.
const SHARED_BYTES: usize = 54 << 10;

/// Mirrors `Layer` there.
#[repr(C)]
struct Job {
    last: u64,
    skip: u64,
    weights: u64,
    result: u64,
    cells: [u32; 2],
    inputs: u32,
    outputs: u32,
    floor: f32,
    tile_rows: u32,
}

/// The kernels and the memory that a network runs in, on one stream.
pub(crate) struct Layers {
    network: &'static Network,
    /// For each kind of [`Source`].
    kernels: [Kernel; 3],
    multiprocessors: usize,
    layers: Vec<DeviceLayer>,
}

/// Buffers with their addresses, which are 0 at first.
#[derive(Default)]
struct DeviceLayer {
    weights: (Buffer, u64),
    result: (Buffer, u64),
}

impl Layer {
    /// For the tile's input, and for the weights that each warp multiplies it by.
    fn shared_bytes(&self, rows: usize) -> usize {
        let cells = (TILE[0] + 2) * (rows + 2);
        (self.inputs.next_multiple_of(GROUP) * cells + TILE[1] * 9 * GROUP * GROUP) * size_of::<f32>()
    }

    /// The weights by group of outputs, group of inputs, tap, output and input; and then the biases.
    fn packed(&self) -> Vec<u8> {
        let groups = |channels: usize| (0..channels).step_by(GROUP);
        let mut bytes = Vec::new();
        for (outputs, inputs, tap, output) in
            iproduct!(groups(self.outputs), groups(self.inputs), 0..9, 0..GROUP)
        {
            let weights: [[u8; 2]; GROUP] = std::array::from_fn(|input| {
                let (output, input) = (outputs + output, inputs + input);
                let is_real = output < self.outputs && input < self.inputs;
                if is_real { self.weights[(output * self.inputs + input) * 9 + tap] } else { [0; 2] }
            });
            bytes.extend_from_slice(weights.as_flattened());
        }
        bytes.extend_from_slice(bytemuck::cast_slice(&self.biases));
        bytes
    }
}

impl Layers {
    pub fn new(gpu: &Gpu, network: &'static Network) -> Result<Self> {
        let kernel = |source: &str| -> Result<_> {
            let function = gpu.function(&kernels::NETWORK, &format!("network_{source}"))?;
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED_BYTES as i32)?;
            Ok(function)
        };
        Ok(Self {
            network,
            kernels: [kernel("same")?, kernel("halved")?, kernel("doubled")?],
            multiprocessors: gpu.multiprocessors,
            layers: network.layers.iter().map(|_| DeviceLayer::default()).collect(),
        })
    }

    /// Returns the address of the last layer's result. It and `features` are stored by channel, row and
    /// column of `cells`.
    pub fn queue(&mut self, stream: &Arc<CudaStream>, cells: [usize; 2], features: u64) -> Result<u64> {
        let mut last = features;
        for (index, layer) in self.network.layers.iter().enumerate() {
            let size = layer.size(cells);
            let (source, skip) = match layer.source {
                Source::Same => (0, 0),
                Source::Halved => (1, 0),
                Source::Doubled(skip) => (2, self.layers[skip].result.1),
            };
            let (tile_rows, launch) = self.launch(layer, size);
            let DeviceLayer { weights, result } = &mut self.layers[index];
            if weights.1 == 0 {
                weights.1 = weights.0.upload(stream, &layer.packed())?;
            }
            result.1 = result.0.reserve(stream, size[0] * size[1] * layer.outputs * size_of::<f32>())?;
            let job = Job {
                last: std::mem::replace(&mut last, result.1),
                skip,
                weights: weights.1,
                result: result.1,
                cells: size.map(|side| side as u32),
                inputs: layer.inputs as u32,
                outputs: layer.outputs as u32,
                floor: layer.floor,
                tile_rows: tile_rows as u32,
            };
            // SAFETY: `Job` matches the kernel's argument, and each array has room for its level.
            unsafe { launch.queue(stream, &self.kernels[source], job) }?;
        }
        Ok(last)
    }

    /// The tallest tiles that fit in shared memory and still fill the card. All give the same sums.
    fn launch(&self, layer: &Layer, cells: [usize; 2]) -> (usize, Launch) {
        let tiles = |rows: usize| [cells[0].div_ceil(TILE[0]), cells[1].div_ceil(rows)];
        let suits = |&rows: &usize| {
            layer.shared_bytes(rows) <= SHARED_BYTES
                && tiles(rows)[0] * tiles(rows)[1] >= 2 * self.multiprocessors
        };
        let rows = TILE_ROWS.into_iter().find(suits).unwrap_or(TILE_ROWS[TILE_ROWS.len() - 1]);
        (rows, Launch::new(tiles(rows), TILE).sharing(layer.shared_bytes(rows)))
    }
}
