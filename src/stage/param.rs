//! A stage's parameters and their values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    /// Estimated from the picture.
    Auto,
    Number(f64),
}

impl Value {
    /// The number, or `estimate` for [`Value::Auto`].
    pub fn or(self, estimate: f64) -> f64 {
        match self {
            Self::Auto => estimate,
            Self::Number(number) => number,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

pub(crate) struct Param {
    pub name: &'static str,
    /// Its visible effect and its cost.
    pub help: &'static str,
    pub range: std::ops::RangeInclusive<f64>,
    pub whole: bool,
    pub allows_auto: bool,
    pub default: Value,
}

impl Param {
    /// As in `0 to 50, or auto`.
    pub fn accepted(&self) -> String {
        let whole = if self.whole { "a whole number from " } else { "" };
        let auto = if self.allows_auto { ", or auto" } else { "" };
        format!("{whole}{} to {}{auto}", self.range.start(), self.range.end())
    }

    pub fn parse(&self, text: &str) -> Option<Value> {
        if text == "auto" {
            return self.allows_auto.then_some(Value::Auto);
        }
        let number: f64 = text.parse().ok()?;
        (self.range.contains(&number) && (!self.whole || number.fract() == 0.0))
            .then_some(Value::Number(number))
    }
}
