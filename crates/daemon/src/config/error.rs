//! Errors in the settings, with their place in the file.

use std::ops::Range;

use anyhow::{Result, ensure};
use toml::Spanned;

/// An error, and where in the file it is. What came from a flag has an empty span.
pub(super) struct ConfigError {
    pub span: Range<usize>,
    pub message: String,
}

/// Interprets one value, and gives any error that value's place.
pub(super) fn at<T, U>(
    value: &Spanned<T>,
    interpret: impl FnOnce(&T) -> Result<U>,
) -> Result<U, ConfigError> {
    interpret(value.get_ref())
        .map_err(|error| ConfigError { span: value.span(), message: format!("{error:#}") })
}

pub(super) fn optional<T, U>(
    value: &Option<Spanned<T>>,
    interpret: impl FnOnce(&T) -> Result<U>,
) -> Result<Option<U>, ConfigError> {
    value.as_ref().map(|value| at(value, interpret)).transpose()
}

pub(super) fn within(name: &str, value: f64, range: std::ops::RangeInclusive<f64>) -> Result<f64> {
    ensure!(range.contains(&value), "{name} must be from {} to {}, not {value}", range.start(), range.end());
    Ok(value)
}
