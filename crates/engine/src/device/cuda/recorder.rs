//! Merges the launches that a stage makes for each of many small pictures.
//!
//! A small picture leaves most of a card idle, and a launch costs more than its kernel. So each picture's
//! launches are recorded, and those that are alike become one, whose grid has a layer for each job.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use itertools::Itertools;
use parking_lot::Mutex;

use super::kernel::Function;
use super::{Buffer, Launch};
use crate::error::Result;

/// Shared by the kernels that were loaded through [`Gpu::recording`](super::Gpu::recording).
#[derive(Default)]
pub(crate) struct Recorder(Mutex<Recording>);

#[derive(Default)]
struct Recording {
    /// Each picture's first launch, then each one's second, and so on.
    steps: Vec<Vec<Record>>,
    /// How many the present picture has made.
    step: usize,
    jobs: Vec<u8>,
    on_card: Buffer,
}

struct Record {
    function: Arc<Function>,
    launch: Launch,
    is_cooperative: bool,
    /// Its place in `jobs`.
    job: std::ops::Range<usize>,
}

impl Recorder {
    /// The launches from now on are for another picture, and need none of the earlier ones.
    pub fn next_picture(&self) {
        self.0.lock().step = 0;
    }

    pub(super) fn record<T>(&self, function: &Arc<Function>, launch: Launch, is_cooperative: bool, job: T) {
        let Recording { steps, step, jobs, .. } = &mut *self.0.lock();
        let place = jobs.len()..jobs.len() + size_of::<T>();
        jobs.resize(place.end, 0);
        // SAFETY: there is room for it. Its padding is only ever copied.
        unsafe { jobs.as_mut_ptr().add(place.start).cast::<T>().write_unaligned(job) };
        steps.resize_with(steps.len().max(*step + 1), Vec::new);
        steps[*step].push(Record { function: function.clone(), launch, is_cooperative, job: place });
        *step += 1;
    }

    /// Queues all that was recorded, for a card with this many multiprocessors.
    ///
    /// # Safety
    /// What was promised for each launch must still hold.
    pub unsafe fn flush(&self, stream: &Arc<CudaStream>, multiprocessors: usize) -> Result<()> {
        let Recording { steps, jobs, on_card, .. } = &mut *self.0.lock();
        let alike = |records: Vec<Record>| {
            records
                .into_iter()
                .into_group_map_by(|it| (Arc::as_ptr(&it.function), it.launch.shape()))
                .into_values()
        };
        let (groups, jobs) =
            (Vec::from_iter(std::mem::take(steps).into_iter().flat_map(alike)), std::mem::take(jobs));
        let (mut arrays, mut starts) = (Vec::new(), Vec::new());
        for group in &groups {
            arrays.resize(arrays.len().next_multiple_of(16), 0);
            starts.push(arrays.len());
            group.iter().for_each(|record| arrays.extend_from_slice(&jobs[record.job.clone()]));
        }
        let arrays = on_card.upload(stream, &arrays)?;
        for (group, start) in groups.iter().zip(starts) {
            let Record { function, launch, is_cooperative, job } = &group[0];
            let most = if *is_cooperative {
                launch.copies_that_fit(&function.function, multiprocessors)?
            } else {
                group.len()
            };
            for first in (0..group.len()).step_by(most) {
                let (launch, array) =
                    (launch.deep(most.min(group.len() - first)), arrays + (start + first * job.len()) as u64);
                // SAFETY: the caller's promise, and the kernel takes the address of its jobs.
                unsafe { launch.queue_now(stream, &function.function, *is_cooperative, array) }?;
            }
        }
        Ok(())
    }
}
