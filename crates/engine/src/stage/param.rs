//! A stage's parameters: one declaration gives both the struct and the table for their text form.

use std::fmt;
use std::ops::RangeInclusive;

use super::Stage;

/// The parameters of one stage, as a struct.
pub trait Params: Default {
    #[doc(hidden)]
    fn stage() -> &'static Stage;
    #[doc(hidden)]
    fn from_values(values: &[Value]) -> Self;
    #[doc(hidden)]
    fn into_values(self) -> Vec<Value>;
}

/// Declares the struct for the `STAGE` of the calling module. The doc comments are the help too.
macro_rules! params {
    ($(#[doc = $help:literal])* $name:ident {
        $($(#[doc = $field_help:literal])* $field:ident: $type:ty = $param:expr,)*
    }) => {
        $(#[doc = $help])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[doc = $field_help])* pub $field: $type,)*
        }

        impl $name {
            const HELP: &str = concat!($($help),*).trim_ascii();
            const PARAMS: &[$crate::stage::Param] =
                &[$($param.named(stringify!($field), concat!($($field_help),*).trim_ascii()),)*];
            $(
                #[doc = concat!("Sets `", stringify!($field), "`.")]
                #[must_use]
                pub fn $field(mut self, $field: $type) -> Self {
                    self.$field = $field;
                    self
                }
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::stage::ParamType::from_value($param.default),)* }
            }
        }

        impl $crate::stage::Params for $name {
            fn stage() -> &'static $crate::stage::Stage {
                &STAGE
            }

            fn from_values(values: &[$crate::stage::Value]) -> Self {
                let &[$($field),*] = values else { panic!("the values are another stage's") };
                Self { $($field: $crate::stage::ParamType::from_value($field),)* }
            }

            fn into_values(self) -> Vec<$crate::stage::Value> {
                vec![$($crate::stage::ParamType::into_value(self.$field),)*]
            }
        }
    };
}
pub(crate) use params;

/// What a detector does with its results, besides reporting them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Draw {
    /// Draws them over the finished picture.
    #[default]
    Overlay,
    /// Draws them white on black, in place of the picture.
    Mask,
    /// Draws nothing.
    None,
}

impl Draw {
    const ALL: [Self; 3] = [Self::Overlay, Self::Mask, Self::None];
    pub(crate) const NAMES: [&str; 3] = ["overlay", "mask", "none"];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Estimated from the picture.
    Auto,
    Number(f64),
    /// From the first to the second, both included.
    Span([i32; 2]),
    Draw(Draw),
}

/// The type of a field of [`Params`].
pub(crate) trait ParamType {
    /// `value` is one that the parameter accepts.
    fn from_value(value: Value) -> Self;
    fn into_value(self) -> Value;
}

impl ParamType for f64 {
    fn from_value(value: Value) -> Self {
        if let Value::Number(number) = value { number } else { 0.0 }
    }

    fn into_value(self) -> Value {
        Value::Number(self)
    }
}

impl ParamType for f32 {
    fn from_value(value: Value) -> Self {
        f64::from_value(value) as Self
    }

    /// Through its shortest decimal form, so that 0.3 is the same as the text `0.3`.
    fn into_value(self) -> Value {
        Value::Number(self.to_string().parse().unwrap_or(f64::NAN))
    }
}

impl ParamType for u32 {
    fn from_value(value: Value) -> Self {
        f64::from_value(value) as Self
    }

    fn into_value(self) -> Value {
        Value::Number(self.into())
    }
}

/// 1 or 0.
impl ParamType for bool {
    fn from_value(value: Value) -> Self {
        f64::from_value(value) != 0.0
    }

    fn into_value(self) -> Value {
        Value::Number(u8::from(self).into())
    }
}

/// `None` is `auto`.
impl<T: ParamType> ParamType for Option<T> {
    fn from_value(value: Value) -> Self {
        (value != Value::Auto).then(|| T::from_value(value))
    }

    fn into_value(self) -> Value {
        self.map_or(Value::Auto, T::into_value)
    }
}

impl ParamType for RangeInclusive<i32> {
    fn from_value(value: Value) -> Self {
        if let Value::Span([low, high]) = value { low..=high } else { 0..=0 }
    }

    fn into_value(self) -> Value {
        Value::Span(self.into_inner().into())
    }
}

impl ParamType for Draw {
    fn from_value(value: Value) -> Self {
        if let Value::Draw(draw) = value { draw } else { Self::None }
    }

    fn into_value(self) -> Value {
        Value::Draw(self)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Span([low, high]) => write!(f, "{low}..{high}"),
            Self::Draw(draw) => f.write_str(Draw::NAMES[*draw as usize]),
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
    Draw,
}

pub struct Param {
    pub name: &'static str,
    /// Its visible effect and its cost.
    pub help: &'static str,
    pub kind: Kind,
    pub range: RangeInclusive<f64>,
    pub allows_auto: bool,
    pub default: Value,
    /// Whether it counts iterations, which an overloaded stream may trade for frames.
    pub is_reducible: bool,
}

impl Param {
    pub(crate) const DRAW: Self = Self::new(Kind::Draw, 0.0..=0.0, Value::Draw(Draw::Overlay));

    const fn new(kind: Kind, range: RangeInclusive<f64>, default: Value) -> Self {
        Self { name: "", help: "", kind, range, allows_auto: false, default, is_reducible: false }
    }

    pub(crate) const fn number(range: RangeInclusive<f64>, default: f64) -> Self {
        Self::new(Kind::Number, range, Value::Number(default))
    }

    pub(crate) const fn whole(range: RangeInclusive<f64>, default: f64) -> Self {
        Self::new(Kind::Whole, range, Value::Number(default))
    }

    pub(crate) const fn odd(range: RangeInclusive<f64>, default: f64) -> Self {
        Self::new(Kind::Odd, range, Value::Number(default))
    }

    pub(crate) const fn span(range: RangeInclusive<f64>, default: [i32; 2]) -> Self {
        Self::new(Kind::Span, range, Value::Span(default))
    }

    /// A number that is estimated unless it is given.
    pub(crate) const fn auto(range: RangeInclusive<f64>) -> Self {
        Self::new(Kind::Number, range, Value::Auto).or_auto()
    }

    pub(crate) const fn or_auto(self) -> Self {
        Self { allows_auto: true, ..self }
    }

    pub(crate) const fn reducible(self) -> Self {
        Self { is_reducible: true, ..self }
    }

    pub(crate) const fn named(self, name: &'static str, help: &'static str) -> Self {
        Self { name, help, ..self }
    }

    /// As in `0 to 50, or auto`.
    pub fn accepted(&self) -> String {
        let kind = match self.kind {
            Kind::Number => "",
            Kind::Whole => "a whole number from ",
            Kind::Odd => "an odd number from ",
            Kind::Span => "MIN..MAX, rising whole numbers from ",
            Kind::Draw => return format!("one of {}", Draw::NAMES.join(", ")),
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
            Kind::Draw => Draw::ALL.map(Value::Draw).into_iter().find(|draw| draw.to_string() == text),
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
