//! The library's errors.

/// Why the engine could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A chain, preset, device or region that is not valid.
    #[error("{0}")]
    Setting(String),
    /// A frame that is malformed, too large, or at odds with the region.
    #[error("{0}")]
    Frame(String),
    /// A device that is missing, or that failed.
    #[error("{0}")]
    Device(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// `name` is no known `kind` of thing. The message lists those that are, and offers one that
    /// `name` begins, or misses by about a letter in three.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let lower = name.to_lowercase();
        let most_slips = (lower.chars().count() + 1) / 3;
        let nearest = known
            .iter()
            .map(|option| (option, option.starts_with(&lower), strsim::damerau_levenshtein(&lower, option)))
            .filter(|&(_, is_begun, slips)| is_begun && !name.is_empty() || slips <= most_slips)
            .min_by_key(|&(_, is_begun, slips)| (!is_begun, slips));
        let offer = nearest.map(|(option, ..)| format!("; did you mean '{option}'?")).unwrap_or_default();
        Self::Setting(match known.len() {
            0 => format!("unknown {kind} '{name}': there are none"),
            1 if nearest.is_some() => format!("unknown {kind} '{name}'{offer}"),
            _ => format!("unknown {kind} '{name}'{offer} (known: {})", known.join(", ")),
        })
    }
}
