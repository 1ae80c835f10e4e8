//! The settings in an archive's records. They are compared by meaning, since stages gain parameters
//! and presets change from release to release.

use despeckle_engine::Chain;

/// What the presets have stood for in releases, as records spell it.
const RELEASED_PRESETS: &[(&str, &str)] = &[
    ("standard", "tv:iterations=15:sigma=auto:grain=auto:texture=0.3"),
    ("smooth", "speckle:strength=1:texture=0.3:temporal=0"),
    ("edges", "tv:iterations=15:sigma=auto:grain=auto:texture=0,canny:low=30:high=70:sigma=1.4:draw=overlay"),
];

/// All that decides what an output holds, but for its input.
#[derive(Clone, Copy)]
pub(super) struct RecordedSettings<'a> {
    /// As it is recorded: `chain=...`, a space, and the other settings.
    pub text: &'a str,
    /// The name that the chain was asked for by.
    pub preset: Option<&'a str>,
}

/// How a record's settings compare with a run's.
#[derive(Debug, PartialEq)]
pub(super) enum SettingsMatch {
    Same,
    /// The same, but for a chain that the run's preset used to stand for.
    OldPreset,
    Different,
}

impl RecordedSettings<'_> {
    pub fn compare(self, recorded: &str) -> SettingsMatch {
        if recorded == self.text {
            return SettingsMatch::Same;
        }
        let Some(((old, old_rest), (new, new_rest))) = parse(recorded).zip(parse(self.text)) else {
            return SettingsMatch::Different;
        };
        let was_old = |&(name, chain): &(&str, &str)| {
            self.preset == Some(name) && chain.parse().is_ok_and(|chain: Chain| chain == old)
        };
        match () {
            () if old_rest != new_rest => SettingsMatch::Different,
            () if old == new => SettingsMatch::Same,
            () if RELEASED_PRESETS.iter().any(was_old) => SettingsMatch::OldPreset,
            () => SettingsMatch::Different,
        }
    }
}

/// The chain, with defaults for the parameters that came after it was written, and the other settings.
fn parse(text: &str) -> Option<(Chain, &str)> {
    let (chain, rest) = text.strip_prefix("chain=")?.split_once(' ')?;
    Some((chain.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_compared_by_meaning() {
        let text = "chain=tv:iterations=9:sigma=auto:grain=1:texture=0 region=auto";
        let old = |rest: &str| format!("chain={} {rest}", RELEASED_PRESETS[0].1);
        for (recorded, preset, expected) in [
            ("chain=tv:iterations=9.0 region=auto", None, SettingsMatch::Same),
            ("chain=tv:iterations=9 region=full", None, SettingsMatch::Different),
            ("chain=tv:iterations=8 region=auto", Some("standard"), SettingsMatch::Different),
            ("chain=tv:iterations=9:unknown=1 region=auto", None, SettingsMatch::Different),
            (&old("region=auto"), Some("standard"), SettingsMatch::OldPreset),
            (&old("region=auto crop"), Some("standard"), SettingsMatch::Different),
            (&old("region=auto"), Some("smooth"), SettingsMatch::Different),
            (&old("region=auto"), None, SettingsMatch::Different),
        ] {
            assert_eq!(
                RecordedSettings { text, preset }.compare(recorded),
                expected,
                "{recorded}, {preset:?}"
            );
        }
    }

    #[test]
    fn what_was_released_still_parses() {
        for (name, chain) in RELEASED_PRESETS {
            assert!(Chain::preset(name).is_ok() && chain.parse::<Chain>().is_ok(), "{name}");
        }
    }
}
