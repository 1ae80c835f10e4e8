//! The properties: what the user asked for.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::str::FromStr;

use despeckle::{Chain, DeviceChoice, Error, Marks, Preset, Region};
use gst::glib;
use gst::prelude::*;

const MAX_THREADS: u32 = 1024;
const MAX_FRAMES_IN_FLIGHT: u32 = 64;

pub(super) struct Settings {
    pub engine: despeckle::Settings,
    /// The preset that the chain came from, if it did.
    preset: Option<Preset>,
    device: DeviceChoice,
    /// 0 stands for one on each core.
    threads: u32,
    pub bypass: bool,
    pub frames_in_flight: u32,
    /// Counts changes, so that a frame need not compare the settings to learn of one.
    pub revision: u64,
    /// Values that were refused while there was no stream to report them to.
    faults: BTreeMap<&'static str, String>,
}

/// A property's new value. It is parsed before any lock is taken, since a mask can be slow to read.
pub(super) enum Change {
    Chain(Chain),
    Preset(Preset),
    Device(DeviceChoice),
    Threads(u32),
    Region(Region),
    Marks(Option<Marks>),
    DrawRegion(bool),
    BlankOutside(bool),
    Bypass(bool),
    FramesInFlight(u32),
}

impl Change {
    /// No text at all stands for the default.
    pub fn parse(name: &str, value: &glib::Value) -> Result<Self, Error> {
        fn parsed<T: FromStr<Err = Error>>(value: &glib::Value) -> Result<Option<T>, Error> {
            value.get::<&str>().ok().map(str::parse).transpose()
        }
        let switch = || value.get().expect("GObject checks the type");
        let number = || value.get().expect("GObject checks the type");
        Ok(match name {
            "chain" => parsed(value)?.map_or(Self::Preset(Preset::default()), Self::Chain),
            "preset" => Self::Preset(parsed(value)?.unwrap_or_default()),
            "device" => Self::Device(parsed(value)?.unwrap_or_default()),
            "threads" => Self::Threads(number()),
            "region" => Self::Region(parsed(value)?.unwrap_or_default()),
            "marks" => Self::Marks(parsed(value)?),
            "draw-region" => Self::DrawRegion(switch()),
            "blank-outside" => Self::BlankOutside(switch()),
            "bypass" => Self::Bypass(switch()),
            "frames-in-flight" => Self::FramesInFlight(number()),
            _ => unreachable!("GObject checks the name"),
        })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            engine: despeckle::Settings::default(),
            preset: Some(Preset::default()),
            device: DeviceChoice::default(),
            threads: 0,
            bypass: false,
            frames_in_flight: 1,
            revision: 0,
            faults: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn properties() -> Vec<glib::ParamSpec> {
        let defaults = Self::default();
        let text = |name, nick, blurb: &str, while_playing| {
            let default = defaults.get(name).get::<String>().ok();
            let builder = glib::ParamSpecString::builder(name)
                .nick(nick)
                .blurb(blurb)
                .default_value(default.as_deref());
            if while_playing { builder.mutable_playing() } else { builder.mutable_ready() }.build()
        };
        let switch = |name, nick, blurb| {
            glib::ParamSpecBoolean::builder(name).nick(nick).blurb(blurb).mutable_playing().build()
        };
        let chain = format!(
            "Stages in order, as in tv:iterations=25:sigma=auto, with commas between them; none passes frames through. \
             Of chain and preset, the one set last applies.\n{}",
            Chain::help()
        );
        vec![
            text("chain", "Chain", &chain, true),
            text("preset", "Preset", "A named chain, as listed under chain", true),
            text("device", "Device", "auto (the best GPUs, else the CPU), cpu, cuda, or lanes such as cuda:0,cuda:1", false),
            text("region", "Region", "Where to filter: auto (the scan area), full, X,Y,W,H, or the path of a mask image", true),
            text("marks", "Marks", "What happens to text, calipers and colour Doppler inside the region: keep or filter. The default is keep, or filter with the region full or the preset video", true),
            switch("draw-region", "Draw region", "Draw the outline of the pixels that are filtered"),
            switch("blank-outside", "Blank outside", "Make all that is outside the region black, and all of a frame that is bypassed or in which auto finds no scan. This does not de-identify a picture"),
            switch("bypass", "Bypass", "Pass frames through untouched, or with blank-outside make them black"),
            glib::ParamSpecUInt::builder("threads")
                .nick("Threads")
                .blurb("How many threads filter on the CPU, or 0 for one on each core. Elements with the same number share them")
                .maximum(MAX_THREADS)
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("frames-in-flight")
                .nick("Frames in flight")
                .blurb("How many frames the lanes work on at once. Each beyond the first adds a frame period of latency")
                .minimum(1)
                .maximum(MAX_FRAMES_IN_FLIGHT)
                .default_value(defaults.frames_in_flight)
                .mutable_ready()
                .build(),
        ]
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "chain" => self.engine.chain.to_string().to_value(),
            "preset" => self.preset.map(Preset::name).to_value(),
            "device" => self.device.to_string().to_value(),
            "region" => self.engine.region.to_string().to_value(),
            "marks" => self.engine.marks_in_force().to_string().to_value(),
            "draw-region" => self.engine.draw_region.to_value(),
            "blank-outside" => self.engine.blank_outside.to_value(),
            "threads" => self.threads.to_value(),
            "bypass" => self.bypass.to_value(),
            "frames-in-flight" => self.frames_in_flight.to_value(),
            _ => unreachable!("GObject checks the name"),
        }
    }

    /// A bad value changes nothing. It is returned as a message if the element is `running`, and
    /// is otherwise kept for [`Settings::check`].
    pub fn set(
        &mut self,
        name: &'static str,
        change: Result<Change, Error>,
        running: bool,
    ) -> Result<(), String> {
        let subject = if name == "preset" { "chain" } else { name };
        self.faults.remove(subject);
        self.revision += 1;
        match change.map(|change| self.apply(change)).map_err(|error| format!("bad {name}: {error}")) {
            Err(message) if !running => {
                self.faults.insert(subject, message);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Chain(chain) => (self.engine.chain, self.preset) = (chain, None),
            Change::Preset(preset) => (self.engine.chain, self.preset) = (preset.into(), Some(preset)),
            Change::Device(device) => self.device = device,
            Change::Threads(threads) => self.threads = threads,
            Change::Region(region) => self.engine.region = region,
            Change::Marks(marks) => self.engine.marks = marks,
            Change::DrawRegion(is_on) => self.engine.draw_region = is_on,
            Change::BlankOutside(is_on) => self.engine.blank_outside = is_on,
            Change::Bypass(is_on) => self.bypass = is_on,
            Change::FramesInFlight(count) => self.frames_in_flight = count,
        }
    }

    pub fn device(&self) -> DeviceChoice {
        self.device.clone().with_threads(NonZeroUsize::new(self.threads as usize))
    }

    /// Whether upstream is a live source.
    pub fn set_live(&mut self, live: bool) {
        self.revision += u64::from(std::mem::replace(&mut self.engine.live, live) != live);
    }

    pub fn check(&self) -> Result<(), String> {
        self.faults.values().next().cloned().map_or(Ok(()), Err)
    }
}
