//! Takes part of a picture to the device, and brings it back.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::copy::{Carrier, PlaneCopy, Rows, WaitOnDrop};
use super::luma::{Luma, pitch};
use super::surround::Surround;
use super::{Buffer, DevicePlane, Gpu, Staging};
use crate::error::Result;
use crate::frame::{Format, Picture, Plane, PlaneMut, Rect};

/// From this many bytes on, the copy engine makes up for its hand-over, since it reads host memory faster than a kernel.
const LONG_UPLOAD: usize = 1 << 20;

/// The pixels to filter, and what else to do on the way.
#[derive(Clone, Copy)]
pub(crate) struct TransferSpec<'a> {
    /// As for [`Plane::part`].
    pub rect: Rect,
    pub row_step: usize,
    /// A byte for each pixel, in rows padded to a multiple of 4.
    pub mask: Option<&'a Arc<[u8]>>,
    /// Whether the stages get a plane of floats even where the samples would do.
    pub unrounded: bool,
    /// The pixels outside these bounds are to be copied from the picture's source, if it has one.
    pub copy_around: Option<Rect>,
    /// The plane on a card that stands in for the picture's own, as both input and output.
    pub on_card: Option<Rows>,
    /// It must be able to reach `on_card`.
    pub carrier: Carrier,
}

/// The stream and memory that one frame at a time passes through.
pub(crate) struct Transfer {
    stream: Arc<CudaStream>,
    luma: Luma,
    /// Stands in for frames that are not pinned themselves.
    staging: Staging,
    samples: Buffer,
    surround: Surround,
    mask: Buffer,
    /// The host's copy of what `mask` holds.
    uploaded_mask: Option<Arc<[u8]>>,
}

/// A picture between its upload and its download. Kernels are queued on its stream and its plane.
pub(crate) struct Uploaded<'a, 'p> {
    wait: WaitOnDrop,
    /// For the stream that copies what is around the part.
    wait_for_surround: WaitOnDrop,
    transfer: &'a mut Transfer,
    picture: &'a mut Picture<'p>,
    pub(super) spec: TransferSpec<'a>,
    /// The plane that the GPU writes to, unless that is the staging memory.
    target: Option<Rows>,
    /// What carries the download.
    carrier: Carrier,
    /// The part's samples on the card.
    samples: Rows,
    pub plane: DevicePlane,
}

impl Transfer {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            stream: gpu.new_stream()?,
            luma: Luma::new(gpu)?,
            staging: Staging::default(),
            samples: Buffer::default(),
            surround: Surround::default(),
            mask: Buffer::default(),
            uploaded_mask: None,
        })
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Queues the upload, and the conversion to the plane that stages work on.
    pub fn upload<'a, 'p>(
        &'a mut self,
        gpu: &Gpu,
        picture: &'a mut Picture<'p>,
        spec: TransferSpec<'a>,
    ) -> Result<Uploaded<'a, 'p>> {
        gpu.bind()?;
        let TransferSpec { rect, row_step, .. } = spec;
        let (whole, part) = (picture.plane.format(), picture.input().part(rect, row_step).format());
        let target = spec.on_card.map_or_else(|| Rows::if_pinned(&picture.plane), |rows| Ok(Some(rows)))?;
        let input = picture.source.map_or(Ok(target), |source| Rows::if_pinned(&source))?;
        let mut carrier = spec.carrier;
        if input.is_none() || target.is_none() {
            let staging = self.staging.reserve(pitch(part) * part.height, |len| gpu.host_memory(len))?;
            carrier = carrier.only_if(staging.is_pinned());
        }
        let input = match input {
            Some(input) => input.part(rect, row_step, whole),
            None => {
                let mut staged = self.staged(part)?;
                staged.copy_from(picture.input().part(rect, row_step));
                Rows::of(&staged)
            }
        };

        let (stream, wait) = (self.stream.clone(), WaitOnDrop(Some(self.stream.clone())));
        let samples = Rows::reserve(&mut self.samples, &stream, part)?;
        let is_short = spec.on_card.is_some() || part.row_bytes() * part.height < LONG_UPLOAD;
        // SAFETY: the picture and the staging memory are borrowed until `wait` has waited, the host
        // meanwhile writes only outside the part, and the buffer is reserved for its format.
        unsafe { carrier.only_if(is_short).queue(gpu, &stream, &[PlaneCopy::new(input, samples, part)]) }?;
        let mask = spec.mask.map_or(Ok(0), |mask| self.upload_mask(mask))?;
        let plane = self.luma.unpack(&stream, [samples.start, mask], part, spec.unrounded)?;
        Ok(Uploaded {
            wait,
            wait_for_surround: WaitOnDrop(None),
            transfer: self,
            picture,
            spec,
            target,
            carrier,
            samples,
            plane,
        })
    }

    fn staged(&mut self, format: Format) -> Result<PlaneMut<'_>> {
        Plane::new(self.staging.bytes_mut(), pitch(format), format)
    }

    fn upload_mask(&mut self, mask: &Arc<[u8]>) -> Result<u64> {
        if self.uploaded_mask.as_ref().is_some_and(|known| Arc::ptr_eq(known, mask)) {
            return self.mask.reserve(&self.stream, mask.len());
        }
        self.uploaded_mask = None;
        self.mask.upload(&self.stream, mask).inspect(|_| self.uploaded_mask = Some(mask.clone()))
    }
}

impl<'p> Uploaded<'_, 'p> {
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.transfer.stream
    }

    /// As it came.
    pub fn picture(&self) -> &Picture<'p> {
        self.picture
    }

    /// The address of the part's own samples on the card.
    pub(super) fn samples(&self) -> u64 {
        self.samples.start
    }

    /// If the picture has a source and both are pinned, starts to copy what is around the part, on a
    /// stream of its own. It shares the bus with the upload and the download, so it should start between them.
    pub fn start_surround(&mut self, gpu: &Gpu) -> Result<()> {
        let Some(hole) = self.spec.copy_around else { return Ok(()) };
        // SAFETY: the picture is borrowed until the stream has been waited for.
        unsafe { self.transfer.surround.queue(gpu, self.picture, hole, &mut self.wait_for_surround) }
    }

    /// Queues the conversion back and the download, and waits for the stream. `meanwhile` runs before the wait.
    pub fn download<T>(self, gpu: &Gpu, meanwhile: impl FnOnce() -> Result<T>) -> Result<T> {
        let Self { transfer, picture, spec, mut wait, mut wait_for_surround, .. } = self;
        let (TransferSpec { rect, row_step, .. }, stream) = (spec, transfer.stream.clone());
        let (whole, part) = (picture.plane.format(), picture.plane.part(rect, row_step).format());
        let start =
            transfer.luma.pack(&stream, self.plane, self.samples.start, part.layout, spec.unrounded)?;
        let target = match self.target {
            Some(target) => target.part(rect, row_step, whole),
            None => Rows::of_mut(&mut transfer.staged(part)?),
        };
        // SAFETY: as for the upload.
        unsafe {
            self.carrier.queue(gpu, &stream, &[PlaneCopy::new(Rows { start, ..self.samples }, target, part)])
        }?;
        let outcome = meanwhile()?;
        if let Some(hole) = spec.copy_around {
            transfer.surround.copy_the_rest(picture, hole);
        }
        wait_for_surround.wait()?;
        wait.wait()?;
        if self.target.is_none() {
            picture.plane.part_mut(rect, row_step).copy_from(transfer.staged(part)?.view());
        }
        Ok(outcome)
    }

    /// Waits for the stream, and leaves the picture as it is.
    pub fn wait(mut self) -> Result<()> {
        self.wait.wait()
    }
}
