//! The stages and presets, described for programs and for the docs.

use serde_json::json;

use super::Preset;
use crate::stage::{Draw, Kind, Param, Value};
use crate::stages::STAGES;

pub fn as_json() -> serde_json::Value {
    let param = |param: &Param| {
        let default = match param.default {
            Value::Number(number) => json!(number),
            other => json!(other.to_string()),
        };
        let kind = match param.kind {
            Kind::Draw => {
                return json!({ "name": param.name, "help": param.help, "kind": "choice", "choices": Draw::NAMES, "default": default });
            }
            Kind::Number | Kind::Whole => "number",
            Kind::Odd => "odd",
            Kind::Span => "span",
        };
        json!({
            "name": param.name, "help": param.help, "kind": kind, "min": param.range.start(), "max": param.range.end(),
            "whole": param.kind != Kind::Number, "auto": param.allows_auto, "default": default,
        })
    };
    let stages = STAGES.iter().map(|stage| {
        json!({ "name": stage.name, "help": stage.help, "parameters": Vec::from_iter(stage.params.iter().map(param)) })
    });
    let presets =
        Preset::ALL.iter().map(|preset| json!({ "name": preset.name(), "chain": preset.chain_text() }));
    json!({ "version": 1, "stages": Vec::from_iter(stages), "presets": Vec::from_iter(presets) })
}

pub fn as_markdown() -> String {
    let mut rows =
        vec!["| stage | parameter | values | default | effect |".to_owned(), "| --- ".repeat(5) + "|"];
    for stage in STAGES {
        rows.push(format!("| `{}` | | | | {} |", stage.name, stage.help));
        let row = |param: &Param| {
            format!("| | `{}` | {} | {} | {} |", param.name, param.accepted(), param.default, param.help)
        };
        rows.extend(stage.params.iter().map(row));
    }
    rows.join("\n")
}
