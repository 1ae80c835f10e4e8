//! The `device` option.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

const MAX_LANES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeviceId {
    Cpu,
    Cuda(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    Auto,
    EveryGpu,
    Lanes(Vec<DeviceId>),
}

/// Which devices to use. Parsed from `auto` (the GPUs of the best model, else the CPU), `cpu`,
/// `cuda`, or a list of lanes such as `cuda:0,cuda:1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceChoice(pub(crate) Choice);

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(match text.trim() {
            "auto" => Choice::Auto,
            "cuda" => Choice::EveryGpu,
            list if list.split(',').count() > MAX_LANES => {
                return Err(Error::Setting(format!("at most {MAX_LANES} lanes can be listed")));
            }
            list => Choice::Lanes(list.split(',').map(str::trim).map(lane).collect::<Result<_>>()?),
        }))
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
        match &self.0 {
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
