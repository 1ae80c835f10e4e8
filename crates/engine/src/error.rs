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
    /// The engine holds as many frames as it can. One must be popped first.
    #[error("the engine is full: pop a frame first")]
    Full,
    /// A fault in despeckle itself. It fails one frame, and the engine can go on.
    #[error("{0}")]
    Internal(String),
}

/// Why [`Engine::push`](crate::Engine::push) did not take a frame, and the frame itself, unchanged.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct PushError<F> {
    /// The frame that was pushed.
    pub frame: F,
    /// The cause, such as [`Error::Full`].
    pub error: Error,
}

impl<F> std::fmt::Debug for PushError<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F> From<PushError<F>> for Error {
    fn from(refused: PushError<F>) -> Self {
        refused.error
    }
}

/// The result of anything that the engine can fail at.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn panicked() -> Self {
        Self::Internal("a lane stopped on an internal error".into())
    }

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
