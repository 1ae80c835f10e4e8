//! The host's copy of a frame that is on a card, filled in only where the planner looks.
//!
//! Most frames are looked at in a few thousand places, to follow the scan area and the noise. A kernel
//! writes those to the host, so the planner decides on the very samples that it would see in a host frame.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::copy::{Carrier, PlaneCopy, Rows, WaitOnDrop};
use super::{Buffer, DeviceFrame, Gpu, Kernel, Launch, Staging};
use crate::error::Result;
use crate::frame::{Format, Picture, Rect};

/// The bytes that a pair of threads copies. Mirrors `kernels/mirror.cu`.
const SECTOR: usize = 32;

/// Mirrors `Job` there.
#[repr(C)]
struct Job {
    from: u64,
    to: u64,
    sectors: u64,
    count: u32,
    strides: [u32; 2],
    row_bytes: u32,
}

pub(crate) struct Mirror {
    memory: Staging,
    fetcher: Fetcher,
}

struct Fetcher {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    kernel: Kernel,
    /// A copy of the luma, for when the kernel cannot read the frame's own.
    luma: Buffer,
    sectors: Staging,
}

/// Fills in the picture of a [`Mirror`]. For a frame that is on the host, it has nothing to do.
#[derive(Default)]
pub(crate) struct Remote<'a> {
    link: Option<(&'a mut Fetcher, &'a DeviceFrame)>,
    /// Whether the picture has all of the frame.
    is_whole: bool,
    /// Whether a kernel can write to it.
    is_pinned: bool,
    /// Whether a kernel can read the frame, which it may not in another context.
    is_in_reach: bool,
}

fn stride(format: Format) -> usize {
    format.row_bytes().next_multiple_of(SECTOR)
}

impl Mirror {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (kernel, stream) = (gpu.function(&kernels::MIRROR, "mirror_sectors")?, gpu.new_stream()?);
        Ok(Self {
            memory: Staging::default(),
            fetcher: Fetcher {
                gpu: gpu.clone(),
                stream,
                kernel,
                luma: Buffer::default(),
                sectors: Staging::default(),
            },
        })
    }

    /// Waits for `frame`, and returns a picture of its format that does not have its pixels yet.
    ///
    /// # Safety
    /// As for [`Engine::process_on_device`](crate::Engine::process_on_device).
    pub unsafe fn open<'a>(
        &'a mut self,
        gpu: &Gpu,
        frame: &'a DeviceFrame,
    ) -> Result<(Picture<'a>, Remote<'a>)> {
        gpu.bind()?;
        // SAFETY: the caller's promise.
        unsafe { frame.wait() }?;
        let len = frame.formats().map(|format| stride(format) * format.height).sum();
        let memory = self.memory.reserve(len, |len| gpu.host_memory(len))?;
        let (is_pinned, mut rest) = (memory.is_pinned(), memory.as_mut());
        let mut planes = frame.formats().filter_map(|format| {
            Some((rest.split_off_mut(..stride(format) * format.height)?, stride(format)))
        });
        let (luma, stride) = planes.next().unwrap_or_default();
        let mut picture = Picture::new(luma, stride, frame.format)?;
        if let Some(first) = planes.next() {
            picture = picture.with_planes(frame.chroma_shift, first, planes.next())?;
        }
        Ok((
            picture,
            Remote {
                link: Some((&mut self.fetcher, frame)),
                is_whole: false,
                is_pinned,
                is_in_reach: gpu.holds(frame)?,
            },
        ))
    }
}

impl Remote<'_> {
    /// Whether some of the picture's pixels are not the frame's.
    pub fn is_partial(&self) -> bool {
        self.link.is_some() && !self.is_whole
    }

    pub fn is_in_reach(&self) -> bool {
        self.is_in_reach
    }

    /// Fills in the first row of each rectangle of the luma.
    pub fn fetch<I: Iterator<Item = Rect>>(
        &mut self,
        picture: &mut Picture<'_>,
        runs: impl FnOnce() -> I,
    ) -> Result<()> {
        if !self.is_pinned {
            return self.fetch_all(picture);
        }
        let Some((Fetcher { gpu, stream, kernel, luma, sectors }, frame)) = &mut self.link else {
            return Ok(());
        };
        let (format, mirror, mut wanted) = (frame.format, Rows::of_mut(&mut picture.plane), Vec::new());
        let bytes = format.layout.pixel_bytes();
        runs().for_each(|run| {
            let columns = run.x * bytes / SECTOR..(run.right() * bytes).div_ceil(SECTOR);
            wanted.extend(columns.map(|column| [column as u16, run.y as u16]));
        });
        if wanted.is_empty() {
            return Ok(());
        }
        let list =
            sectors.reserve(size_of_val(&wanted[..]).next_power_of_two(), |len| gpu.host_memory(len))?;
        if !list.is_pinned() {
            return self.fetch_all(picture);
        }
        bytemuck::cast_slice_mut(list.as_mut())[..wanted.len()].copy_from_slice(&wanted);

        let (mut wait, mut from) = (WaitOnDrop(Some(stream.clone())), frame.planes[0]);
        if !self.is_in_reach
            || !(from.start as usize | from.stride | format.row_bytes()).is_multiple_of(SECTOR / 2)
        {
            from = Rows { start: luma.reserve(stream, mirror.stride * format.height)?, ..mirror };
            // SAFETY: the frame is borrowed until the wait, and the buffer has room.
            unsafe {
                Carrier::CopyEngine.queue(gpu, stream, &[PlaneCopy::new(frame.planes[0], from, format)])
            }?;
        }
        let job = Job {
            from: from.start,
            to: mirror.start,
            sectors: list.as_ref().as_ptr() as u64,
            count: wanted.len() as u32,
            strides: [from.stride as u32, mirror.stride as u32],
            row_bytes: format.row_bytes() as u32,
        };
        // SAFETY: the frame and the picture are borrowed until the wait, `Job` matches the kernel's argument,
        // and every sector begins within a row.
        unsafe { Launch::new([(2 * wanted.len()).div_ceil(64), 1], [64, 1]).queue(stream, kernel, job) }?;
        wait.wait()
    }

    pub fn fetch_all(&mut self, picture: &mut Picture<'_>) -> Result<()> {
        if self.is_partial() {
            self.copy_planes(picture, |on_card, on_host| (on_card, on_host))?;
            self.is_whole = true;
        }
        Ok(())
    }

    /// Gives the frame the picture's pixels.
    pub fn store_all(&mut self, picture: &mut Picture<'_>) -> Result<()> {
        self.copy_planes(picture, |on_card, on_host| (on_host, on_card))
    }

    /// `way` says which side is copied from, and which to.
    fn copy_planes(&mut self, picture: &mut Picture<'_>, way: fn(Rows, Rows) -> (Rows, Rows)) -> Result<()> {
        let Some((Fetcher { gpu, stream, .. }, frame)) = &self.link else { return Ok(()) };
        stream.context().bind_to_thread()?;
        let mut wait = WaitOnDrop(Some(stream.clone()));
        let luma = Rows::of_mut(&mut picture.plane);
        let on_host =
            std::iter::once(luma).chain(picture.chroma_planes().map(|mut plane| Rows::of_mut(&mut plane)));
        for (&on_card, on_host, format) in itertools::izip!(&frame.planes, on_host, frame.formats()) {
            let (from, to) = way(on_card, on_host);
            // SAFETY: the frame and the picture are borrowed until the wait, and have the same formats.
            unsafe { Carrier::CopyEngine.queue(gpu, stream, &[PlaneCopy::new(from, to, format)]) }?;
        }
        wait.wait()
    }
}
