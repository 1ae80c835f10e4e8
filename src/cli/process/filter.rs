//! Gets frames through the engine: several in flight, or a volume's slices in bundles.

use std::collections::VecDeque;

use despeckle_engine::frame::{Plane, Rect};
use despeckle_engine::{
    Engine, Error, Frame, HostMemory, Lanes, Marks, Region, Report, Result, Settings, VolumeEngine,
};
use despeckle_media::{ClipFrame, ClipMetadata};

use super::Args;

pub(super) enum Filter {
    Frames(Box<Engine<ClipFrame>>),
    Slices(Box<Bundler>),
}

/// `settings`, as they apply to one input.
pub(super) fn settings_for(settings: &Settings, metadata: &ClipMetadata) -> Settings {
    // A slice is no scanner's screen, however much it may look like one. Blanking takes nothing on trust.
    let is_no_screen = metadata.volume_slices.is_some() || metadata.is_no_ultrasound;
    if !is_no_screen || settings.region.is_auto() && settings.blank_outside {
        return settings.clone().with_region(settings.region.guided_by(&metadata.scan_areas));
    }
    let region = if settings.region.is_auto() { Region::full() } else { settings.region.clone() };
    settings.clone().with_region(region).with_marks(settings.marks.or(Some(Marks::Filter)))
}

impl Filter {
    /// `spare` is the last input's filter, with its threads and its memory on the devices.
    pub fn new(
        args: &Args,
        settings: &Settings,
        lanes: &Lanes,
        metadata: &ClipMetadata,
        spare: Option<Self>,
    ) -> Self {
        let settings = settings_for(settings, metadata);
        let is_plain = metadata.volume_slices.is_some()
            && settings.region == Region::full()
            && settings.marks_in_force() == Marks::Filter
            && !settings.draw_region;
        if args.whole_volume || is_plain && VolumeEngine::launches_together(lanes, &settings.chain) {
            return Self::Slices(Box::new(Bundler {
                engine: VolumeEngine::new(lanes, &settings.chain, args.whole_volume),
                lanes: lanes.clone(),
                volume: args.whole_volume.then(|| metadata.volume_slices.unwrap_or(usize::MAX)),
                memory: None,
                waiting: Vec::new(),
                done: VecDeque::new(),
            }));
        }
        let mut engine = match spare {
            Some(Self::Frames(engine)) => engine,
            _ => Box::new(Engine::with_depth(lanes, Settings::default(), lanes.depth())),
        };
        engine.forget();
        engine.set(settings);
        Self::Frames(engine)
    }

    pub fn push(&mut self, frame: ClipFrame) -> Result<()> {
        match self {
            Self::Frames(engine) => engine.push(frame),
            Self::Slices(bundler) => bundler.push(frame),
        }
    }

    /// As [`Engine::pop_due`], or at the end of the input as [`Engine::pop`].
    pub fn pop(&mut self, at_end: bool) -> Option<Result<(ClipFrame, Report)>> {
        match self {
            Self::Frames(engine) if at_end => engine.pop(),
            Self::Frames(engine) => engine.pop_due(),
            Self::Slices(bundler) => {
                let flushed = if at_end { bundler.flush() } else { Ok(()) };
                flushed.map(|()| bundler.done.pop_front()).transpose()
            }
        }
    }
}

pub(super) struct Bundler {
    engine: VolumeEngine,
    lanes: Lanes,
    /// The slices in a volume, if a bundle has to be a whole one.
    volume: Option<usize>,
    memory: Option<HostMemory>,
    waiting: Vec<ClipFrame>,
    done: VecDeque<(ClipFrame, Report)>,
}

impl Bundler {
    fn push(&mut self, mut frame: ClipFrame) -> Result<()> {
        if self.waiting.first().is_some_and(|first| first.info() != frame.info()) {
            return Err(Error::Frame("its frames differ in size or format, so they are no volume".into()));
        }
        let format = frame.picture()?.plane.format();
        VolumeEngine::tall(format, self.waiting.len() + 1)?;
        self.waiting.push(frame);
        let is_full = self.waiting.len() == self.volume.unwrap_or(VolumeEngine::slices_to_a_launch(format));
        if is_full { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut frames = std::mem::take(&mut self.waiting);
        let Some(first) = frames.first_mut() else { return Ok(()) };
        let slice = first.picture()?.plane.format();
        let format = VolumeEngine::tall(slice, frames.len())?;
        let len = format.row_bytes() * format.height();
        let kept = self.memory.take().filter(|memory| memory.as_ref().len() >= len);
        let memory = self.memory.insert(kept.map_or_else(|| self.lanes.allocate(len), Ok)?);
        let mut tall = Plane::new(memory.as_mut(), format.row_bytes(), format)?;
        let rows = |index: usize| Rect { y: index * slice.height(), ..slice.bounds() };
        for (index, frame) in frames.iter_mut().enumerate() {
            tall.part_mut(rows(index), 1).copy_from(frame.picture()?.plane.view());
        }
        let reports = self.engine.process(tall.view_mut(), slice.height())?;
        for (index, (mut frame, report)) in frames.into_iter().zip(reports).enumerate() {
            frame.picture()?.plane.copy_from(tall.part(rows(index), 1));
            self.done.push_back((frame, report));
        }
        Ok(())
    }
}
