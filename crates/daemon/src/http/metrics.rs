//! The streams' statistics in Prometheus's text format.

use crate::devices::DeviceStatus;
use crate::stream::Status;

pub(super) const TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A stream's samples of one metric: each has its labels beyond the stream's name, and its value.
type Samples = fn(&Status) -> Vec<(String, f64)>;

const METRICS: &[(&str, &str, Samples)] = &[
    ("frames_in_total", "Frames from the source.", |s| plain(s.frames_in as f64)),
    ("frames_out_total", "Frames sent to the sinks, repeats and no-signal images included.", |s| {
        plain(s.frames_out as f64)
    }),
    ("frames_dropped_total", "Frames that a newer one replaced.", |s| plain(s.dropped as f64)),
    ("frames_repeated_total", "Frames sent again because none came.", |s| plain(s.repeated as f64)),
    ("frames_reused_total", "Frames not computed because they were the same as the last.", |s| {
        plain(s.reused as f64)
    }),
    ("frames_blanked_total", "Frames that blanking made all black.", |s| plain(s.blanked as f64)),
    ("frames_failed_total", "Frames that an error kept from being filtered.", |s| plain(s.failed as f64)),
    ("healthy", "1 while the stream has a signal, and its filter and sinks work.", |s| {
        plain(s.faults().is_empty())
    }),
    ("filter_up", "0 while frames cannot be filtered.", |s| plain(s.filter_error.is_none())),
    ("bypass", "1 while the filter is bypassed by choice.", |s| plain(s.bypass)),
    ("fps", "Frames sent a second.", |s| plain(s.fps)),
    ("overloaded", "1 while frames take longer than there is.", |s| plain(s.overloaded)),
    ("iterations", "The most iterations that any stage does now.", |s| plain(s.iterations)),
    ("state", "1 for the state that the stream is in.", |s| {
        Status::STATES.map(|state| (label("state", state), (state == s.state).into())).into()
    }),
    ("sink_dropped_total", "Frames that a sink was too slow for, or missed while it was failing.", |s| {
        per_sink(s, |sink| sink.dropped as f64)
    }),
    ("sink_up", "0 while a sink is failing.", |s| per_sink(s, |sink| sink.error.is_none().into())),
    ("sink_retention_up", "0 while a recording's old segment cannot be deleted.", |s| {
        per_sink(s, |sink| sink.warning.is_none().into())
    }),
];

fn plain(value: impl Into<f64>) -> Vec<(String, f64)> {
    vec![(String::new(), value.into())]
}

fn per_sink(status: &Status, value: fn(&crate::sink::SinkStatus) -> f64) -> Vec<(String, f64)> {
    let sample = |(index, sink): (usize, _)| {
        (label("index", &index.to_string()) + &label("sink", &status.sinks[index].sink), value(sink))
    };
    status.sinks.iter().enumerate().map(sample).collect()
}

/// With a comma before it. Whatever is in the value stays text.
fn label(name: &str, value: &str) -> String {
    format!(",{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP despeckle_{name} {help}\n# TYPE despeckle_{name} {kind}\n")
}

fn sample(name: &str, status: &Status, labels: &str, value: f64) -> String {
    format!("despeckle_{name}{{{}{labels}}} {value}\n", &label("stream", &status.name)[1..])
}

pub(super) fn text(streams: &[Status], device: &DeviceStatus) -> String {
    let mut text = String::new();
    for (name, help, samples) in METRICS {
        text += &heading(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        for status in streams {
            text.extend(samples(status).iter().map(|(labels, value)| sample(name, status, labels, *value)));
        }
    }
    text += &heading("latency_seconds", "summary", "From a frame's arrival until the sinks have it.");
    for status in streams {
        for (quantile, ms) in [("0.5", status.latency_ms.p50), ("0.99", status.latency_ms.p99)] {
            text += &sample("latency_seconds", status, &label("quantile", quantile), ms / 1e3);
        }
        text += &sample("latency_seconds_sum", status, "", status.total_latency.0.as_secs_f64());
        text += &sample("latency_seconds_count", status, "", status.total_latency.1 as f64);
    }
    text += &heading("device_info", "gauge", "The lanes in use.");
    text += &format!("despeckle_device_info{{{}}} 1\n", &label("device", &device.description)[1..]);
    text += &heading("device_lost", "gauge", "1 while a lane is out of order.");
    text + &format!("despeckle_device_lost {}\n", u8::from(device.lost))
}
