//! The settings of a stream that can change while it runs.

use std::path::Path;

use anyhow::bail;
use despeckle_engine::{Chain, Region, Settings};

use super::error::{ConfigError, optional};
use super::file;

#[derive(Clone, PartialEq)]
pub(crate) struct Tuning {
    pub settings: Settings,
    /// The preset that the chain came from, if it did.
    pub preset: Option<String>,
    pub bypass: bool,
}

impl Tuning {
    pub(super) fn interpret(raw: &file::Stream, folder: &Path) -> Result<Self, ConfigError> {
        let chain = optional(&raw.chain, |chain| Ok(chain.parse::<Chain>()?))?;
        let preset = optional(&raw.preset, |preset| match chain {
            Some(_) => bail!("a stream has a chain or a preset, not both"),
            None => Ok(Chain::preset(preset)?),
        })?;
        let region = optional(&raw.region, |region| {
            let mask = folder.join(region);
            Ok(mask.to_str().filter(|_| mask.is_file()).unwrap_or(region).parse()?)
        })?;
        Ok(Self {
            preset: chain
                .is_none()
                .then(|| raw.preset.as_ref().map_or("standard", |preset| preset.get_ref()).to_owned()),
            settings: Settings::new(chain.or(preset).unwrap_or_default(), region.unwrap_or_default())
                .with_marks(optional(&raw.marks, |marks| Ok(marks.parse()?))?)
                .with_live(true)
                .with_draw_region(raw.draw_region)
                .with_blank_outside(raw.blank_outside),
            bypass: raw.bypass,
        })
    }

    /// The keys in which it differs from `other`, of those that HTTP can set. A preset counts as its chain.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let (ours, theirs) = (&self.settings, &other.settings);
        let keys = [
            ("chain", ours.chain != theirs.chain),
            ("region", ours.region != theirs.region),
            ("marks", ours.marks != theirs.marks),
            ("bypass", self.bypass != other.bypass),
        ];
        keys.into_iter().filter(|key| key.1).map(|key| key.0).collect()
    }

    /// What it becomes when the file goes from `old` to `new`. It follows the file where that has changed.
    pub fn rebased(&self, old: &Self, new: &Self) -> Self {
        let (ours, edited) = (self.differences(old), new.differences(old));
        let mut merged = new.clone();
        for key in ours.into_iter().filter(|key| !edited.contains(key)) {
            match key {
                "chain" => {
                    (merged.settings.chain, merged.preset) =
                        (self.settings.chain.clone(), self.preset.clone())
                }
                "region" if new.allows(&self.settings.region) => {
                    merged.settings.region = self.settings.region.clone()
                }
                "marks" => merged.settings.marks = self.settings.marks,
                "bypass" => merged.bypass = self.bypass,
                _ => {}
            }
        }
        merged
    }

    /// A stream that blanks may show no more than its file lets it.
    pub fn allows(&self, region: &Region) -> bool {
        !self.settings.blank_outside || self.settings.region.contains(region)
    }

    /// Whether a frame that was filtered with `earlier` may show what this blanks.
    pub fn may_hide_more_than(&self, earlier: &Self) -> bool {
        let (now, then) = (&self.settings, &earlier.settings);
        now.blank_outside
            && !(then.blank_outside && (std::ptr::eq(self, earlier) || then.region == now.region))
    }

    /// The region as text, but with no path in it.
    pub fn region_text(&self) -> String {
        if self.settings.region.is_mask() { "mask".to_owned() } else { self.settings.region.to_string() }
    }

    /// For the log and for recordings.
    pub fn describe(&self) -> String {
        let Settings { chain, draw_region, blank_outside, .. } = &self.settings;
        let flags =
            [(self.bypass, " bypass"), (*draw_region, " draw-region"), (*blank_outside, " blank-outside")];
        let flags = String::from_iter(flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1));
        format!("chain={chain} region={} marks={}{flags}", self.region_text(), self.settings.marks_in_force())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(chain: &str, region: &str, blanks: bool) -> Tuning {
        let settings =
            Settings::new(chain.parse().unwrap(), region.parse().unwrap()).with_blank_outside(blanks);
        Tuning { settings, preset: None, bypass: false }
    }

    #[test]
    fn a_reload_keeps_what_it_does_not_touch_but_never_a_region_that_shows_more() {
        let (old, live) = (tuning("tv", "0,0,9,9", false), tuning("nlm", "full", false));
        for (new, expected) in [
            (old.clone(), live.clone()),
            (tuning("wiener", "0,0,9,9", false), tuning("wiener", "full", false)),
            (tuning("tv", "auto", false), tuning("nlm", "auto", false)),
            (tuning("tv", "0,0,9,9", true), tuning("nlm", "0,0,9,9", true)),
        ] {
            assert!(live.rebased(&old, &new) == expected, "{}", new.describe());
        }
    }
}
