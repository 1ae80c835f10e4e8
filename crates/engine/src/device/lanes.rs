//! The devices that engines share.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::choice::Choice;
use super::cpu::{Cpu, PoolKey};
use super::cuda::{self, DeviceFrame, Gpu, HostMemory, PinGuard};
use super::{Device, DeviceChoice, DeviceId, simd};
use crate::error::{Error, Result};

/// Open devices, one for each lane. Clones share them, and so may any number of engines.
#[derive(Clone)]
pub struct Lanes {
    pub(crate) lanes: Vec<Arc<Lane>>,
    fallback: Option<String>,
    left_out: Option<String>,
    /// What to open if the GPUs fail.
    cpu: DeviceChoice,
    /// Only GPUs that `auto` chose have one. It is opened when they first fail.
    stand_in: Option<Arc<OnceLock<Result<Lanes>>>>,
}

pub(crate) struct Lane {
    pub device: Device,
    pub failed: AtomicBool,
    /// Frames until a failure that was asked for, to rehearse the real thing.
    frames_to_failure: AtomicI64,
    /// On the first lane, counts the calls of [`Lanes::next_home`].
    homes: AtomicUsize,
}

impl Lane {
    /// Does a frame's work, and remembers if the device failed at it.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_due = self.frames_to_failure.fetch_sub(1, Ordering::Relaxed) <= 0;
        self.blame(if is_due { Err(Error::Device("an injected failure".into())) } else { work() })
    }

    /// Remembers if `outcome` is a failure of the device.
    pub fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| match error {
            Error::Device(cause) => {
                self.failed.store(true, Ordering::Relaxed);
                Error::Device(format!("{} failed: {cause}", self.device.describe()))
            }
            other => other,
        })
    }
}

impl Lanes {
    /// Opens the devices. CPU lanes divide the threads between them, and share them with all other lanes
    /// of the process that were opened with the same choice.
    pub fn open(choice: &DeviceChoice) -> Result<Self> {
        let cpu = DeviceChoice { devices: DeviceChoice::cpu().devices, ..*choice };
        let lanes = match &choice.devices {
            // Never both kinds at once: they round differently, and the picture would flicker.
            Choice::Auto => match every_gpu() {
                Ok(gpus) => Self::of_best_model(gpus),
                Err(why) => return Ok(Self::open(&cpu)?.because(&why)),
            },
            Choice::EveryGpu => Self::of_gpus(every_gpu().map_err(cuda_failed)?),
            Choice::Lanes(ids) => Self::of(open_each(ids, choice)?),
        };
        tracing::debug!("opened {lanes}");
        Ok(Self { cpu, ..lanes })
    }

    /// One lane, in the CUDA context that `frame` is in. Frames from there are filtered several times faster
    /// on it than on lanes from [`Lanes::open`], unless that context is the GPU's primary one.
    ///
    /// # Safety
    /// The context must outlive the lanes, and their engines and memory.
    pub unsafe fn open_beside(frame: &DeviceFrame) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self::of_gpus(vec![unsafe { Gpu::borrow_from(frame) }.map_err(cuda_failed)?]))
    }

    /// Whether the first lane is in the CUDA context that `frame` is in.
    pub fn are_beside(&self, frame: &DeviceFrame) -> bool {
        matches!(self.first(), Device::Cuda(gpu) if gpu.holds(frame) == Ok(true))
    }

    #[doc(hidden)]
    pub fn of(devices: Vec<Device>) -> Self {
        let lane = |device| {
            Arc::new(Lane {
                device,
                failed: AtomicBool::new(false),
                frames_to_failure: i64::MAX.into(),
                homes: 0.into(),
            })
        };
        Self::sharing(devices.into_iter().map(lane).collect())
    }

    pub(crate) fn sharing(lanes: Vec<Arc<Lane>>) -> Self {
        Self { lanes, fallback: None, left_out: None, cpu: DeviceChoice::cpu(), stand_in: None }
    }

    fn of_gpus(gpus: Vec<Gpu>) -> Self {
        Self::of(gpus.into_iter().map(Device::Cuda).collect())
    }

    /// The cards of the model with the most multiprocessors. Models round differently too.
    fn of_best_model(gpus: Vec<Gpu>) -> Self {
        let model = |gpu: &Gpu| (gpu.multiprocessors, gpu.model.clone());
        let best = gpus.iter().map(model).max();
        let (used, others): (Vec<_>, Vec<_>) = gpus.into_iter().partition(|gpu| Some(model(gpu)) == best);
        let left_out = (!others.is_empty()).then(|| {
            let others = others.iter().map(Gpu::describe).join(", ");
            format!("models of GPU round differently, so auto leaves out {others}")
        });
        Self { left_out, stand_in: Some(Arc::default()), ..Self::of_gpus(used) }
    }

    fn because(self, why: &Error) -> Self {
        Self { fallback: Some(format!("{why}, so the CPU is used")), ..self }
    }

    /// The CPU, if `auto` chose these GPUs and `error` is a device's failure. Work must start over on
    /// it, since it rounds differently.
    pub fn stand_in(&self, error: &Error) -> Option<Self> {
        let cpu =
            self.stand_in.as_ref().filter(|_| matches!(error, Error::Device(_) | Error::Internal(_)))?;
        Some(cpu.get_or_init(|| Self::open(&self.cpu)).clone().ok()?.because(error))
    }

    /// A lane for an engine's own use. Engines that share the lanes get different ones in turn.
    pub(crate) fn next_home(&self) -> usize {
        self.lanes[0].homes.fetch_add(1, Ordering::Relaxed) % self.lanes.len()
    }

    #[doc(hidden)]
    pub fn any_failed(&self) -> bool {
        self.lanes.iter().any(|lane| lane.failed.load(Ordering::Relaxed))
    }

    /// Whether both are the very same open devices.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        self.lanes.iter().map(Arc::as_ptr).eq(other.lanes.iter().map(Arc::as_ptr))
    }

    /// The lanes that have not failed, or the CPU if all have.
    #[doc(hidden)]
    pub fn survivors(&self) -> Result<Self> {
        let lanes: Vec<_> =
            self.lanes.iter().filter(|lane| !lane.failed.load(Ordering::Relaxed)).cloned().collect();
        if lanes.is_empty() {
            Self::open(&self.cpu)
        } else {
            Ok(Self { cpu: self.cpu.clone(), ..Self::sharing(lanes) })
        }
    }

    /// Makes lane `index` fail once it has done `frames` more.
    #[doc(hidden)]
    pub fn inject_failure(&self, index: usize, frames: u32) -> Result<()> {
        let lane =
            self.lanes.get(index).ok_or_else(|| Error::Setting(format!("there is no lane {index}")))?;
        lane.frames_to_failure.store(frames.into(), Ordering::Relaxed);
        Ok(())
    }

    /// For work that is not dealt out. There is always one.
    #[doc(hidden)]
    pub fn first(&self) -> &Device {
        &self.lanes[0].device
    }

    fn devices(&self) -> impl Iterator<Item = &Device> {
        self.lanes.iter().map(|lane| &lane.device)
    }

    /// One line on why `auto` chose the CPU, if it did.
    pub fn fallback(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    /// One line that a user should see, if any: why `auto` chose the CPU, or which GPUs it left out for
    /// being of another model.
    pub fn notice(&self) -> Option<&str> {
        self.fallback().or(self.left_out.as_deref())
    }

    /// How many frames in flight keep every lane busy: on a GPU, one uploading, two computing, one
    /// downloading and two with the host; on the CPU, one for each thread and half as many ready.
    pub fn depth(&self) -> usize {
        let depth = |device: &Device| match device {
            Device::Cuda(_) => 6,
            Device::Cpu(cpu) => cpu.threads() + cpu.threads().div_ceil(2),
        };
        self.devices().map(depth).sum()
    }

    /// Whether any lane is a GPU, and so gains from frames in [`Lanes::allocate`]'s memory.
    pub fn has_gpu(&self) -> bool {
        self.gpus().next().is_some()
    }

    #[doc(hidden)]
    pub fn has_cpu(&self) -> bool {
        self.gpus().count() < self.lanes.len()
    }

    #[doc(hidden)]
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.devices().filter_map(|device| match device {
            Device::Cuda(gpu) => Some(gpu),
            Device::Cpu(_) => None,
        })
    }

    /// Zeroed memory for frames. With a GPU it is pinned if possible, which saves two copies of every frame.
    pub fn allocate(&self, len: usize) -> Result<HostMemory> {
        self.gpus().next().map_or_else(|| HostMemory::pageable(len), |gpu| gpu.host_memory(len))
    }

    /// Pins memory that has another owner, such as a frame grabber's buffer. That takes about as long as
    /// filtering a frame, so it is for memory that is used again and again. `None` if there is no GPU, or
    /// the driver refuses.
    ///
    /// # Safety
    /// The memory must stay mapped at this address until the guard is dropped.
    pub unsafe fn pin(&self, bytes: &[u8]) -> Option<PinGuard> {
        // SAFETY: the caller's promise.
        let pinned = unsafe { self.gpus().next()?.pin(bytes) };
        pinned.inspect_err(|why| tracing::debug!("cannot pin a buffer of {} bytes: {why}", bytes.len())).ok()
    }
}

fn cuda_failed(error: Error) -> Error {
    Error::Device(format!("cannot use CUDA: {error}"))
}

fn open_each(ids: &[DeviceId], choice: &DeviceChoice) -> Result<Vec<Device>> {
    let cpus = |ids: &[DeviceId]| ids.iter().filter(|&&id| id == DeviceId::Cpu).count();
    let open = |(index, id): (usize, &DeviceId)| match *id {
        DeviceId::Cpu => {
            let threads = choice.threads.map_or_else(Cpu::cores, usize::from) / cpus(ids);
            let key = PoolKey { threads, is_pinned: choice.pins_threads, lane: cpus(&ids[..index]) };
            Cpu::shared(key, simd::chosen()?).map(Device::Cpu)
        }
        DeviceId::Cuda(ordinal) => Gpu::open(ordinal).map(Device::Cuda).map_err(cuda_failed),
    };
    ids.iter().enumerate().map(open).collect()
}

/// Every GPU that works. Only when none does is a card's failure an error.
fn every_gpu() -> Result<Vec<Gpu>> {
    let opened: Vec<_> = (0..cuda::count()?).map(Gpu::open).collect();
    let any_works = opened.iter().any(Result::is_ok);
    opened.into_iter().filter(|gpu| gpu.is_ok() || !any_works).collect()
}

impl std::fmt::Display for Lanes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.devices().map(Device::describe).collect::<Vec<_>>().join(", "))
    }
}
