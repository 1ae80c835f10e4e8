//! Frames that are in a GPU's memory.

use cudarc::driver::sys;

use super::Rows;
use crate::error::{Error, Result};
use crate::frame::{Format, Layout, Subsampling};

/// A frame in the memory of any GPU and any CUDA context, to be filtered in place by
/// [`Engine::process_on_device`](crate::Engine::process_on_device).
#[derive(Clone)]
pub struct DeviceFrame {
    pub(crate) format: Format,
    /// The luma, and then any planes of chroma.
    pub(crate) planes: Vec<Rows>,
    pub(crate) chroma_shift: [u32; 2],
    stream: Option<usize>,
}

impl DeviceFrame {
    /// The plane that holds the luma, as for [`Picture::new`](crate::Picture::new), at a CUDA device address.
    pub fn new(address: u64, stride: usize, format: Format) -> Result<Self> {
        Self { format, planes: Vec::new(), chroma_shift: [0; 2], stream: None }
            .with_plane((address, stride), format)
    }

    /// Adds the two chroma planes of planar YUV, each as its address and its stride.
    pub fn with_chroma_planes(
        self,
        subsampling: Subsampling,
        u: (u64, usize),
        v: (u64, usize),
    ) -> Result<Self> {
        self.with_chroma(subsampling.shift(), &[u, v])
    }

    /// Adds the one plane that holds both chroma components by turns, as in NV12.
    pub fn with_interleaved_chroma(self, subsampling: Subsampling, uv: (u64, usize)) -> Result<Self> {
        self.with_chroma(subsampling.shift(), &[uv])
    }

    /// Names the `CUstream` that the frame is being written on, which the engine waits for. Without it,
    /// the engine waits for all work in the frame's context.
    #[must_use]
    pub fn on_stream(self, stream: usize) -> Self {
        Self { stream: Some(stream), ..self }
    }

    fn with_chroma(self, chroma_shift: [u32; 2], planes: &[(u64, usize)]) -> Result<Self> {
        if self.format.layout.per_pixel != 1 || self.planes.len() > 1 {
            return Err(Error::Frame("the frame has its chroma already".into()));
        }
        let format = self.format.of_chroma(chroma_shift, planes.len() == 1);
        planes.iter().try_fold(Self { chroma_shift, ..self }, |frame, &plane| frame.with_plane(plane, format))
    }

    fn with_plane(mut self, (start, stride): (u64, usize), format: Format) -> Result<Self> {
        if stride < format.row_bytes() {
            return Err(Error::Frame(format!(
                "a stride of {stride} cannot hold rows of {} bytes",
                format.row_bytes()
            )));
        }
        self.planes.push(Rows { start, stride });
        Ok(self)
    }

    /// A frame of `format` that begins `rows` below this one.
    pub(crate) fn further_down(&self, rows: usize, format: Format) -> Result<Self> {
        let [Rows { start, stride }] = self.planes[..] else {
            return Err(Error::Frame("the pictures of a batch have one plane each".into()));
        };
        Ok(Self { format, planes: vec![Rows { start: start + (rows * stride) as u64, stride }], ..*self })
    }

    /// Each plane's format.
    pub(super) fn formats(&self) -> impl Iterator<Item = Format> + Clone + use<> {
        let chroma = self.format.of_chroma(self.chroma_shift, self.planes.len() == 2);
        [self.format, chroma, chroma].into_iter().take(self.planes.len())
    }

    /// Whether the kernels for marks can take its chroma as it is.
    pub(crate) fn has_plain_chroma(&self) -> bool {
        self.format.layout == Layout::GRAY8
            || self.planes.len() == 1 && self.format.layout.has_chroma_for_each_pixel()
    }

    /// The GPU and the context that it is in. The driver must be loaded.
    pub(super) fn owner(&self) -> Result<(usize, sys::CUcontext)> {
        use sys::CUpointer_attribute::{CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
        let (mut ordinal, mut context): (i32, sys::CUcontext) = (0, std::ptr::null_mut());
        let address = self.planes[0].start;
        // SAFETY: each answer has the type that its question documents, and any address may be asked about.
        let answered = unsafe {
            let on_card = sys::cuPointerGetAttribute(
                (&raw mut ordinal).cast(),
                CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                address,
            );
            on_card.result().and(
                sys::cuPointerGetAttribute((&raw mut context).cast(), CU_POINTER_ATTRIBUTE_CONTEXT, address)
                    .result(),
            )
        };
        answered.map_err(|_| Error::Frame("the frame's address is not in a GPU's memory".into()))?;
        Ok((ordinal as usize, context))
    }

    /// Waits until the frame has been written. The driver must be loaded.
    ///
    /// # Safety
    /// The stream, if there is one, must be alive.
    pub(super) unsafe fn wait(&self) -> Result<()> {
        let (_, mut context) = self.owner()?;
        // SAFETY: the context is alive while it has memory, and is pushed only for the wait. Memory from a
        // stream-ordered pool names none, and is taken to be used in the primary context, which is current.
        unsafe {
            (!context.is_null()).then(|| sys::cuCtxPushCurrent_v2(context).result()).transpose()?;
            let waited = self
                .stream
                .map_or_else(|| sys::cuCtxSynchronize(), |stream| sys::cuStreamSynchronize(stream as _));
            (!context.is_null()).then(|| sys::cuCtxPopCurrent_v2(&raw mut context).result()).transpose()?;
            Ok(waited.result()?)
        }
    }
}
