//! The named chains.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// A named chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// Total variation: the fastest way to a clean picture.
    #[default]
    Standard,
    /// A neural network: the best picture.
    Smooth,
    /// For scans that the scanner has smoothed already.
    Gentle,
    /// Total variation, with the edges drawn over it.
    Edges,
    /// For ordinary noisy colour video.
    Video,
}

impl Preset {
    /// Every preset, the default first.
    pub const ALL: &[Self] = &[Self::Standard, Self::Smooth, Self::Gentle, Self::Edges, Self::Video];

    /// As the option `preset` takes it.
    pub const fn name(self) -> &'static str {
        self.definition().0
    }

    pub(super) const fn chain_text(self) -> &'static str {
        self.definition().1
    }

    const fn definition(self) -> (&'static str, &'static str) {
        match self {
            Self::Standard => ("standard", "tv:grain=auto:texture=0.35:sharpen=0.5:approximate=1"),
            Self::Smooth => ("smooth", "speckle:texture=0.25:sharpen=0.3"),
            Self::Gentle => ("gentle", "tv:iterations=12:grain=auto:texture=0.6:sharpen=0.3:approximate=1"),
            Self::Edges => ("edges", "tv:grain=auto,canny"),
            Self::Video => ("video", "dct:temporal=0.8"),
        }
    }
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = Self::ALL.iter().copied();
        all.clone()
            .find(|preset| preset.name() == name)
            .ok_or_else(|| Error::unknown("preset", name, all.map(Self::name)))
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
