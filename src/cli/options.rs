//! Options that several commands share.

use std::num::NonZeroUsize;

use anyhow::Result;
use despeckle_engine::{Chain, DeviceChoice, Lanes, Preset};

#[derive(clap::Args)]
pub(super) struct DeviceOption {
    /// auto (the best GPUs, else the CPU), cpu, cuda, or lanes such as cuda:0,cuda:1
    #[arg(long, default_value = "auto")]
    device: String,
    /// How many threads filter on the CPU [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl DeviceOption {
    pub fn choice(&self) -> Result<DeviceChoice> {
        Ok(self.device.parse::<DeviceChoice>()?.with_threads(self.threads).with_pinned_threads())
    }

    /// Opens the lanes, and [`announce`]s them.
    pub fn open(&self) -> Result<Lanes> {
        Ok(Lanes::open(&self.choice()?).inspect(announce)?)
    }
}

/// Says if `auto` found no GPU or left some out.
pub(super) fn announce(lanes: &Lanes) {
    if let Some(why) = lanes.notice() {
        tracing::warn!("{why}");
    }
}

/// Does `work` on `lanes`, and again from the start on the CPU if a GPU that `auto` chose fails. So
/// `work` must leave nothing behind when it fails.
pub(super) fn with_fallback<T>(lanes: &Lanes, mut work: impl FnMut(&Lanes) -> Result<T>) -> Result<T> {
    work(lanes).or_else(|error| {
        let Some(cpu) = error.downcast_ref().and_then(|error| lanes.stand_in(error)) else {
            return Err(error);
        };
        tracing::warn!("{}, so the CPU is used", super::explain(&error));
        work(&cpu)
    })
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

    /// The preset's name, which is the default's when neither option is given. `None` for `--chain`.
    pub fn preset(&self) -> Option<&str> {
        self.chain.is_none().then(|| self.preset.as_deref().unwrap_or(Preset::default().name()))
    }
}

#[derive(clap::Args)]
pub(super) struct SplitOption {
    /// What each lane gets: whole frames, or a strip of each for canny, lines and circles
    #[arg(long, default_value = "frames", value_parser = ["frames", "strips"])]
    split: String,
}

impl SplitOption {
    pub fn is_strips(&self) -> bool {
        self.split == "strips"
    }
}
