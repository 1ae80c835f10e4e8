//! What a frame's samples stand for.

/// A sample of a frame stands for `slope * sample + intercept` in the file's own units.
#[derive(Clone, Debug, PartialEq)]
pub struct Units {
    pub slope: f64,
    pub intercept: f64,
    /// Such as `HU`, if the file gives one.
    pub name: Option<String>,
    /// False if the file's values were rounded to fit in 16 bits.
    pub is_exact: bool,
    /// The sample that also stands for padding and NaN, if the file may have any.
    pub no_data: Option<u16>,
}

impl Default for Units {
    fn default() -> Self {
        Self { slope: 1.0, intercept: 0.0, name: None, is_exact: true, no_data: None }
    }
}

impl Units {
    /// Followed by the slope and intercept that turn stored values into real ones.
    pub(crate) fn rescaled(self, [slope, intercept]: [f64; 2]) -> Self {
        Self { slope: self.slope * slope, intercept: self.intercept * slope + intercept, ..self }
    }
}
