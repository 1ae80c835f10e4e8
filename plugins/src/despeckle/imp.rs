//! The element's pads and life cycle.
//!
//! It is a plain element and not a `BaseTransform`, which would neither drain nor report latency.
//! No lock is held while a buffer, event or message leaves, so that their handlers may call back.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use despeckle::{Error, Lanes};
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{FlowError, FlowSuccess, glib};
use parking_lot::Mutex;

use super::settings::{Change, Settings};
use super::state::{Finished, State};
use super::stats::Stats;
use super::{allocation, cuda_memory, results};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("despeckle", gst::DebugColorFlags::empty(), Some("Ultrasound despeckler"))
});

pub struct Despeckle {
    sinkpad: gst::Pad,
    srcpad: gst::Pad,
    settings: Mutex<Settings>,
    /// Locked for as long as a frame takes, so other threads look only at the fields below.
    /// This and `stats` are boxed because their queues need more alignment than GObject gives.
    state: Mutex<Option<Box<State>>>,
    running: AtomicBool,
    latency: Mutex<gst::ClockTime>,
    stats: Mutex<Box<Stats>>,
}

impl Despeckle {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let checked = {
            let settings = self.settings.lock();
            settings.check().map(|()| settings.device())
        };
        let device = checked.map_err(|fault| gst::error_msg!(gst::LibraryError::Settings, ("{fault}")))?;
        let lanes = Lanes::open(&device).map_err(|error| message_for(&error))?;
        if let Some(why) = lanes.notice() {
            gst::element_imp_info!(self, gst::ResourceError::NotFound, ("{why}"));
        }
        gst::info!(CAT, imp = self, "running on {lanes}");
        **self.stats.lock() = Stats::new(&lanes);
        let state = State::new(&self.settings.lock(), lanes);
        *self.state.lock() = Some(Box::new(state));
        self.running.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn stop(&self) {
        self.running.store(false, Ordering::Relaxed);
        *self.state.lock() = None;
        *self.latency.lock() = gst::ClockTime::ZERO;
    }

    /// Does `work` on the running state. Its error goes to the bus.
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> Result<T, Error>) -> Result<T, FlowError> {
        let (outcome, new_lanes, new_device) = {
            let mut state = self.state.lock();
            let state = state.as_deref_mut().ok_or(FlowError::Flushing)?;
            (
                work(state),
                std::mem::take(&mut state.has_fallen_back).then(|| state.lanes.clone()),
                state.new_device(),
            )
        };
        if let Some(device) = new_device {
            self.stats.lock().device = device;
        }
        if let Some(lanes) = new_lanes {
            self.stats.lock().device = lanes.to_string();
            let why = lanes.fallback().unwrap_or_default();
            gst::element_imp_warning!(self, gst::ResourceError::Failed, ("{why}"));
        }
        outcome.map_err(|error| {
            self.post_error_message(message_for(&error));
            FlowError::Error
        })
    }

    fn warn_of_refusal(&self, fault: &str) {
        gst::element_imp_warning!(self, gst::LibraryError::Settings, ("{fault}; the old value stays"));
    }

    fn chain(&self, buffer: gst::Buffer) -> Result<FlowSuccess, FlowError> {
        let (followed, bypass, blanks) = self.with_state(|state| {
            let mut settings = self.settings.lock();
            Ok((state.follow(&mut settings), settings.bypass, settings.engine.blank_outside))
        })?;
        if let Err(misfit) = followed {
            self.warn_of_refusal(&format!("bad region: {misfit}"));
        }
        if bypass {
            self.push_finished(true)?;
            let buffer = if blanks { self.with_state(|state| state.blacken(buffer))? } else { buffer };
            self.stats.lock().record_bypass(blanks);
            return self.srcpad.push(buffer);
        }
        match self.with_state(|state| state.start(buffer))? {
            Some(finished) => self.push(finished),
            None => self.push_finished(false),
        }
    }

    /// Pushes the frames that are due, or when `draining` all that are in flight.
    fn push_finished(&self, draining: bool) -> Result<FlowSuccess, FlowError> {
        while let Some(finished) = self.with_state(|state| state.finish(draining))? {
            self.push(finished)?;
        }
        Ok(FlowSuccess::Ok)
    }

    fn push(&self, finished: Finished) -> Result<FlowSuccess, FlowError> {
        let (report, warning) = (&finished.report, finished.report.warning());
        let (frame, (region, warned)) = {
            let mut stats = self.stats.lock();
            let before = (stats.region, stats.warning);
            stats.record(&finished);
            (stats.frames() - 1, before)
        };
        if let Some(warning) = warning.filter(|_| warning != warned) {
            gst::element_imp_warning!(self, gst::StreamError::Failed, ("{warning}"));
        }
        let has_moved =
            region.is_none_or(|old| (old.view, old.bounds) != (report.region.view, report.region.bounds));
        if has_moved || !report.findings.is_empty() {
            let event = self.srcpad.sticky_event::<gst::event::Segment>(0);
            let segment = event.as_ref().and_then(|event| event.segment().downcast_ref());
            let structure = results::structure(report, frame, &finished.buffer, segment);
            // With no bus, nobody is listening.
            let _ =
                self.obj().post_message(gst::message::Element::builder(structure).src(&*self.obj()).build());
        }
        self.srcpad.push(finished.buffer)
    }

    /// Sends out the frames in flight, so that what follows them in the stream stays behind them.
    fn drain(&self) {
        if let Err(flow) = self.push_finished(true) {
            // The next buffer will meet the same refusal, and report it upstream.
            gst::debug!(CAT, imp = self, "draining ended with {flow}");
            self.discard();
        }
    }

    fn discard(&self) {
        if let Some(state) = self.state.lock().as_mut() {
            state.discard();
        }
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::FlushStop(_) => self.discard(),
            _ if event.is_serialized() => self.drain(),
            _ => {}
        }
        if let gst::EventView::Caps(caps) = event.view() {
            let Ok(latency) = self.with_state(|state| state.set_caps(caps.caps())) else { return false };
            if std::mem::replace(&mut *self.latency.lock(), latency) != latency {
                let _ = self.obj().post_message(gst::message::Latency::builder().src(&*self.obj()).build());
            }
        }
        gst::Pad::event_default(&self.sinkpad, Some(&*self.obj()), event)
    }

    fn sink_query(&self, query: &mut gst::QueryRef) -> bool {
        if query.is_serialized() {
            self.drain();
        }
        let answered = gst::Pad::query_default(&self.sinkpad, Some(&*self.obj()), query);
        let gst::QueryViewMut::Allocation(query) = query.view_mut() else { return answered };
        if let Some(state) = self.state.lock().as_ref() {
            allocation::amend(query, &state.lanes, state.frames_in_flight);
        }
        answered || query.allocation_pools().next().is_some()
    }

    fn src_query(&self, query: &mut gst::QueryRef) -> bool {
        let answered = gst::Pad::query_default(&self.srcpad, Some(&*self.obj()), query);
        if let (true, gst::QueryViewMut::Latency(query)) = (answered, query.view_mut()) {
            let ((live, min, max), added) = (query.result(), *self.latency.lock());
            query.set(live, min + added, max.map(|max| max + added));
            self.settings.lock().set_live(live);
        }
        answered
    }
}

fn message_for(error: &Error) -> gst::ErrorMessage {
    match error {
        Error::Setting(_) => gst::error_msg!(gst::LibraryError::Settings, ("{error}")),
        Error::Frame(_) => gst::error_msg!(gst::StreamError::Format, ("{error}")),
        _ => gst::error_msg!(gst::ResourceError::Failed, ("{error}")),
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Despeckle {
    const NAME: &str = "GstDespeckle";
    type Type = super::Despeckle;
    type ParentType = gst::Element;

    fn with_class(class: &Self::Class) -> Self {
        let pad = |name| {
            let template = class.pad_template(name).expect("both templates are declared below");
            gst::Pad::builder_from_template(&template)
                .flags(gst::PadFlags::PROXY_CAPS | gst::PadFlags::PROXY_ALLOCATION)
        };
        let sinkpad = pad("sink")
            .chain_function(|_, parent, buffer| {
                Self::catch_panic_pad_function(parent, || Err(FlowError::Error), |imp| imp.chain(buffer))
            })
            .event_function(|_, parent, event| {
                Self::catch_panic_pad_function(parent, || false, |imp| imp.sink_event(event))
            })
            .query_function(|_, parent, query| {
                Self::catch_panic_pad_function(parent, || false, |imp| imp.sink_query(query))
            });
        let srcpad = pad("src").query_function(|_, parent, query| {
            Self::catch_panic_pad_function(parent, || false, |imp| imp.src_query(query))
        });
        Self {
            sinkpad: sinkpad.build(),
            srcpad: srcpad.build(),
            settings: Mutex::default(),
            state: Mutex::default(),
            running: AtomicBool::default(),
            latency: Mutex::default(),
            stats: Mutex::default(),
        }
    }
}

impl ObjectImpl for Despeckle {
    fn constructed(&self) {
        self.parent_constructed();
        for pad in [&self.sinkpad, &self.srcpad] {
            self.obj().add_pad(pad).expect("the pads are new, and their names differ");
        }
    }

    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> =
            LazyLock::new(|| Settings::properties().into_iter().chain([Stats::property()]).collect());
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        let (name, running) = (spec.name(), self.running.load(Ordering::Relaxed));
        if running && spec.flags().contains(gst::PARAM_FLAG_MUTABLE_READY) {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                ("{name} applies from the next start")
            );
        }
        let change = Change::parse(name, value);
        let outcome = self.settings.lock().set(name, change, running);
        if let Err(fault) = outcome {
            self.warn_of_refusal(&fault);
        }
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        match spec.name() {
            "stats" => self.stats.lock().structure().to_value(),
            name => self.settings.lock().get(name),
        }
    }
}

impl GstObjectImpl for Despeckle {}

impl ElementImpl for Despeckle {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Ultrasound despeckler",
                "Filter/Effect/Video",
                "Takes the speckle out of ultrasound video, on CUDA or the CPU. For research, not for medical use",
                "The despeckle contributors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            let video = || {
                gst_video::VideoCapsBuilder::new().format_list(despeckle::native_formats().iter().copied())
            };
            let mut caps = video().build();
            caps.merge(video().features([cuda_memory::FEATURE]).build());
            // One field to a buffer.
            caps.merge(
                video()
                    .features([gst_video::CAPS_FEATURE_FORMAT_INTERLACED])
                    .field("interlace-mode", "alternate")
                    .build(),
            );
            [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(|(name, direction)| {
                gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps)
                    .expect("the names are valid")
            })
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::ReadyToPaused {
            self.start().map_err(|message| {
                self.post_error_message(message);
                gst::StateChangeError
            })?;
        }
        let outcome = self.parent_change_state(transition);
        if transition.next() <= gst::State::Ready {
            self.stop();
        }
        outcome
    }
}
