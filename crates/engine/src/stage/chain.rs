//! The `chain` and `preset` options.

use std::fmt;
use std::str::FromStr;

use super::{Call, Role, STAGES, Stage, Value, temporal};
use crate::error::{Error, Result};
use crate::frame::Range;
use crate::scene::{Area, Scene};

/// Names and their chains. The first is the default.
pub(crate) const PRESETS: &[(&str, &str)] = &[
    ("standard", "tv:grain=auto:texture=0.35:sharpen=0.5"),
    ("smooth", "speckle:texture=0.25:sharpen=0.3"),
    ("gentle", "tv:iterations=12:grain=auto:texture=0.6:sharpen=0.3"),
    ("edges", "tv:grain=auto,canny"),
    ("video", "dct:temporal=0.8"),
];

const MAX_STEPS: usize = 32;

/// Stages in order. Parsed from text such as `tv:iterations=15:sigma=auto`, with commas between
/// stages; `none` passes frames through. It prints with every value spelled out.
#[derive(Clone, PartialEq)]
pub struct Chain(pub Vec<Step>);

/// A stage, with a value for each of its parameters.
#[derive(Clone)]
pub struct Step {
    pub stage: &'static Stage,
    pub values: Vec<Value>,
}

impl Chain {
    pub const DEFAULT_PRESET: &str = PRESETS[0].0;

    /// The chain that a preset's name stands for.
    pub fn preset(name: &str) -> Result<Self> {
        match PRESETS.iter().find(|preset| preset.0 == name) {
            Some((_, chain)) => chain.parse(),
            None => Err(Error::unknown("preset", name, PRESETS.iter().map(|preset| preset.0))),
        }
    }

    /// Describes every stage, parameter and preset, as plain text.
    pub fn help() -> String {
        let mut lines = Vec::new();
        for stage in STAGES {
            lines.push(format!("{}: {}", stage.name, stage.help));
            for param in stage.params {
                lines.push(format!("  {} ({}; default {})", param.name, param.accepted(), param.default));
                lines.push(format!("      {}", param.help));
            }
        }
        lines.extend(PRESETS.iter().map(|(name, chain)| format!("preset {name}: {chain}")));
        lines.join("\n")
    }

    /// The value of each parameter of this name, in any stage.
    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = f64> + 'a {
        let values = self.0.iter().flat_map(|step| step.stage.params.iter().zip(&step.values));
        values.filter(move |(param, _)| param.name == name).map(|(_, value)| value.or(0.0))
    }

    /// The most iterations that any one stage does. Its time is in proportion to them.
    pub fn most_iterations(&self) -> u32 {
        self.values("iterations").fold(0.0, f64::max) as u32
    }

    pub fn with_iterations_up_to(mut self, most: u32) -> Self {
        let values = self.0.iter_mut().flat_map(|step| step.stage.params.iter().zip(&mut step.values));
        for (_, value) in values.filter(|(param, _)| param.name == "iterations") {
            *value = Value::Number(value.or(0.0).min(most.into()));
        }
        self
    }

    /// Roughly, passes over the frame: one for each stage and each iteration, and one for about every
    /// five pixels of a window that is searched.
    pub fn cost(&self) -> u32 {
        let windows = self.values("search").chain(self.values("spatial").map(|spatial| 3.0 * spatial));
        (self.0.len() as f64
            + self.values("iterations").chain(windows.map(|width| width * width / 5.0)).sum::<f64>())
            as u32
    }

    /// Whether a frame's result depends on the pixels of those before it.
    pub fn remembers(&self) -> bool {
        self.0.iter().any(Step::remembers)
    }

    /// About how much memory it works in on the CPU. Several stages share a plane of floats.
    pub fn bytes_per_pixel(&self) -> usize {
        let own: usize = self.0.iter().map(|step| (step.stage.bytes_per_pixel)(&step.values)).sum();
        own + if self.0.len() > 1 || self.remembers() { size_of::<f32>() } else { 0 }
    }

    /// Whether it is for ordinary video, and not for a scanner's screen.
    pub fn is_for_video(&self) -> bool {
        self.0.iter().any(Step::is_for_video)
    }

    /// The range to read a frame's samples in. Video's noise goes below black and above white, and
    /// would stay there if a stage saw it clipped. All other stages need the true grey levels.
    pub fn working_range(&self, range: Range) -> Range {
        let is_all_for_video = self.is_for_video() && self.0.iter().all(Step::is_for_video);
        if is_all_for_video && range == Range::Limited { Range::Full } else { range }
    }

    pub fn needs_noise(&self) -> bool {
        self.0.iter().any(|step| (step.stage.needs_noise)(&step.values))
    }
}

impl Default for Chain {
    /// The `standard` preset.
    fn default() -> Self {
        Self::preset(Self::DEFAULT_PRESET).expect("a test parses every preset")
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "none" => Ok(Self(Vec::new())),
            list if list.split(',').count() > MAX_STEPS => {
                Err(Error::Setting(format!("a chain holds at most {MAX_STEPS} stages")))
            }
            list => list.split(',').map(Step::parse).collect::<Result<_>>().map(Self),
        }
    }
}

impl Step {
    pub fn call<'a>(&'a self, scene: Scene, area: &'a Area) -> Call<'a> {
        Call { values: &self.values, scene, area, slice: 0 }
    }

    pub fn changes_pixels(&self) -> bool {
        matches!(self.stage.role, Role::Filter | Role::VideoFilter | Role::Sorter)
    }

    pub fn is_for_video(&self) -> bool {
        matches!(self.stage.role, Role::VideoFilter)
    }

    /// Whether it takes in past frames before it filters.
    pub fn remembers(&self) -> bool {
        let mut values = self.stage.params.iter().zip(&self.values);
        values.any(|(param, value)| param.name == temporal::PARAM.name && value.or(0.0) > 0.0)
    }

    pub fn is_canny(&self) -> bool {
        matches!(self.stage.role, Role::Finder(None))
    }

    pub fn uses_edges(&self) -> bool {
        matches!(self.stage.role, Role::Finder(_))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut parts = text.split(':').map(str::trim);
        let stage = match parts.next().unwrap_or_default() {
            "" => return Err(Error::Setting("a stage's name is missing; 'none' is the empty chain".into())),
            "none" => return Err(Error::Setting("'none' stands alone, and has no parameters".into())),
            name => *STAGES.iter().find(|stage| stage.name == name).ok_or_else(|| {
                Error::unknown("stage", name, STAGES.iter().map(|stage| stage.name).chain(["none"]))
            })?,
        };
        let mut given = vec![None; stage.params.len()];
        for part in parts {
            let (key, value) =
                part.split_once('=').map_or((part, ""), |(key, value)| (key.trim(), value.trim()));
            let index = stage.params.iter().position(|param| param.name == key).ok_or_else(|| {
                Error::unknown(
                    &format!("{} parameter", stage.name),
                    key,
                    stage.params.iter().map(|param| param.name),
                )
            })?;
            let param = &stage.params[index];
            let refuse = |why: &str| Error::Setting(format!("{}:{key} {why}", stage.name));
            let parsed = param
                .parse(value)
                .ok_or_else(|| refuse(&format!("must be {}, not '{value}'", param.accepted())))?;
            if given[index].replace(parsed).is_some() {
                return Err(refuse("is given twice"));
            }
        }
        let values = given.iter().zip(stage.params).map(|(value, param)| value.unwrap_or(param.default));
        Ok(Self { stage, values: values.collect() })
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.stage.name == other.stage.name && self.values == other.values
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("none");
        }
        for (index, step) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, step.stage.name)?;
            for (param, value) in step.stage.params.iter().zip(&step.values) {
                write!(f, ":{}={value}", param.name)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chain({self})")
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_preset_parses() {
        for (name, _) in PRESETS {
            assert!(!Chain::preset(name).unwrap().0.is_empty());
        }
    }

    #[test]
    fn defaults_are_spelled_out() {
        let chain: Chain = " tv , tv : sigma = 1.5".parse().unwrap();
        assert_eq!(
            chain.to_string(),
            "tv:iterations=15:sigma=auto:grain=1:texture=0:temporal=0:sharpen=0,tv:iterations=15:sigma=1.5:grain=1:texture=0:temporal=0:sharpen=0"
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("vt", "did you mean 'tv'"),
            ("foo", "unknown stage 'foo' (known: tv, "),
            ("gausian", "did you mean 'gaussian'"),
            ("tv:=3", "parameter '' (known: iterations, "),
            ("tv:iter=3", "did you mean 'iterations'"),
            ("tv:sgima=3", "did you mean 'sigma'"),
            ("tv:iterations=2.5", "whole number from 0 to 1000"),
            ("tv:iterations=auto", "whole number"),
            ("tv:sigma=nan", "0 to 50, or auto"),
            ("tv:sigma=-1", "not '-1'"),
            ("tv:sigma", "not ''"),
            ("tv:sigma=1:sigma=2", "twice"),
            ("nlm:patch=4", "an odd number from 1 to 11"),
            ("circles:radius=60..20", "MIN..MAX, rising"),
            ("canny:draw=yes", "one of overlay, mask, none"),
            ("tv,", "missing"),
            ("tv,none", "stands alone"),
        ] {
            let message = text.parse::<Chain>().unwrap_err().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }

    #[test]
    fn whatever_parses_prints_as_the_same_chain() {
        let words = [
            "tv",
            "tv",
            ",tv",
            ":sigma=",
            ":iterations=",
            "auto",
            "lines:angles=",
            "..",
            "1",
            "0.5",
            "e2",
            "-",
            ":",
            ",",
            "=",
            " ",
            "é",
            "none",
        ];
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String =
                (0..random.random_range(0..6)).map(|_| words[random.random_range(0..words.len())]).collect();
            if let Ok(chain) = text.parse::<Chain>() {
                assert_eq!(chain.to_string().parse(), Ok(chain), "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 500);
    }
}
