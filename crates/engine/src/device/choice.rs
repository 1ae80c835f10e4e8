//! The `device` option.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use crate::error::{Error, Result};

const MAX_LANES: usize = 64;

/// One device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceId {
    /// A pool of CPU threads.
    Cpu,
    /// The GPU with this number.
    Cuda(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Choice {
    #[default]
    Auto,
    EveryGpu,
    Lanes(Vec<DeviceId>),
}

/// Which devices to use. Parsed from `auto` (the GPUs of the best model, else the CPU), `cpu`,
/// `cuda`, or a list of lanes such as `cuda:0,cuda:1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceChoice {
    pub(super) devices: Choice,
    pub(super) threads: Option<NonZeroUsize>,
    pub(super) pins_threads: bool,
}

impl DeviceChoice {
    /// The GPUs of the best model, or the CPU if there is none. This is the default.
    pub fn auto() -> Self {
        Self::default()
    }

    /// The CPU.
    pub fn cpu() -> Self {
        Self::of(Choice::Lanes(vec![DeviceId::Cpu]))
    }

    /// Every GPU, and an error if there is none.
    pub fn cuda() -> Self {
        Self::of(Choice::EveryGpu)
    }

    /// A lane for each of 1 to 64 devices, which may repeat.
    pub fn lanes(devices: impl IntoIterator<Item = DeviceId>) -> Result<Self> {
        let devices = Vec::from_iter(devices.into_iter().take(MAX_LANES + 1));
        if !(1..=MAX_LANES).contains(&devices.len()) {
            return Err(Error::Setting(format!("from 1 to {MAX_LANES} lanes can be listed")));
        }
        Ok(Self::of(Choice::Lanes(devices)))
    }

    /// How many threads the CPU lanes divide between them, up to 1,024. `None`, the default, is one for each core.
    #[must_use]
    pub fn with_threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Keeps each thread on a core of its own, if there is one thread for every core.
    ///
    /// In a virtual machine, Linux wakes a thread on its waker's core sooner than on a halted one, so
    /// without this a frame that follows a pause takes up to 40% longer. It suits a program that has
    /// the cores to itself.
    #[must_use]
    pub fn with_pinned_threads(self) -> Self {
        Self { pins_threads: true, ..self }
    }

    fn of(devices: Choice) -> Self {
        Self { devices, ..Self::default() }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "auto" => Ok(Self::auto()),
            "cuda" => Ok(Self::cuda()),
            list => Self::lanes(list.split(',').map(str::trim).map(lane).collect::<Result<Vec<_>>>()?),
        }
    }
}

fn lane(text: &str) -> Result<DeviceId> {
    match (text, text.strip_prefix("cuda:").map(str::parse::<u16>)) {
        ("cpu", _) => Ok(DeviceId::Cpu),
        (_, Some(Ok(ordinal))) => Ok(DeviceId::Cuda(ordinal.into())),
        ("auto" | "cuda", _) => {
            Err(Error::Setting(format!("'{text}' stands alone; list lanes as cpu or cuda:N")))
        }
        _ => Err(Error::unknown("device", text, ["auto", "cpu", "cuda", "cuda:0"])),
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |id: &DeviceId| match id {
            DeviceId::Cpu => "cpu".to_owned(),
            DeviceId::Cuda(ordinal) => format!("cuda:{ordinal}"),
        };
        match &self.devices {
            Choice::Auto => f.write_str("auto"),
            Choice::EveryGpu => f.write_str("cuda"),
            Choice::Lanes(ids) => f.write_str(&ids.iter().map(name).collect::<Vec<_>>().join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_print_as_they_parse() {
        for text in ["auto", "cpu", "cuda", "cpu,cpu", "cuda:0,cuda:3,cpu"] {
            assert_eq!(text.parse::<DeviceChoice>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_choices_are_refused() {
        for text in ["", "gpu", "cuda:", "cuda:-1", "cpu,", "auto,cpu", "cuda:99999999999"] {
            assert!(text.parse::<DeviceChoice>().is_err(), "{text}");
        }
    }
}
