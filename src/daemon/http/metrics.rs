//! The streams' statistics in Prometheus's text format.

use crate::daemon::stream::Status;

pub(super) const TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A stream's samples of one metric: each has its labels beyond the stream's name, and its value.
type Samples = fn(&Status) -> Vec<(String, f64)>;

const METRICS: &[(&str, &str, Samples)] = &[
    ("frames_in_total", "Frames from the source.", |s| plain(s.frames_in as f64)),
    ("frames_out_total", "Frames sent to the sinks, repeats and cards included.", |s| {
        plain(s.frames_out as f64)
    }),
    ("frames_dropped_total", "Frames that a newer one replaced.", |s| plain(s.dropped as f64)),
    ("frames_repeated_total", "Frames sent again because none came.", |s| plain(s.repeated as f64)),
    ("frames_reused_total", "Frames not computed because they were the same as the last.", |s| {
        plain(s.reused as f64)
    }),
    ("frames_blanked_total", "Frames that blanking made all black.", |s| plain(s.blanked as f64)),
    ("fps", "Frames sent a second.", |s| plain(s.fps)),
    ("overloaded", "1 while frames take longer than there is.", |s| plain(s.overloaded)),
    ("iterations", "The most iterations that any stage does now.", |s| plain(s.iterations)),
    ("latency_seconds", "From a recent frame's arrival until the sinks have it.", |s| {
        vec![
            (label("quantile", "0.5"), s.latency_ms.p50 / 1e3),
            (label("quantile", "0.99"), s.latency_ms.p99 / 1e3),
        ]
    }),
    ("state", "1 for the state that the stream is in.", |s| {
        Status::STATES.map(|state| (label("state", state), (state == s.state).into())).into()
    }),
    ("sink_dropped_total", "Frames that a sink was too slow for.", |s| {
        per_sink(s, |sink| sink.dropped as f64)
    }),
    ("sink_up", "0 while a sink is failing.", |s| per_sink(s, |sink| sink.error.is_none().into())),
];

fn plain(value: impl Into<f64>) -> Vec<(String, f64)> {
    vec![(String::new(), value.into())]
}

fn per_sink(status: &Status, value: fn(&crate::daemon::sink::SinkStatus) -> f64) -> Vec<(String, f64)> {
    let sample = |(index, sink): (usize, _)| {
        (label("index", &index.to_string()) + &label("sink", &status.sinks[index].sink), value(sink))
    };
    status.sinks.iter().enumerate().map(sample).collect()
}

/// With a comma before it. Whatever is in the value stays text.
fn label(name: &str, value: &str) -> String {
    format!(",{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

pub(super) fn text(streams: &[Status]) -> String {
    let mut lines = Vec::new();
    for (name, help, samples) in METRICS {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        lines.push(format!("# HELP despeckle_{name} {help}\n# TYPE despeckle_{name} {kind}\n"));
        for status in streams {
            let stream = label("stream", &status.name);
            lines.extend(
                samples(status)
                    .iter()
                    .map(|(labels, value)| format!("despeckle_{name}{{{}{labels}}} {value}\n", &stream[1..])),
            );
        }
    }
    lines.concat()
}
