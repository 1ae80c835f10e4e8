//! An engine that filters Python's buffers in place, without the GIL.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;

use despeckle::{
    Batching, Chain, DeviceChoice, DeviceFrame, Engine, Error, Format, Frame, Lanes, Layout, Picture, Range,
    Region, Settings,
};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::report::Report;
use crate::{context, dlpack, exception, fork};

/// CUDA's name for the legacy default stream, which is also DLPack's.
const DEFAULT_STREAM: usize = 1;

/// Mirrors `Shape` in `_arrays.py`.
#[derive(FromPyObject)]
struct Shape {
    width: usize,
    height: usize,
    channels: usize,
    is_deep: bool,
    range: Option<(u16, u16)>,
}

impl Shape {
    fn format(&self) -> PyResult<Format> {
        let layout = match (self.channels, self.is_deep) {
            (1, false) => Layout::GRAY8,
            (1, true) => Layout::GRAY16,
            (_, false) => Layout::RGB,
            (_, true) => Layout::RGBA16,
        };
        let usual = if self.is_deep { Range::Used } else { Range::Full };
        let range = self.range.map_or(usual, |(black, white)| Range::Between(black, white));
        Format::new(self.width, self.height, layout, range).map_err(exception)
    }
}

/// Mirrors `Recipe` in `_options.py`.
#[derive(FromPyObject)]
struct Recipe {
    chain: Option<String>,
    preset: Option<String>,
    region: RegionOption,
    marks: Option<String>,
    draw_region: bool,
    blank_outside: bool,
    are_unrelated: bool,
}

#[derive(FromPyObject)]
enum RegionOption {
    Text(String),
    File(PathBuf),
    Mask(usize, usize, Vec<u8>),
}

impl Recipe {
    fn settings(self) -> Result<Settings, Error> {
        let chain = self.chain.as_deref().map(str::parse).or(self.preset.as_deref().map(Chain::preset));
        let region = match self.region {
            RegionOption::Text(text) => text.parse(),
            RegionOption::File(path) => Region::from_mask_file(path),
            RegionOption::Mask(width, height, flags) => {
                Region::from_mask(width, height, Vec::from_iter(flags.into_iter().map(|flag| flag != 0)))
            }
        };
        Ok(Settings::new(chain.transpose()?.unwrap_or_default(), region?)
            .with_marks(self.marks.as_deref().map(str::parse).transpose()?)
            .with_draw_region(self.draw_region)
            .with_blank_outside(self.blank_outside)
            .with_batching(if self.are_unrelated { Batching::Unrelated } else { Batching::None }))
    }
}

/// The bytes of a buffer that the [`Filter`] holds. The buffer itself cannot go along, since freeing it needs the GIL.
struct Lent {
    start: usize,
    len: usize,
    format: Format,
}

impl Lent {
    fn of(buffer: &PyBuffer<u8>, shape: &Shape) -> PyResult<Self> {
        if buffer.readonly() || !buffer.is_c_contiguous() {
            return Err(PyValueError::new_err("the buffer must be writable and contiguous"));
        }
        Ok(Self { start: buffer.buf_ptr() as usize, len: buffer.len_bytes(), format: shape.format()? })
    }
}

impl Frame for Lent {
    fn picture(&mut self) -> Result<Picture<'_>, Error> {
        // SAFETY: the buffer is held until the engine is done with it, and is a copy that no one else has yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, self.len) };
        Picture::new(bytes, self.format.row_bytes(), self.format)
    }
}

#[pyclass(module = "despeckle._native")]
pub(crate) struct Filter {
    /// `None` only while it is dropped. The lock is never taken: it only lets Python move it between threads.
    engine: Mutex<Option<Engine<Lent>>>,
    /// The buffers of the frames in flight, the oldest first.
    held: VecDeque<PyBuffer<u8>>,
    has_gpu: bool,
    process: u32,
}

impl Filter {
    fn run<T: Send>(
        &mut self,
        py: Python<'_>,
        work: impl FnOnce(&mut Engine<Lent>) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let engine = self
            .engine
            .get_mut()
            .ok()
            .and_then(Option::as_mut)
            .filter(|_| self.process == std::process::id());
        let engine =
            engine.ok_or_else(|| exception(Error::Device("an engine cannot follow a fork".into())))?;
        detached(py, self.has_gpu, || work(engine)).map_err(exception)
    }
}

fn detached<T: Send>(py: Python<'_>, uses_cuda: bool, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| fork::held_off(|| if uses_cuda { context::kept(work) } else { work() }))
}

#[pymethods]
impl Filter {
    #[new]
    fn new(py: Python<'_>, device: &str, threads: Option<NonZeroUsize>) -> PyResult<Self> {
        let choice = device.parse::<DeviceChoice>().map_err(exception)?.with_threads(threads);
        let lanes = detached(py, !fork::has_lost_cuda(), || Lanes::open(&choice)).map_err(exception)?;
        let engine = Mutex::new(Some(Engine::with_depth(&lanes, Settings::default(), lanes.depth())));
        Ok(Self { engine, held: VecDeque::new(), has_gpu: lanes.has_gpu(), process: std::process::id() })
    }

    /// Fails as `set` would.
    #[staticmethod]
    fn check(recipe: Recipe, device: &str) -> PyResult<()> {
        recipe.settings().and(device.parse::<DeviceChoice>()).map(drop).map_err(exception)
    }

    fn set(&mut self, py: Python<'_>, recipe: Recipe) -> PyResult<()> {
        self.run(py, |engine| recipe.settings().map(|settings| engine.set(settings)))
    }

    fn process(&mut self, py: Python<'_>, buffer: PyBuffer<u8>, shape: Shape) -> PyResult<Report> {
        let mut frame = Lent::of(&buffer, &shape)?;
        self.run(py, |engine| engine.process(frame.picture()?)).map(Report)
    }

    /// Call `pop` until it gives `None` after each push.
    fn push(&mut self, py: Python<'_>, buffer: PyBuffer<u8>, shape: Shape) -> PyResult<()> {
        let frame = Lent::of(&buffer, &shape)?;
        self.run(py, |engine| Ok(engine.push(frame)?))?;
        self.held.push_back(buffer);
        Ok(())
    }

    /// The oldest frame's report. Unless it is to `wait`, only if that frame is due.
    fn pop(&mut self, py: Python<'_>, wait: bool) -> PyResult<Option<Report>> {
        let finished = self.run(py, |engine| Ok(if wait { engine.pop() } else { engine.pop_due() }))?;
        let Some(finished) = finished else { return Ok(None) };
        self.held.pop_front();
        finished.map(|(_, report)| Some(Report(report))).map_err(exception)
    }

    /// The capsule must have been made for the legacy default stream. It holds one frame, or a batch.
    fn process_on_device(
        &mut self,
        capsule: &Bound<'_, PyCapsule>,
        shape: Shape,
        is_batch: bool,
    ) -> PyResult<Vec<Report>> {
        let ((address, len), format) = (dlpack::span(capsule)?, shape.format()?);
        let count = len / (format.row_bytes() * format.height());
        let reports = self.run(capsule.py(), |engine| {
            let first = DeviceFrame::new(address, format.row_bytes(), format)?.on_stream(DEFAULT_STREAM);
            // SAFETY: the capsule holds `count` pictures, in a copy that no one else has yet.
            unsafe {
                match count {
                    1 if !is_batch => engine.process_on_device(&first).map(|report| vec![report]),
                    _ => engine.process_batch_on_device(&first, count),
                }
            }
        })?;
        Ok(reports.into_iter().map(Report).collect())
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        let engine = self.engine.get_mut().ok().and_then(Option::take);
        if self.process != std::process::id() {
            // Its threads stayed with the parent, so waiting for them would hang.
            std::mem::forget(engine);
        } else if self.has_gpu {
            context::kept(|| drop(engine));
        }
    }
}
