//! The shape of the TOML file. `docs/daemon.md` says what each key means.

use std::num::NonZeroUsize;

use despeckle_engine::Error;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::error::ConfigError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub version: Option<Spanned<u32>>,
    pub listen: Option<Spanned<String>>,
    pub device: Option<Spanned<String>>,
    pub threads: Option<NonZeroUsize>,
    pub secret: Option<Spanned<String>>,
    #[serde(default)]
    pub allowed_hosts: Vec<String>,
    pub max_chain_cost: Option<u32>,
    #[serde(default)]
    pub stream: Vec<Stream>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stream {
    pub name: Spanned<String>,
    pub source: Spanned<String>,
    pub chain: Option<Spanned<String>>,
    pub preset: Option<Spanned<String>>,
    pub region: Option<Spanned<String>>,
    pub marks: Option<Spanned<String>>,
    #[serde(default)]
    pub draw_region: bool,
    #[serde(default)]
    pub blank_outside: bool,
    #[serde(default)]
    pub bypass: bool,
    pub fps: Option<Spanned<Rate>>,
    pub min_iterations: Option<Spanned<u32>>,
    pub timeout: Option<Spanned<f64>>,
    #[serde(default)]
    pub sinks: Vec<Spanned<SinkEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sink {
    pub uri: String,
    #[serde(default)]
    pub unfiltered: bool,
    #[serde(default)]
    pub allow_insecure: bool,
    #[serde(default)]
    pub allow_commands: bool,
    pub start: Option<String>,
    pub segment_seconds: Option<f64>,
    pub max_age_hours: Option<f64>,
    pub max_megabytes: Option<f64>,
}

/// A URI alone, or a table.
pub(super) struct SinkEntry(pub Sink);

/// A number, or text such as `"30000/1001"`.
pub(super) struct Rate(pub String);

impl<'de> Deserialize<'de> for SinkEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An untagged enum would hide which key of the table is wrong.
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Sink;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a URI, or a table with a `uri`")
            }

            fn visit_str<E>(self, uri: &str) -> Result<Sink, E> {
                Ok(Sink { uri: uri.to_owned(), ..Sink::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Sink, A::Error> {
                Sink::deserialize(MapAccessDeserializer::new(table))
            }
        }
        deserializer.deserialize_any(Visitor).map(Self)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        Ok(Self(
            number.map_or_else(|| value.as_str().unwrap_or_default().to_owned(), |number| number.to_string()),
        ))
    }
}

/// The message never quotes the line or its value, which may hold a password.
pub(super) fn parse(text: &str) -> Result<File, ConfigError> {
    let place = |error: &toml::de::Error| error.span().map_or(0..0, |span| span.start..span.end.max(1));
    let document = toml::Deserializer::parse(text).map_err(|error| {
        let (before, after) = text.split_at(text.floor_char_boundary(place(&error).start));
        let line = [after.split('\n').next(), before.rsplit('\n').next()];
        let code = line.into_iter().flatten().filter_map(|part| part.split('#').next());
        let message = code.filter_map(lookalike).next().unwrap_or_else(|| error.message().to_owned());
        ConfigError { span: place(&error), message }
    })?;
    File::deserialize(document).map_err(|error| {
        let (span, original) = (place(&error), error.message());
        // Serde says: unknown field `x`, expected one of `a`, `b`.
        let mut quoted = original.split('`').skip(1).step_by(2);
        let message = match quoted.next() {
            Some(
                key @ ("version" | "listen" | "device" | "threads" | "secret" | "allowed_hosts"
                | "max_chain_cost"),
            ) if original.starts_with("unknown field") => {
                format!("'{key}' belongs above the first [[stream]]")
            }
            Some(key) if original.starts_with("unknown field") => {
                Error::unknown("key", key, quoted).to_string()
            }
            Some(key) if original.starts_with("missing field") => format!("'{key}' is missing"),
            _ if original.starts_with("invalid ") => {
                wrong_type(original, text.get(..span.start).unwrap_or_default())
            }
            _ => original.to_owned(),
        };
        ConfigError { span, message }
    })
}

/// Serde's `invalid type: string "5", expected u32` in a user's words. `before` ends where the value starts.
fn wrong_type(original: &str, before: &str) -> String {
    let assigned = before.trim_end().strip_suffix('=').map(str::trim_end);
    let key = assigned.and_then(|before| before.rsplit([' ', '\t', '\n', '{', ',']).next());
    let unquoted = if original.starts_with("invalid type: string") { ", without quotes" } else { "" };
    let wanted = match original.rsplit("expected ").next().unwrap_or_default() {
        "u32" if original.starts_with("invalid value") => format!("a whole number from 0 to {}", u32::MAX),
        "u32" => format!("a whole number{unquoted}"),
        "f64" => format!("a number{unquoted}"),
        "a boolean" => format!("true or false{unquoted}"),
        "a string" => "text, in quotes".to_owned(),
        "a sequence" if key.is_none() => "double brackets, as in [[stream]]".to_owned(),
        "a sequence" => "a list, in square brackets".to_owned(),
        "struct Stream" => "a table, as in [[stream]]".to_owned(),
        other => other.to_owned(),
    };
    format!("{} needs {wanted}", key.unwrap_or("this"))
}

/// Names the first character in `text` that only looks like one of TOML's.
fn lookalike(text: &str) -> Option<String> {
    text.chars().find_map(|letter| {
        let (name, remedy) = match letter {
            '“' | '”' | '„' | '«' | '»' | '″' => ("a curly quote", "use a straight one, \""),
            '‘' | '’' | '‚' | '´' | '′' => ("a curly quote", "use a straight one, '"),
            '\u{A0}' | '\u{2007}' | '\u{202F}' => ("a no-break space", "use a plain space"),
            '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => {
                ("an invisible character", "delete it")
            }
            '\u{2010}'..='\u{2015}' | '−' => ("a dash", "use a plain hyphen"),
            _ if letter.is_whitespace() && !letter.is_ascii() => ("a special space", "use a plain space"),
            _ => return None,
        };
        Some(format!("there is {name} (U+{:04X}); {remedy}", u32::from(letter)))
    })
}
