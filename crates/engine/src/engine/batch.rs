//! Gathers the slices of a volume as they are pushed, and filters them together.

use super::painting::draw_outline;
use super::volume::{VolumePasses, how_to_launch, slices_to_a_launch, tall};
use super::{Batching, Report, Settings};
use crate::device::Lanes;
use crate::device::cuda::Staging;
use crate::error::{Error, PushError, Result};
use crate::frame::{Format, Frame, Picture, Plane, Range};
use crate::scene::{Marks, Region};
use crate::stage::Slices;

pub(super) struct Batch<F> {
    pub passes: VolumePasses,
    lanes: Lanes,
    settings: Settings,
    waiting: Vec<F>,
    /// That of all the frames that wait.
    format: Option<Format>,
    memory: Staging,
}

impl<F: Frame> Batch<F> {
    /// `None` if each frame should start when it is pushed.
    pub fn suiting(lanes: &Lanes, settings: &Settings) -> Option<Self> {
        let suits = match settings.batching {
            Batching::None => false,
            Batching::Slices | Batching::Unrelated => {
                settings.region == Region::full()
                    && settings.marks_in_force() == Marks::Filter
                    && !settings.draw_region
                    && how_to_launch(lanes, &settings.chain) != Slices::Apart
            }
            Batching::Volume(_) => true,
        };
        suits.then(|| Self {
            passes: VolumePasses::new(lanes, settings),
            lanes: lanes.clone(),
            settings: settings.clone(),
            waiting: Vec::new(),
            format: None,
            memory: Staging::default(),
        })
    }

    /// Adds to `finished` the frames that need wait no longer.
    pub fn add(
        &mut self,
        mut frame: F,
        finished: &mut impl Extend<Result<(F, Report)>>,
    ) -> Result<(), PushError<F>> {
        let format =
            frame.picture().and_then(|picture| self.check(&picture).map(|()| picture.plane.format()));
        let is_another = self.format.is_some_and(|first| format != Ok(first));
        if is_another && self.settings.batching == Batching::Unrelated {
            finished.extend(self.flush());
        }
        let format = match format.and_then(|format| self.admit(format)) {
            Ok(format) => format,
            Err(error) => return Err(PushError { frame, error }),
        };
        self.waiting.push(frame);
        self.format = Some(format);
        let complete = if let Batching::Volume(slices) = self.settings.batching {
            slices
        } else {
            slices_to_a_launch(format)
        };
        if self.waiting.len() >= complete {
            finished.extend(self.flush());
        }
        Ok(())
    }

    /// Only the first plane is gathered, and all of it is filtered.
    fn check(&self, picture: &Picture<'_>) -> Result<()> {
        let what = match () {
            () if self.settings.blank_outside && matches!(self.settings.batching, Batching::Volume(_)) => {
                "blanked"
            }
            () if self.settings.chain.is_for_video() && picture.view().chroma.is_some() => {
                "filtered in its chroma planes"
            }
            () => return Ok(()),
        };
        Err(Error::Setting(format!("a volume that is measured whole cannot be {what}")))
    }

    fn admit(&self, format: Format) -> Result<Format> {
        if self.format.is_some_and(|first| first != format) {
            return Err(Error::Frame("its frames differ in size or format, so they are no volume".into()));
        }
        tall(format, self.waiting.len() + 1).map(|_| format)
    }

    /// Filters the frames that wait. A failure is that of each of them.
    pub fn flush(&mut self) -> Vec<Result<(F, Report)>> {
        let Some(format) = self.format.take() else { return Vec::new() };
        let mut waiting = std::mem::take(&mut self.waiting);
        match self.filter(&mut waiting, format) {
            Ok(reports) => waiting.into_iter().zip(reports).map(Ok).collect(),
            Err(error) => waiting.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    fn filter(&mut self, frames: &mut [F], format: Format) -> Result<Vec<Report>> {
        let (row, each) = (format.row_bytes(), format.row_bytes() * format.height);
        let len = each * frames.len();
        let voxels = &mut self.memory.reserve(len, |len| self.lanes.allocate(len))?.as_mut()[..len];
        for (frame, slice) in frames.iter_mut().zip(voxels.chunks_mut(each)) {
            Plane::new(slice, row, format)?.copy_from(frame.picture()?.input());
        }
        let reports = self.passes.process(voxels, format)?;
        for (frame, slice, report) in itertools::izip!(frames, voxels.chunks(each), &reports) {
            let mut picture = frame.picture()?;
            picture.plane.copy_from(Plane::new(slice, row, format)?);
            if self.settings.draw_region {
                let range =
                    if format.range == Range::Used { picture.plane.used_range() } else { format.range };
                draw_outline(&mut picture.with_range(range), &report.filtered_areas());
            }
        }
        Ok(reports)
    }
}
