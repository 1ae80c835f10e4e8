//! The region and the findings of measuring stages, as the body of an element message. It knows no stage by name.

use despeckle::Report;
use gst::glib::SendValue;
use gst::prelude::*;
use serde_json::{Map, Value};

pub(super) fn structure(
    report: &Report,
    frame: u64,
    buffer: &gst::BufferRef,
    segment: Option<&gst::FormattedSegment<gst::ClockTime>>,
) -> gst::Structure {
    let mut results = report.findings.clone();
    results.insert("region".into(), report.region.to_json());
    let mut structure = object("despeckle", &results);
    structure.set("frame", frame);
    structure.set("timestamp", buffer.pts());
    structure.set("duration", buffer.duration());
    structure.set("stream-time", segment.and_then(|segment| segment.to_stream_time(buffer.pts())));
    structure.set("running-time", segment.and_then(|segment| segment.to_running_time(buffer.pts())));
    // Some language bindings cannot read nested values.
    structure.set("json", Value::from(results).to_string());
    structure
}

fn object(name: &str, fields: &Map<String, Value>) -> gst::Structure {
    gst::Structure::from_iter(
        name,
        fields.iter().filter_map(|(key, field)| Some((key.as_str(), value(key, field)?))),
    )
}

/// Null has no counterpart, and is left out.
fn value(name: &str, json: &Value) -> Option<SendValue> {
    Some(match json {
        Value::Null => return None,
        Value::Bool(flag) => flag.to_send_value(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.to_send_value(),
            None => number.as_f64()?.to_send_value(),
        },
        Value::String(text) => text.to_send_value(),
        Value::Array(items) => {
            gst::Array::from_values(items.iter().filter_map(|item| value(name, item))).to_send_value()
        }
        Value::Object(fields) => object(name, fields).to_send_value(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_findings_become_arrays_of_structures() {
        gst::init().unwrap();
        let findings = serde_json::json!({ "lines": [{ "rho": 1.5, "votes": 40 }], "absent": null });
        let mut report = Report::default();
        report.findings = findings.as_object().unwrap().clone();
        let message = structure(&report, 3, &gst::Buffer::new(), None);
        let line = message.get::<gst::Array>("lines").unwrap()[0].get::<gst::Structure>().unwrap();
        assert_eq!((line.get("rho"), line.get("votes")), (Ok(1.5), Ok(40_i64)));
        assert!(!message.has_field("absent"));
    }
}
