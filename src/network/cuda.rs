//! A network on CUDA.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};
use itertools::iproduct;

use super::{GROUP, Layer, Network, Source};
use crate::device::cuda::{Buffer, Gpu, Kernels, Launch, TILE};
use crate::error::Result;

static KERNELS: Kernels = Kernels { name: "network", ptx: include_str!("../../kernels/ptx/network.ptx") };

// These mirror `kernels/network.cu`.
const THREAD_ROWS: [usize; 3] = [4, 2, 1];
const MOST_OUTPUTS_TO_A_BLOCK: usize = 32;
/// What every card gives a block without being asked.
const SHARED_BYTES: usize = 48 << 10;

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
}

/// The kernels and the memory that a network runs in, on one stream.
pub(crate) struct Layers {
    network: &'static Network,
    /// For each of [`THREAD_ROWS`], one for each kind of [`Source`].
    kernels: Vec<[CudaFunction; 3]>,
    multiprocessors: usize,
    layers: Vec<DeviceLayer>,
}

struct DeviceLayer {
    /// The outputs that one block makes.
    share: usize,
    /// With their addresses, which are 0 at first.
    weights: (Buffer, u64),
    result: (Buffer, u64),
}

impl Layer {
    /// For a block that makes `share` outputs, with `rows` rows to a thread.
    fn shared_bytes(&self, share: usize, rows: usize) -> usize {
        ((9 * self.inputs + 1) * share + self.inputs * (TILE[0] + 2) * (2 * rows + 2)) * size_of::<f32>()
    }

    /// For each block's share of the outputs: the weights by input, row, column and output, and the biases.
    fn in_shares(&self, share: usize) -> Vec<f32> {
        let mut floats = Vec::new();
        for outputs in (0..self.outputs).step_by(share).map(|first| first..first + share) {
            let taps = iproduct!(0..self.inputs, 0..9, outputs.clone());
            floats.extend(taps.map(|(input, tap, output)| self.kernel(output, input)[tap]));
            floats.extend(&self.biases[outputs]);
        }
        floats
    }
}

impl Layers {
    pub fn new(gpu: &Gpu, network: &'static Network) -> Result<Self> {
        let kernels = |rows: usize| {
            let kernel = |source: &str| gpu.function(&KERNELS, &format!("network_{source}_{rows}"));
            Ok([kernel("same")?, kernel("halved")?, kernel("doubled")?])
        };
        let on_device = |layer: &Layer| {
            let fits = |&share: &usize| {
                layer.outputs.is_multiple_of(share) && layer.shared_bytes(share, 1) <= SHARED_BYTES
            };
            let share = (GROUP..=MOST_OUTPUTS_TO_A_BLOCK).step_by(GROUP).filter(fits).max().unwrap_or(GROUP);
            DeviceLayer { share, weights: Default::default(), result: Default::default() }
        };
        Ok(Self {
            network,
            kernels: THREAD_ROWS.into_iter().map(kernels).collect::<Result<_>>()?,
            multiprocessors: gpu.multiprocessors,
            layers: network.layers.iter().map(on_device).collect(),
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
            let (choice, launch) = self.launch(layer, self.layers[index].share, size);
            let DeviceLayer { share, weights, result } = &mut self.layers[index];
            if weights.1 == 0 {
                weights.1 = weights.0.upload(stream, bytemuck::cast_slice(&layer.in_shares(*share)))?;
            }
            result.1 = result.0.reserve(stream, size[0] * size[1] * layer.outputs * size_of::<f32>())?;
            let job = Job {
                last: std::mem::replace(&mut last, result.1),
                skip,
                weights: weights.1,
                result: result.1,
                cells: size.map(|side| side as u32),
                inputs: layer.inputs as u32,
                outputs: *share as u32,
                floor: layer.floor,
            };
            // SAFETY: `Job` matches the kernel's argument, and each array has room for its level.
            unsafe { launch.queue(stream, &self.kernels[choice][source], job) }?;
        }
        Ok(last)
    }

    /// The tallest tiles that fit in shared memory and still fill the card. All give the same sums.
    fn launch(&self, layer: &Layer, share: usize, cells: [usize; 2]) -> (usize, Launch) {
        let tiles = |rows: usize| [cells[0].div_ceil(TILE[0]), cells[1].div_ceil(2 * rows)];
        let depth = layer.outputs / share;
        let suits = |&rows: &usize| {
            layer.shared_bytes(share, rows) <= SHARED_BYTES
                && tiles(rows).iter().product::<usize>() * depth >= self.multiprocessors
        };
        let choice = THREAD_ROWS.iter().position(suits).unwrap_or(THREAD_ROWS.len() - 1);
        let rows = THREAD_ROWS[choice];
        let launch = Launch::new(tiles(rows), [TILE[0], 2 * share / GROUP]);
        (choice, launch.deep(depth).sharing(layer.shared_bytes(share, rows)))
    }
}
