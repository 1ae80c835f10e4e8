//! Options that several commands share.

use std::str::FromStr;

use anyhow::Result;

use crate::frame::check_size;
use crate::{Chain, Lanes};

#[derive(clap::Args)]
pub(super) struct DeviceOption {
    /// auto (every GPU, else the CPU), cpu, cuda, or lanes such as cuda:0,cuda:1
    #[arg(long, default_value = "auto")]
    device: String,
}

impl DeviceOption {
    pub fn choice(&self) -> Result<crate::DeviceChoice> {
        Ok(self.device.parse()?)
    }

    /// Opens the lanes, and says so if `auto` found no GPU.
    pub fn open(&self) -> Result<Lanes> {
        let lanes = Lanes::open(&self.choice()?)?;
        if let Some(why) = lanes.fallback() {
            super::note(why);
        }
        Ok(lanes)
    }
}

#[derive(clap::Args)]
pub(super) struct ChainOptions {
    /// Stages in order, as in tv:iterations=25:sigma=auto, or none; see `despeckle stages`
    #[arg(long, conflicts_with = "preset")]
    chain: Option<String>,
    /// A named chain; see `despeckle stages`
    #[arg(long)]
    preset: Option<String>,
}

impl ChainOptions {
    /// `None` when neither option is given.
    pub fn chain(&self) -> Result<Option<Chain>> {
        Ok(self.chain.as_deref().map(str::parse).or(self.preset.as_deref().map(Chain::preset)).transpose()?)
    }
}

/// As in `640x480`.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub width: usize,
    pub height: usize,
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sides = text
            .split_once(['x', 'X'])
            .and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
        let (width, height) = sides.ok_or("expected WIDTHxHEIGHT, as in 640x480")?;
        check_size(width, height).map_err(|error| error.to_string())?;
        Ok(Self { width, height })
    }
}

/// A frame rate, as in `25`, `29.97` or `30000/1001`.
pub(super) fn parse_fps(text: &str) -> Result<gst::Fraction, String> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    let rate = top.parse::<f64>().ok().zip(bottom.parse::<f64>().ok()).map(|(top, bottom)| top / bottom);
    let rate = rate.filter(|rate| (0.01..=1000.0).contains(rate)).and_then(gst::Fraction::approximate_f64);
    rate.ok_or_else(|| "expected a rate from 0.01 to 1000, as in 25 or 30000/1001".to_owned())
}
