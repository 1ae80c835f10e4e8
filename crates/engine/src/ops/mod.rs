//! Image operations that several stages share, each with a reference, a CPU and a CUDA path.

pub(crate) mod detail;
pub(crate) mod edges;
pub(crate) mod grid;
pub(crate) mod histogram;
pub(crate) mod local_noise;
pub(crate) mod temporal;
pub(crate) mod window;
