//! The `stats` property.

use despeckle::{Lanes, Latencies, RegionReport};
use gst::glib;
use gst::prelude::*;

use super::state::Finished;

/// The percentiles cover this many of the latest frames.
const WINDOW: usize = 1024;

pub(super) struct Stats {
    pub device: String,
    filtered: u64,
    bypassed: u64,
    /// Frames that blanking made all black.
    blanked: u64,
    /// Of the last frame that was filtered.
    pub region: Option<RegionReport>,
    pub warning: Option<&'static str>,
    sigma: f64,
    latencies: Latencies,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            device: String::new(),
            filtered: 0,
            bypassed: 0,
            blanked: 0,
            region: None,
            warning: None,
            sigma: 0.0,
            latencies: Latencies::new(WINDOW),
        }
    }
}

impl Stats {
    pub fn new(lanes: &Lanes) -> Self {
        Self { device: lanes.to_string(), ..Self::default() }
    }

    pub fn property() -> glib::ParamSpec {
        glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
            .nick("Statistics")
            .blurb(
                "Since the element started: the device; the frames that have left, and how many were bypassed or made all black; \
                 the noise estimate; and the median and 99th percentile of recent frames' time in the element",
            )
            .read_only()
            .build()
    }

    pub fn frames(&self) -> u64 {
        self.filtered + self.bypassed
    }

    pub fn record(&mut self, finished: &Finished) {
        self.filtered += 1;
        self.blanked += u64::from(finished.report.is_black);
        (self.region, self.warning) = (Some(finished.report.region), finished.report.warning());
        self.sigma = finished.report.sigma.unwrap_or_default().into();
        self.latencies.record(finished.arrived.elapsed());
    }

    pub fn record_bypass(&mut self, is_black: bool) {
        self.bypassed += 1;
        self.blanked += u64::from(is_black);
    }

    pub fn structure(&mut self) -> gst::Structure {
        let [p50, p99] = self.latencies.p50_p99().map(|time| time.as_secs_f64() * 1e6);
        gst::Structure::builder("application/x-despeckle-stats")
            .field("device", &self.device)
            .field("frames", self.frames())
            .field("bypassed", self.bypassed)
            .field("blanked", self.blanked)
            .field("sigma", self.sigma)
            .field("latency-p50-us", p50)
            .field("latency-p99-us", p99)
            .build()
    }
}
