//! A stage's parameters and their values.

use std::fmt;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Estimated from the picture.
    Auto,
    Number(f64),
    /// From the first to the second, both included.
    Span([i32; 2]),
    Word(&'static str),
}

impl Value {
    /// The number, or else `estimate`.
    pub fn or(self, estimate: f64) -> f64 {
        if let Self::Number(number) = self { number } else { estimate }
    }

    pub fn span(self) -> [i32; 2] {
        if let Self::Span(ends) = self { ends } else { [0; 2] }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Span([low, high]) => write!(f, "{low}..{high}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Whole,
    Odd,
    /// Of whole numbers.
    Span,
    Choice(&'static [&'static str]),
}

pub struct Param {
    pub name: &'static str,
    /// Its visible effect and its cost.
    pub help: &'static str,
    pub kind: Kind,
    pub range: RangeInclusive<f64>,
    pub allows_auto: bool,
    pub default: Value,
}

impl Param {
    pub const fn new(
        name: &'static str,
        kind: Kind,
        range: RangeInclusive<f64>,
        default: Value,
        help: &'static str,
    ) -> Self {
        Self { name, help, kind, range, allows_auto: matches!(default, Value::Auto), default }
    }

    pub const fn number(
        name: &'static str,
        range: RangeInclusive<f64>,
        default: f64,
        help: &'static str,
    ) -> Self {
        Self::new(name, Kind::Number, range, Value::Number(default), help)
    }

    pub const fn whole(self) -> Self {
        Self { kind: Kind::Whole, ..self }
    }

    pub const fn odd(self) -> Self {
        Self { kind: Kind::Odd, ..self }
    }

    pub const fn or_auto(self) -> Self {
        Self { allows_auto: true, ..self }
    }

    /// As in `0 to 50, or auto`.
    pub fn accepted(&self) -> String {
        let kind = match self.kind {
            Kind::Number => "",
            Kind::Whole => "a whole number from ",
            Kind::Odd => "an odd number from ",
            Kind::Span => "MIN..MAX, rising whole numbers from ",
            Kind::Choice(words) => return format!("one of {}", words.join(", ")),
        };
        let auto = if self.allows_auto { ", or auto" } else { "" };
        format!("{kind}{} to {}{auto}", self.range.start(), self.range.end())
    }

    pub fn parse(&self, text: &str) -> Option<Value> {
        let number = |text: &str| {
            let fits = |number: &f64| match self.kind {
                Kind::Number => true,
                Kind::Odd => number % 2.0 == 1.0,
                _ => number.fract() == 0.0,
            };
            text.trim().parse().ok().filter(|number| self.range.contains(number) && fits(number))
        };
        match self.kind {
            _ if text == "auto" => self.allows_auto.then_some(Value::Auto),
            Kind::Choice(words) => words.iter().copied().find(|&word| word == text).map(Value::Word),
            Kind::Span => {
                let (low, high) = text.split_once("..").unwrap_or((text, text));
                Some([number(low)? as i32, number(high)? as i32])
                    .filter(|ends| ends.is_sorted())
                    .map(Value::Span)
            }
            _ => number(text).map(Value::Number),
        }
    }
}
