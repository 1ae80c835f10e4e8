//! The devices that engines share.

use std::sync::Arc;

use crate::device::cpu::Cpu;
use crate::device::cuda::{self, Gpu, Pinned};
use crate::device::{Choice, Device, DeviceChoice, DeviceId, simd};
use crate::error::{Error, Result};

/// Open devices, one for each lane. Clones share them, and so may any number of engines.
#[derive(Clone)]
pub struct Lanes {
    pub(super) devices: Vec<Arc<Device>>,
    fallback: Option<String>,
}

impl Lanes {
    /// Opens the devices. CPU lanes divide the cores between them.
    pub fn open(choice: &DeviceChoice) -> Result<Self> {
        let cuda_failed = |error| Error::Device(format!("cannot use CUDA: {error}"));
        match &choice.0 {
            // Never both kinds at once: they round differently, and the picture would flicker.
            Choice::Auto => every_gpu().or_else(|why| {
                let cpu = Self::open(&DeviceChoice(Choice::Lanes(vec![DeviceId::Cpu])))?;
                Ok(Self { fallback: Some(format!("{why}, so the CPU is used")), ..cpu })
            }),
            Choice::EveryGpu => every_gpu().map_err(cuda_failed),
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

    pub(crate) fn of(devices: Vec<Device>) -> Self {
        Self { devices: devices.into_iter().map(Arc::new).collect(), fallback: None }
    }

    /// One line on why `auto` chose the CPU, if it did.
    pub fn fallback(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    /// How many frames in flight keep every lane busy: on a GPU, one uploading, one computing, one
    /// downloading and one with the host; on the CPU, one computing and one ready.
    pub fn depth(&self) -> usize {
        self.devices.iter().map(|device| if matches!(**device, Device::Cuda(_)) { 4 } else { 2 }).sum()
    }

    /// Whether any lane is a GPU, and so gains from frames in [`Lanes::allocate`]'s memory.
    pub fn has_gpu(&self) -> bool {
        self.gpus().next().is_some()
    }

    pub(crate) fn has_cpu(&self) -> bool {
        self.gpus().count() < self.devices.len()
    }

    pub(crate) fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        self.devices.iter().filter_map(|device| match &**device {
            Device::Cuda(gpu) => Some(gpu),
            Device::Cpu(_) => None,
        })
    }

    /// Zeroed memory for frames. With a GPU it is pinned, which saves two copies of every frame.
    pub fn allocate(&self, len: usize) -> Result<HostMemory> {
        Ok(HostMemory(match self.gpus().next() {
            Some(gpu) => Backing::Pinned(Pinned::new(gpu, len)?),
            None => Backing::Pageable(vec![0; len]),
        }))
    }
}

/// Every GPU that works. Only when none does is a card's failure an error.
fn every_gpu() -> Result<Lanes> {
    let opened: Vec<_> = (0..cuda::count()?).map(|ordinal| Gpu::open(ordinal).map(Device::Cuda)).collect();
    let any_works = opened.iter().any(Result::is_ok);
    opened.into_iter().filter(|gpu| gpu.is_ok() || !any_works).collect::<Result<_>>().map(Lanes::of)
}

impl std::fmt::Display for Lanes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.devices.iter().map(|device| device.describe()).collect::<Vec<_>>().join(", "))
    }
}

/// Bytes from [`Lanes::allocate`].
pub struct HostMemory(Backing);

enum Backing {
    Pinned(Pinned),
    Pageable(Vec<u8>),
}

impl AsRef<[u8]> for HostMemory {
    fn as_ref(&self) -> &[u8] {
        match &self.0 {
            Backing::Pinned(bytes) => bytes.as_ref(),
            Backing::Pageable(bytes) => bytes,
        }
    }
}

impl AsMut<[u8]> for HostMemory {
    fn as_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Backing::Pinned(bytes) => bytes.as_mut(),
            Backing::Pageable(bytes) => bytes,
        }
    }
}
