//! The stages and presets, described for programs and for the docs.

use serde_json::json;

use super::{Chain, Preset};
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

/// For each step, the parameters that cannot reach the top of their range within a `cost`, with the highest
/// value that each can have while the others stay as they are.
pub fn affordable(chain: &Chain, cost: u32) -> Vec<Vec<(&'static str, f64)>> {
    let highest = |step: usize, index: usize, param: &Param| {
        let stride = match param.kind {
            Kind::Number => 0.01,
            Kind::Whole => 1.0,
            Kind::Odd => 2.0,
            Kind::Draw | Kind::Span => return None,
        };
        let value = |n: u32| ((param.range.start() + f64::from(n) * stride) * 100.0).round() / 100.0;
        let fits = |n: u32| {
            let mut trial = chain.clone();
            trial.0[step].values[index] = Value::Number(value(n));
            trial.cost() <= cost
        };
        let (mut low, mut high) = (0, ((param.range.end() - param.range.start()) / stride).round() as u32);
        if fits(high) {
            return None;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            (low, high) = if fits(middle) { (middle, high) } else { (low, middle) };
        }
        Some((param.name, value(low)))
    };
    let of_step = |(at, step): (usize, &super::Step)| {
        step.stage.params.iter().enumerate().filter_map(|(index, param)| highest(at, index, param)).collect()
    };
    chain.steps().iter().enumerate().map(of_step).collect()
}
