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

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// `name` is no known `kind` of thing. The message offers the nearest that is.
    pub(crate) fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let lower = name.to_lowercase();
        let nearest = known
            .iter()
            .min_by_key(|option| (!option.starts_with(&lower), strsim::damerau_levenshtein(&lower, option)));
        Self::Setting(match (nearest, known.len()) {
            (None, _) => format!("unknown {kind} '{name}': there are none"),
            (Some(only), 1) => format!("unknown {kind} '{name}'; did you mean '{only}'?"),
            (Some(nearest), _) => {
                format!("unknown {kind} '{name}'; did you mean '{nearest}'? (known: {})", known.join(", "))
            }
        })
    }
}
