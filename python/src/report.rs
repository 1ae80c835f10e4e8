//! What the engine found in a frame.

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::json;

#[pyclass(frozen, module = "despeckle._native")]
pub(crate) struct Report(pub despeckle::Report);

#[pymethods]
impl Report {
    fn json(&self) -> String {
        let despeckle::Report { region, sigma, findings, .. } = &self.0;
        let (doubtful, warning) = (region.is_doubtful, self.0.warning());
        json!({ "region": region.to_json(), "doubtful": doubtful, "sigma": sigma, "findings": findings, "warning": warning })
            .to_string()
    }

    /// A byte for each pixel, which is 1 in the region.
    fn mask<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        PyByteArray::new(py, &Vec::from_iter(self.0.region_mask().into_iter().map(u8::from)))
    }
}
