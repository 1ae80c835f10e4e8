//! The properties: what the user asked for.

use std::collections::BTreeMap;

use despeckle::{Chain, DeviceChoice, Error};
use gst::glib;
use gst::prelude::*;

const DEFAULT_PRESET: &str = "standard";
const MAX_FRAMES_IN_FLIGHT: u32 = 64;

pub(super) struct Settings {
    pub engine: despeckle::Settings,
    /// The preset that the chain came from, if it did.
    preset: Option<String>,
    pub device: DeviceChoice,
    pub bypass: bool,
    pub frames_in_flight: u32,
    /// Counts changes, so that a frame need not compare the settings to learn of one.
    pub revision: u64,
    /// Values that were refused while there was no stream to report them to.
    faults: BTreeMap<&'static str, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            engine: despeckle::Settings::default(),
            preset: Some(DEFAULT_PRESET.to_owned()),
            device: DeviceChoice::default(),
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
            text("marks", "Marks", "What happens to text, calipers and colour Doppler inside the region: keep or filter. Unless set, it is keep, or with the region full, filter", true),
            switch("draw-region", "Draw region", "Draw the outline of the pixels that are filtered"),
            switch("blank-outside", "Blank outside", "Make all that is outside the region black, and all of a frame that is bypassed or in which auto finds no scan. This does not de-identify a picture"),
            switch("bypass", "Bypass", "Pass frames through untouched, or with blank-outside make them black"),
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
            "preset" => self.preset.to_value(),
            "device" => self.device.to_string().to_value(),
            "region" => self.engine.region.to_string().to_value(),
            "marks" => self.engine.marks_in_force().to_string().to_value(),
            "draw-region" => self.engine.draw_region.to_value(),
            "blank-outside" => self.engine.blank_outside.to_value(),
            "bypass" => self.bypass.to_value(),
            "frames-in-flight" => self.frames_in_flight.to_value(),
            _ => unreachable!("GObject checks the name"),
        }
    }

    /// A bad value changes nothing. It is returned as a message if the element is `running`, and
    /// is otherwise kept for [`Settings::check`].
    pub fn set(&mut self, name: &'static str, value: &glib::Value, running: bool) -> Result<(), String> {
        let subject = if name == "preset" { "chain" } else { name };
        self.faults.remove(subject);
        self.revision += 1;
        match self.apply(name, value).map_err(|error| format!("bad {name}: {error}")) {
            Err(message) if !running => {
                self.faults.insert(subject, message);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// No text at all stands for the default.
    fn apply(&mut self, name: &str, value: &glib::Value) -> Result<(), Error> {
        match (name, value.get::<&str>().ok()) {
            ("chain", Some(chain)) => (self.engine.chain, self.preset) = (chain.parse()?, None),
            ("chain" | "preset", preset) => {
                let preset = preset.unwrap_or(DEFAULT_PRESET);
                (self.engine.chain, self.preset) = (Chain::preset(preset)?, Some(preset.to_owned()));
            }
            ("device", device) => self.device = device.map(str::parse).transpose()?.unwrap_or_default(),
            ("region", region) => {
                self.engine.region = region.map(str::parse).transpose()?.unwrap_or_default()
            }
            ("marks", marks) => self.engine.marks = marks.map(str::parse).transpose()?,
            ("draw-region", _) => self.engine.draw_region = value.get().expect("GObject checks the type"),
            ("blank-outside", _) => self.engine.blank_outside = value.get().expect("GObject checks the type"),
            ("bypass", _) => self.bypass = value.get().expect("GObject checks the type"),
            ("frames-in-flight", _) => self.frames_in_flight = value.get().expect("GObject checks the type"),
            _ => unreachable!("GObject checks the name"),
        }
        Ok(())
    }

    /// Whether upstream is a live source.
    pub fn set_live(&mut self, live: bool) {
        self.revision += u64::from(std::mem::replace(&mut self.engine.live, live) != live);
    }

    pub fn check(&self) -> Result<(), String> {
        self.faults.values().next().cloned().map_or(Ok(()), Err)
    }
}
