//! The devices that engines share.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use crate::device::cpu::Cpu;
use crate::device::cuda::{Gpu, HostMemory};
use crate::device::{Choice, Device, DeviceChoice, DeviceId, cuda, simd};
use crate::error::{Error, Result};

/// Open devices, one for each lane. Clones share them, and so may any number of engines.
#[derive(Clone)]
pub struct Lanes {
    pub(super) lanes: Vec<Arc<Lane>>,
    fallback: Option<String>,
    left_out: Option<String>,
    /// Only GPUs that `auto` chose have one. It is opened when they first fail.
    stand_in: Option<Arc<OnceLock<Result<Lanes>>>>,
}

pub(super) struct Lane {
    pub device: Device,
    pub failed: AtomicBool,
    /// Frames until a failure that was asked for, to rehearse the real thing.
    fuse: AtomicI64,
    /// On the first lane, counts the calls of [`Lanes::next_home`].
    homes: AtomicUsize,
}

impl Lane {
    /// Does a frame's work, and remembers if the device failed at it.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let blown = self.fuse.fetch_sub(1, Ordering::Relaxed) <= 0;
        self.blame(if blown { Err(Error::Device("an injected failure".into())) } else { work() })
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
    /// Opens the devices. CPU lanes divide the cores between them.
    pub fn open(choice: &DeviceChoice) -> Result<Self> {
        let cuda_failed = |error| Error::Device(format!("cannot use CUDA: {error}"));
        match &choice.0 {
            // Never both kinds at once: they round differently, and the picture would flicker.
            Choice::Auto => {
                every_gpu().map(Self::of_best_model).or_else(|why| Ok(Self::cpu()?.because(&why)))
            }
            Choice::EveryGpu => every_gpu().map(Self::of_gpus).map_err(cuda_failed),
            Choice::Lanes(ids) => {
                let cpus = ids.iter().filter(|&&id| id == DeviceId::Cpu).count();
                let open = |id: &DeviceId| match *id {
                    DeviceId::Cpu => Cpu::new(Cpu::cores() / cpus, simd::chosen()?).map(Device::Cpu),
                    DeviceId::Cuda(ordinal) => Gpu::open(ordinal).map(Device::Cuda).map_err(cuda_failed),
                };
                Ok(Self::of(ids.iter().map(open).collect::<Result<_>>()?))
            }
        }
    }

    pub fn of(devices: Vec<Device>) -> Self {
        let lane = |device| {
            Arc::new(Lane { device, failed: AtomicBool::new(false), fuse: i64::MAX.into(), homes: 0.into() })
        };
        Self::sharing(devices.into_iter().map(lane).collect())
    }

    pub(super) fn sharing(lanes: Vec<Arc<Lane>>) -> Self {
        Self { lanes, fallback: None, left_out: None, stand_in: None }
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

    fn cpu() -> Result<Self> {
        Self::open(&DeviceChoice(Choice::Lanes(vec![DeviceId::Cpu])))
    }

    fn because(self, why: &Error) -> Self {
        Self { fallback: Some(format!("{why}, so the CPU is used")), ..self }
    }

    /// The CPU, if `auto` chose these GPUs and `error` is a device's failure. Work must start over on
    /// it, since it rounds differently.
    pub fn stand_in(&self, error: &Error) -> Option<Self> {
        let cpu = self.stand_in.as_ref().filter(|_| matches!(error, Error::Device(_)))?;
        Some(cpu.get_or_init(Self::cpu).clone().ok()?.because(error))
    }

    /// A lane for an engine's own use. Engines that share the lanes get different ones in turn.
    pub(super) fn next_home(&self) -> usize {
        self.lanes[0].homes.fetch_add(1, Ordering::Relaxed) % self.lanes.len()
    }

    pub fn any_failed(&self) -> bool {
        self.lanes.iter().any(|lane| lane.failed.load(Ordering::Relaxed))
    }

    /// Whether both are the very same open devices.
    pub fn is_same(&self, other: &Self) -> bool {
        self.lanes.iter().map(Arc::as_ptr).eq(other.lanes.iter().map(Arc::as_ptr))
    }

    /// The lanes that have not failed, or the CPU if all have.
    pub fn survivors(&self) -> Result<Self> {
        let lanes: Vec<_> =
            self.lanes.iter().filter(|lane| !lane.failed.load(Ordering::Relaxed)).cloned().collect();
        if lanes.is_empty() { Self::cpu() } else { Ok(Self::sharing(lanes)) }
    }

    /// Makes lane `index` fail once it has done `frames` more.
    pub fn inject_failure(&self, index: usize, frames: u32) -> Result<()> {
        let lane =
            self.lanes.get(index).ok_or_else(|| Error::Setting(format!("there is no lane {index}")))?;
        lane.fuse.store(frames.into(), Ordering::Relaxed);
        Ok(())
    }

    /// For work that is not dealt out. There is always one.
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

    /// One line on the GPUs that `auto` left out for being of another model, if there are any.
    pub fn left_out(&self) -> Option<&str> {
        self.left_out.as_deref()
    }

    /// How many frames in flight keep every lane busy: on a GPU, one uploading, two computing, one
    /// downloading and two with the host; on the CPU, one computing and one ready.
    pub fn depth(&self) -> usize {
        self.devices().map(|device| if matches!(device, Device::Cuda(_)) { 6 } else { 2 }).sum()
    }

    /// Whether any lane is a GPU, and so gains from frames in [`Lanes::allocate`]'s memory.
    pub fn has_gpu(&self) -> bool {
        self.gpus().next().is_some()
    }

    pub fn has_cpu(&self) -> bool {
        self.gpus().count() < self.lanes.len()
    }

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
