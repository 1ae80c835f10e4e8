//! Chains of stages: the options `chain` and `preset`, a chain's memory on a device, and its results.

pub mod catalogue;
mod instances;
mod preset;
mod results;
mod step;

use std::fmt;
use std::str::FromStr;

pub(crate) use instances::{CpuChain, CudaChain};
use itertools::Itertools;
pub use preset::Preset;
pub use results::{Findings, Results};
pub use step::Step;

use crate::error::{Error, Result};
use crate::frame::Range;
use crate::stage::{ParamType, Params, Value};
use crate::stages::STAGES;

const MAX_STEPS: usize = 32;

/// Stages in order.
///
/// Build one from a [`Preset`], with [`Chain::then`], or from text such as `tv:iterations=15:sigma=auto`,
/// with commas between stages; `none` passes frames through. It prints with every value spelled out.
#[derive(Clone, PartialEq)]
pub struct Chain(Vec<Step>);

impl Chain {
    /// The chain with no stage, which passes frames through.
    pub fn empty() -> Self {
        Self(Vec::new())
    }

    /// Adds a stage at the end. It fails if a parameter is out of its range.
    pub fn then(mut self, stage: impl Params) -> Result<Self> {
        check_length(self.0.len() + 1)?;
        self.0.push(Step::checked(stage)?);
        Ok(self)
    }

    /// The parameters of the first stage of that type, if there is one.
    pub fn get<P: Params>(&self) -> Option<P> {
        self.0.iter().find_map(Step::params)
    }

    /// The chain that a preset's name stands for.
    pub fn preset(name: &str) -> Result<Self> {
        name.parse::<Preset>().map(Self::from)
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
        lines.extend(Preset::ALL.iter().map(|preset| format!("preset {preset}: {}", preset.chain_text())));
        lines.join("\n")
    }

    /// About how long it takes, in iterations of `tv`.
    pub fn cost(&self) -> u32 {
        self.0.iter().map(|step| step.needs().cost).sum::<f32>() as u32
    }

    /// Whether a frame's result depends on the pixels of those before it. Such a chain keeps to one lane.
    pub fn remembers(&self) -> bool {
        self.0.iter().any(|step| step.needs().remembers)
    }
}

/// For the project's other crates.
#[doc(hidden)]
impl Chain {
    pub fn of(steps: &[Step]) -> Self {
        Self(steps.to_vec())
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The most iterations that any one stage does. Its time is in proportion to them.
    pub fn most_iterations(&self) -> u32 {
        let values = self.0.iter().flat_map(|step| step.stage.params.iter().zip(&step.values));
        values
            .filter(|(param, _)| param.is_reducible)
            .map(|(_, &value)| u32::from_value(value))
            .max()
            .unwrap_or(0)
    }

    pub fn with_iterations_up_to(mut self, most: u32) -> Self {
        let values = self.0.iter_mut().flat_map(|step| step.stage.params.iter().zip(&mut step.values));
        for (_, value) in values.filter(|(param, _)| param.is_reducible) {
            *value = Value::Number(u32::from_value(*value).min(most).into());
        }
        self
    }

    /// About how much memory it works in on the CPU. Several stages share a plane of floats.
    pub fn bytes_per_pixel(&self) -> usize {
        let own: usize = self.0.iter().map(|step| step.needs().bytes_per_pixel).sum();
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
        self.0.iter().any(|step| step.needs().noise)
    }
}

fn check_length(steps: usize) -> Result<()> {
    if steps > MAX_STEPS {
        Err(Error::Setting(format!("a chain holds at most {MAX_STEPS} stages")))
    } else {
        Ok(())
    }
}

impl From<Preset> for Chain {
    fn from(preset: Preset) -> Self {
        preset.chain_text().parse().expect("a test parses every preset")
    }
}

impl Default for Chain {
    /// The `standard` preset.
    fn default() -> Self {
        Preset::default().into()
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim() == "none" {
            return Ok(Self::empty());
        }
        check_length(text.split(',').count())?;
        text.split(',').map(Step::parse).collect::<Result<_>>().map(Self)
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str("none") } else { self.0.iter().format(",").fmt(f) }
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
        for preset in Preset::ALL {
            assert!(!Chain::preset(preset.name()).unwrap().0.is_empty());
        }
    }

    #[test]
    fn a_chain_costs_what_its_stages_declare() {
        let cost = |text: &str| text.parse::<Chain>().unwrap().cost();
        assert_eq!(["tv", "diffusion,threshold", "nlm", "bilateral"].map(cost), [16, 10, 89, 17]);
        assert!(cost("speckle") > 2 * cost("tv") && cost("tv:temporal=0.5") > 2 * cost("tv"));
    }

    #[test]
    fn plain_tv_needs_the_memory_of_a_grid_for_texture_or_sharpening() {
        let bytes = |text: &str| text.parse::<Chain>().unwrap().bytes_per_pixel();
        assert_eq!(["tv", "tv:texture=0.1", "tv:sharpen=0.1", "tv:grain=auto"].map(bytes), [12, 36, 36, 36]);
    }

    #[test]
    fn defaults_are_spelled_out() {
        let chain: Chain = " tv , tv : sigma = 1.5".parse().unwrap();
        assert_eq!(
            chain.to_string(),
            "tv:iterations=15:sigma=auto:grain=1:texture=0:temporal=0:sharpen=0:approximate=0,\
             tv:iterations=15:sigma=1.5:grain=1:texture=0:temporal=0:sharpen=0:approximate=0"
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
