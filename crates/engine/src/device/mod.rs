//! Where stages run: a pool of CPU threads, or a CUDA context.

mod choice;
pub mod cpu;
pub mod cuda;
mod lanes;
pub(crate) mod padded;
pub(crate) mod ring;
pub(crate) mod rounds;
pub(crate) mod sequence;
pub mod simd;

pub use choice::{DeviceChoice, DeviceId};
pub(crate) use lanes::Lane;
pub use lanes::Lanes;

pub enum Device {
    Cpu(cpu::Cpu),
    Cuda(cuda::Gpu),
}

impl Device {
    /// As in `cuda:0 (NVIDIA H100)` or `cpu (AVX2, 8 threads)`.
    pub fn describe(&self) -> String {
        match self {
            Self::Cpu(cpu) => cpu.describe(),
            Self::Cuda(gpu) => gpu.describe(),
        }
    }
}
