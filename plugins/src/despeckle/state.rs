//! What exists only while the element is running: the engine, and the negotiated format.

use std::time::Instant;

use despeckle::{Engine, Error, Format, Frame, Lanes, Picture, Report};
use gst::prelude::*;
use gst_video::video_frame::Writable;
use gst_video::{VideoFrame, VideoInfo};

use super::cuda_memory::{self, DeviceFilter};
use super::settings::Settings;

/// A frame, and when it reached the element.
struct TimedFrame {
    frame: VideoFrame<Writable>,
    arrived: Instant,
}

impl Frame for TimedFrame {
    fn picture(&mut self) -> Result<Picture<'_>, Error> {
        self.frame.picture()
    }
}

pub(super) struct Finished {
    pub buffer: gst::Buffer,
    pub report: Report,
    pub arrived: Instant,
}

impl From<(TimedFrame, Report)> for Finished {
    fn from((TimedFrame { frame, arrived }, report): (TimedFrame, Report)) -> Self {
        Self { buffer: frame.into_buffer(), report, arrived }
    }
}

pub(super) struct State {
    engine: Engine<TimedFrame>,
    pub lanes: Lanes,
    pub frames_in_flight: u32,
    /// What the engine has, and its revision.
    settings: despeckle::Settings,
    revision: u64,
    info: Option<VideoInfo>,
    /// Whether the caps say that frames are in CUDA memory.
    is_on_card: bool,
    on_card: Option<DeviceFilter>,
    /// On a GPU, until the first frame leaves: the frames so far, for the CPU to start over with.
    copies: Option<Vec<gst::Buffer>>,
    /// Set when the CPU takes over, until that has been announced.
    pub has_fallen_back: bool,
}

impl State {
    pub fn new(settings: &Settings, lanes: Lanes) -> Self {
        let Settings { frames_in_flight, revision, .. } = *settings;
        let engine = Engine::with_depth(&lanes, settings.engine.clone(), frames_in_flight as usize);
        let (settings, copies) = (settings.engine.clone(), lanes.has_gpu().then(Vec::new));
        Self {
            engine,
            lanes,
            frames_in_flight,
            settings,
            revision,
            info: None,
            is_on_card: false,
            on_card: None,
            copies,
            has_fallen_back: false,
        }
    }

    /// Takes on what has changed. A new region that does not fit the frames is put back, and is the error.
    pub fn follow(&mut self, settings: &mut Settings) -> Result<(), Error> {
        let mut outcome = Ok(());
        if std::mem::replace(&mut self.revision, settings.revision) != settings.revision {
            let (region, old) = (&mut settings.engine.region, &self.settings.region);
            if let Some(format) = self.info.as_ref().and_then(|info| Format::try_from(info).ok())
                && old.check_fits(format).is_ok()
            {
                outcome = region.check_fits(format).inspect_err(|_| *region = old.clone());
            }
            self.settings = settings.engine.clone();
            self.engine.set(self.settings.clone());
            self.on_card.iter_mut().for_each(|filter| filter.engine.set(self.settings.clone()));
        }
        if settings.bypass {
            self.forget();
        }
        outcome
    }

    /// Returns the latency that the frames in flight add in this format.
    pub fn set_caps(&mut self, caps: &gst::CapsRef) -> Result<gst::ClockTime, Error> {
        /// Assumed for a stream that states no rate.
        const USUAL_PERIOD: gst::ClockTime = gst::ClockTime::from_mseconds(40);
        self.info = None;
        let info = despeckle::video_info(caps)?;
        Format::try_from(&info)?;
        let (frames, seconds) = (info.fps().numer() as u64, info.fps().denom() as u64);
        let period = (frames > 0).then(|| gst::ClockTime::SECOND.mul_div_ceil(seconds, frames)).flatten();
        self.info = Some(info);
        self.is_on_card = cuda_memory::is_in(caps);
        let held = if self.is_on_card { 0 } else { self.frames_in_flight - 1 };
        Ok(period.unwrap_or(USUAL_PERIOD) * u64::from(held))
    }

    fn map(&self, mut buffer: gst::Buffer) -> Result<VideoFrame<Writable>, Error> {
        let info = self.info.as_ref().ok_or_else(|| Error::Frame("a frame came before its caps".into()))?;
        // This and the mapping copy the pixels only if something else still uses them.
        let size = buffer.make_mut().size();
        VideoFrame::from_buffer_writable(buffer, info).map_err(|_| {
            Error::Frame(format!(
                "cannot map a frame of {size} bytes, where the caps call for {}",
                info.size()
            ))
        })
    }

    pub fn blacken(&self, buffer: gst::Buffer) -> Result<gst::Buffer, Error> {
        let mut frame = self.map(buffer)?;
        frame.picture()?.blacken();
        Ok(frame.into_buffer())
    }

    /// With one frame in flight, the frame comes straight back.
    pub fn start(&mut self, buffer: gst::Buffer) -> Result<Option<Finished>, Error> {
        if let Some(copies) = &mut self.copies {
            copies.push(buffer.copy_deep().map_err(|_| Error::Frame("cannot copy a frame".into()))?);
        }
        self.submit(buffer).or_else(|error| self.fall_back(error))
    }

    fn submit(&mut self, mut buffer: gst::Buffer) -> Result<Option<Finished>, Error> {
        // With no transfer to overlap, such a frame has nothing to gain from others in flight.
        if let Some(info) = self
            .info
            .as_ref()
            .filter(|info| self.is_on_card && self.lanes.has_gpu() && cuda_memory::suits(&buffer, info))
        {
            let arrived = Instant::now();
            let report = cuda_memory::process(&mut self.on_card, &self.settings, buffer.make_mut(), info)?;
            self.copies = None;
            return Ok(Some(Finished { buffer, report, arrived }));
        }
        let mut frame = TimedFrame { arrived: Instant::now(), frame: self.map(buffer)? };
        if self.frames_in_flight > 1 && !self.is_on_card {
            self.engine.push(frame)?;
            return Ok(None);
        }
        let report = self.engine.process(frame.picture()?)?;
        self.copies = None;
        Ok(Some((frame, report).into()))
    }

    /// The oldest frame in flight. Unless `draining`, only if it is done or the engine is full.
    pub fn finish(&mut self, draining: bool) -> Result<Option<Finished>, Error> {
        let finished = if draining { self.engine.pop() } else { self.engine.pop_due() };
        match finished {
            None => Ok(None),
            Some(Ok(finished)) => {
                self.copies = None;
                Ok(Some(finished.into()))
            }
            Some(Err(error)) => self.fall_back(error).and_then(|_| self.finish(draining)),
        }
    }

    /// Starts the frames so far again on the CPU, if the lanes allow that and no frame has left.
    fn fall_back(&mut self, error: Error) -> Result<Option<Finished>, Error> {
        let spare = self.copies.take().and_then(|copies| Some((copies, self.lanes.stand_in(&error)?)));
        let (copies, cpu) = spare.ok_or(error)?;
        self.engine = Engine::with_depth(&cpu, self.settings.clone(), self.frames_in_flight as usize);
        (self.lanes, self.has_fallen_back) = (cpu, true);
        copies.into_iter().try_fold(None, |_, buffer| self.submit(buffer))
    }

    /// The GPU that frames in CUDA memory are filtered on, once after each change.
    pub fn new_device(&mut self) -> Option<String> {
        self.on_card.as_mut()?.unannounced.take()
    }

    fn forget(&mut self) {
        self.engine.forget();
        self.on_card.iter_mut().for_each(|filter| filter.engine.forget());
    }

    /// Drops the frames in flight, and what they and their forerunners showed of the scene.
    pub fn discard(&mut self) {
        while self.engine.pop().is_some() {}
        self.copies.iter_mut().for_each(Vec::clear);
        self.forget();
    }
}
