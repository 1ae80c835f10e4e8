//! The shape of the TOML file. `docs/daemon.md` says what each key means.

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::Mistake;
use crate::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub version: Option<Spanned<u32>>,
    pub listen: Option<Spanned<String>>,
    pub device: Option<Spanned<String>>,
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
pub(super) fn parse(text: &str) -> Result<File, Mistake> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        // Serde says: unknown field `x`, expected one of `a`, `b`.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let message = match quoted.next() {
            Some(key @ ("version" | "listen" | "device" | "secret" | "allowed_hosts" | "max_chain_cost"))
                if error.message().starts_with("unknown field") =>
            {
                format!("'{key}' belongs above the first [[stream]]")
            }
            Some(key) if error.message().starts_with("unknown field") => {
                Error::unknown("key", key, quoted).to_string()
            }
            _ if error.message().starts_with("invalid type") => {
                format!(
                    "this has the wrong type; expected {}",
                    error.message().rsplit("expected ").next().unwrap_or_default()
                )
            }
            _ => error.message().to_owned(),
        };
        Mistake { span: error.span().map_or(0..0, |span| span.start..span.end.max(1)), message }
    })
}
