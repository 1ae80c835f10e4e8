//! The hand-over from a source to its filter. It holds one frame, which a newer one replaces, and OpenIGTLink's
//! other messages in their order. It tracks the source's rate and whether there is a signal.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use despeckle_engine::Format;
use despeckle_engine::frame::Rect;
use despeckle_media::as_f64;
use despeckle_media::igtl::Message;
use gst_video::VideoInfo;
use parking_lot::{Condvar, Mutex};
use tracing::debug;

use crate::error_state::{ErrorState, Failure};
use crate::frame::LiveFrame;

/// How long a source may take over its first frame before the signal counts as lost.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(3);
/// The rate is measured over windows of at least this.
const RATE_WINDOW: Duration = Duration::from_secs(1);
/// Plus sends several frames at once when it has fallen behind, and a sweep needs them all. So many may wait,
/// for so long.
pub(crate) const BURST: (usize, Duration) = (8, Duration::from_millis(250));
/// The count and the bytes of the messages that may wait, here and for each client.
pub(crate) const MESSAGE_LIMITS: (usize, usize) = (4096, 256 << 20);
pub(crate) const NO_FRAMES: &str = "no frames are coming";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Starting,
    Present,
    Lost,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SourceRate {
    pub stated: Option<gst::Fraction>,
    pub measured: Option<f64>,
}

impl SourceRate {
    pub fn actual(self) -> Option<f64> {
        self.measured.or(self.stated.map(as_f64))
    }
}

pub(crate) enum Arrival {
    /// With the time that it arrived.
    Frame(LiveFrame, Instant),
    /// An OpenIGTLink message to pass on.
    Message(Arc<Message>),
}

pub(crate) struct Mailbox {
    inner: Mutex<Inner>,
    changed: Condvar,
    name: String,
    timeout: Duration,
    /// Whether the stream has no rate of its own, and so can pass on a burst.
    follows_source: bool,
    pub errors: ErrorState,
    /// Where a file says that tissue is shown. They are set before its first frame.
    pub scan_areas: Mutex<Vec<Rect>>,
}

struct Inner {
    waiting: VecDeque<Arrival>,
    last_arrival: Instant,
    /// Until then, a failure leaves the signal present, so that the last frames of a sweep still go out.
    grace: Instant,
    /// The format of the last frame since the source was opened.
    format: Option<Arc<VideoInfo>>,
    /// When the signal will be lost unless a frame comes.
    expiry: Instant,
    frames: u64,
    dropped: u64,
    rate: SourceRate,
    /// When the present window of the rate's measurement began, and the count of frames then.
    span: (Instant, u64),
}

impl Mailbox {
    pub fn new(name: &str, timeout: Duration, follows_source: bool) -> Self {
        let now = Instant::now();
        let (expiry, rate) = (now + STARTUP_TIMEOUT.max(timeout), SourceRate::default());
        let inner = Inner {
            waiting: VecDeque::new(),
            last_arrival: now,
            grace: now,
            format: None,
            expiry,
            frames: 0,
            dropped: 0,
            rate,
            span: (now, 0),
        };
        Self {
            inner: Mutex::new(inner),
            changed: Condvar::new(),
            name: name.to_owned(),
            timeout,
            follows_source,
            scan_areas: Mutex::default(),
            errors: ErrorState::new(format!("{name}: source")),
        }
    }

    /// Takes the place of any frame that is still waiting. A malformed frame is an error.
    pub fn put(&self, frame: LiveFrame) -> Result<()> {
        let time = Instant::now();
        Format::try_from(&*frame.info)?;
        let (found, needed) = (frame.buffer.size(), frame.info.size());
        ensure!(found >= needed, "a frame has {found} bytes, where its format needs {needed}");
        self.errors.clear();

        let mut inner = self.inner.lock();
        inner.frames += 1;
        inner.rate.stated = Some(frame.info.fps()).filter(|fps| fps.numer() > 0 && as_f64(*fps) <= 1000.0);
        if inner.frames == 1 || time >= inner.expiry {
            (inner.span, inner.rate.measured) = ((time, inner.frames), None);
        } else if time - inner.span.0 >= RATE_WINDOW {
            inner.rate.measured =
                Some((inner.frames - inner.span.1) as f64 / (time - inner.span.0).as_secs_f64());
            inner.span = (time, inner.frames);
        }
        // A slow source is not a lost one.
        let periods = inner.rate.stated.map(|fps| Duration::from_secs_f64((3.0 / as_f64(fps)).min(60.0)));
        inner.expiry = time + self.timeout.max(periods.unwrap_or_default());
        let info = frame.info.clone();
        let is_new_format = inner.format.replace(info.clone()).is_none_or(|last| last != info);
        let room = if self.follows_source && frame.envelope.is_some() { BURST.0 - 1 } else { 0 };
        let frames = inner.waiting.iter().filter(|waiting| matches!(waiting, Arrival::Frame(..))).count();
        let (mut excess, before) = (frames.saturating_sub(room), inner.waiting.len());
        inner.waiting.retain(|waiting| {
            let Arrival::Frame(_, arrived) = waiting else { return true };
            let stays = excess == 0 && time - *arrived < BURST.1;
            excess = excess.saturating_sub(1);
            stays
        });
        inner.dropped += (before - inner.waiting.len()) as u64;
        inner.grace = if frame.envelope.is_some() { time + 2 * BURST.1 } else { time };
        inner.waiting.push_back(Arrival::Frame(frame, time));
        inner.last_arrival = time;
        drop(inner);
        self.changed.notify_one();
        if is_new_format && let Ok(caps) = info.to_caps() {
            debug!("{}: the source delivers {caps}", self.name);
        }
        Ok(())
    }

    /// A pause that the source means to make is no loss of the signal.
    pub fn expect_frame_at(&self, due: Instant) {
        let mut inner = self.inner.lock();
        if inner.expiry > Instant::now() {
            inner.expiry = inner.expiry.max(due + self.timeout);
        }
    }

    /// Queues an OpenIGTLink message for the sinks, unless too many wait. It is then to be offered again.
    pub fn forward(&self, message: &Arc<Message>) -> bool {
        let waiting = &mut self.inner.lock().waiting;
        let size =
            |waiting: &Arrival| if let Arrival::Message(other) = waiting { other.bytes().len() } else { 0 };
        let has_room =
            waiting.len() < MESSAGE_LIMITS.0 && waiting.iter().map(size).sum::<usize>() < MESSAGE_LIMITS.1;
        if has_room {
            waiting.push_back(Arrival::Message(message.clone()));
            self.changed.notify_one();
        }
        has_room
    }

    /// The source has failed, so the signal is lost at once.
    pub fn fail(&self, error: &anyhow::Error) -> Failure {
        let mut inner = self.inner.lock();
        (inner.expiry, inner.format) = (inner.expiry.min(Instant::now().max(inner.grace)), None);
        drop(inner);
        self.errors.report(error)
    }

    /// An error if the source, opened at `opened`, has been silent so long that it should be opened again.
    pub fn check_silence(&self, opened: Instant) -> Result<()> {
        /// Time to connect, and to wait for a key frame.
        const FIRST_FRAME: Duration = Duration::from_secs(12);
        const AFTER_LOSS: Duration = Duration::from_secs(2);
        let inner = self.inner.lock();
        let has_delivered = inner.frames > 0 && inner.expiry > opened;
        let limit =
            if has_delivered { inner.expiry + AFTER_LOSS } else { opened + FIRST_FRAME.max(self.timeout) };
        ensure!(Instant::now() < limit, NO_FRAMES);
        Ok(())
    }

    /// The oldest arrival, once there is one, or `None` at the time `latest`. No frame is given before `earliest`.
    pub fn take(&self, earliest: Instant, latest: Instant) -> Option<Arrival> {
        let mut inner = self.inner.lock();
        loop {
            let now = Instant::now();
            let until = match inner.waiting.front() {
                Some(Arrival::Frame(..)) if now < earliest => earliest.min(latest),
                Some(_) => return inner.waiting.pop_front(),
                None => latest,
            };
            if now >= latest {
                return None;
            }
            self.changed.wait_until(&mut inner, until);
        }
    }

    pub fn last_arrival(&self) -> Instant {
        self.inner.lock().last_arrival
    }

    pub fn signal(&self) -> Signal {
        let inner = self.inner.lock();
        match inner.frames {
            _ if Instant::now() >= inner.expiry => Signal::Lost,
            0 => Signal::Starting,
            _ => Signal::Present,
        }
    }

    pub fn rate(&self) -> SourceRate {
        self.inner.lock().rate
    }

    /// For a frame that was taken, and finished only after the signal was lost.
    pub fn count_drop(&self) {
        self.inner.lock().dropped += 1;
    }

    /// Frames that came in, and those of them that were dropped.
    pub fn counts(&self) -> (u64, u64) {
        let inner = self.inner.lock();
        (inner.frames, inner.dropped)
    }
}
