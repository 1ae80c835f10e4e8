//! One stage of a chain, with its parameters' values.

use crate::error::{Error, Result};
use crate::scene::{Area, Scene};
use crate::stage::{Draw, Needs, Params, Role, Stage, StageArgs, Value};
use crate::stages::STAGES;

/// A stage, with a value for each of its parameters.
#[derive(Clone)]
pub struct Step {
    pub stage: &'static Stage,
    pub values: Vec<Value>,
}

impl Step {
    pub fn args<'a>(&'a self, scene: Scene, area: &'a Area) -> StageArgs<'a> {
        StageArgs { values: &self.values, scene, area, slice: 0 }
    }

    pub fn changes_pixels(&self) -> bool {
        matches!(self.stage.role, Role::Filter | Role::VideoFilter | Role::Classifier)
    }

    pub fn is_for_video(&self) -> bool {
        matches!(self.stage.role, Role::VideoFilter)
    }

    pub fn needs(&self) -> Needs {
        (self.stage.needs)(&self.values)
    }

    /// Whether it looks for edges or shapes in whole grey levels, and may draw them.
    pub fn is_detector(&self) -> bool {
        matches!(self.stage.role, Role::EdgeDetector | Role::ShapeDetector { .. })
    }

    pub(super) fn is_edge_detector(&self) -> bool {
        matches!(self.stage.role, Role::EdgeDetector)
    }

    pub(super) fn draws(&self, how: Draw) -> bool {
        self.values.contains(&Value::Draw(how))
    }

    /// Its parameters, if it is that stage.
    pub(crate) fn params<P: Params>(&self) -> Option<P> {
        std::ptr::eq(self.stage, P::stage()).then(|| P::from_values(&self.values))
    }

    /// Holds typed values to the limits of the text form, with the same messages.
    pub(super) fn checked<P: Params>(params: P) -> Result<Self> {
        Self::parse(&Self { stage: P::stage(), values: params.into_values() }.to_string())
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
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

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.stage.name)?;
        self.stage
            .params
            .iter()
            .zip(&self.values)
            .try_for_each(|(param, value)| write!(f, ":{}={value}", param.name))
    }
}
