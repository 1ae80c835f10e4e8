//! Launches kernels that take one struct.

use cudarc::driver::{CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::{DevicePlane, Kernel};
use crate::error::Result;

/// The threads of a usual block, across and down.
pub const TILE: [usize; 2] = [32, 8];

/// A kernel's grid, its blocks, and their dynamic shared memory.
#[derive(Clone, Copy)]
pub struct Launch(LaunchConfig);

#[repr(transparent)]
struct Argument<T>(T);

// SAFETY: `Launch::queue` passes that duty on to its caller.
unsafe impl<T> DeviceRepr for Argument<T> {}

impl Launch {
    pub fn new(blocks: [usize; 2], threads: [usize; 2]) -> Self {
        let dims = |[x, y]: [usize; 2]| (x as u32, y as u32, 1);
        Self(LaunchConfig { grid_dim: dims(blocks), block_dim: dims(threads), shared_mem_bytes: 0 })
    }

    /// At least one thread for each of `size` places, in blocks of [`TILE`].
    pub fn over(size: [usize; 2]) -> Self {
        Self::new([size[0].div_ceil(TILE[0]), size[1].div_ceil(TILE[1])], TILE)
    }

    /// Repeats the grid for each slice of `plane`.
    pub fn through(self, plane: DevicePlane) -> Self {
        self.deep(plane.slices as usize)
    }

    /// Repeats the grid this many times.
    pub fn deep(self, depth: usize) -> Self {
        let (x, y, _) = self.0.grid_dim;
        Self(LaunchConfig { grid_dim: (x, y, depth as u32), ..self.0 })
    }

    pub fn sharing(self, bytes: usize) -> Self {
        Self(LaunchConfig { shared_mem_bytes: bytes as u32, ..self.0 })
    }

    /// # Safety
    /// `job` must be plain numbers, laid out as the kernel's one argument is, and the memory that it
    /// points to must be as large as the kernel takes it to be. Only the size of `job` is checked.
    pub unsafe fn queue<T>(self, stream: &CudaStream, kernel: &Kernel, job: T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.queue_or_record(stream, kernel, false, job) }
    }

    /// As [`Launch::queue`], with all blocks on the card at once, so that they can wait for each other.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn queue_together<T>(self, stream: &CudaStream, kernel: &Kernel, job: T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.queue_or_record(stream, kernel, true, job) }
    }

    /// # Safety
    /// As for [`Launch::queue`].
    unsafe fn queue_or_record<T>(
        self,
        stream: &CudaStream,
        kernel: &Kernel,
        is_cooperative: bool,
        job: T,
    ) -> Result<()> {
        kernel.loaded.check_takes::<T>()?;
        if let Some(recorder) = &kernel.recorder {
            recorder.record(&kernel.loaded, self, is_cooperative, job);
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.queue_now(stream, kernel, is_cooperative, job) }
    }

    /// # Safety
    /// As for [`Launch::queue`], and nothing is checked.
    pub(super) unsafe fn queue_now<T>(
        self,
        stream: &CudaStream,
        function: &CudaFunction,
        is_cooperative: bool,
        job: T,
    ) -> Result<()> {
        let (job, mut launch) = (Argument(job), stream.launch_builder(function));
        launch.arg(&job);
        // SAFETY: the caller's promise.
        unsafe { if is_cooperative { launch.launch_cooperative(self.0) } else { launch.launch(self.0) } }?;
        Ok(())
    }

    /// Launches of one kernel are alike if this is the same.
    pub(super) fn shape(self) -> impl Eq + std::hash::Hash {
        (self.0.grid_dim, self.0.block_dim, self.0.shared_mem_bytes)
    }

    /// How many such grids the card can hold at once, and at least 1.
    pub(super) fn copies_that_fit(self, function: &CudaFunction, multiprocessors: usize) -> Result<usize> {
        let LaunchConfig { grid_dim: (x, y, _), block_dim: (across, down, _), shared_mem_bytes } = self.0;
        let each = function.occupancy_max_active_blocks_per_multiprocessor(
            across * down,
            shared_mem_bytes as usize,
            None,
        )?;
        Ok((each as usize * multiprocessors / (x * y) as usize).max(1))
    }
}
