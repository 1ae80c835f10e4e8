//! `despeckle._native`: the engine, on buffers that the Python code in `despeckle/` has checked and copied.

mod context;
mod dlpack;
mod filter;
mod fork;
mod report;

use despeckle::Error;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

fn exception(error: Error) -> PyErr {
    match error {
        Error::Setting(why) | Error::Frame(why) => PyValueError::new_err(why),
        other => PyRuntimeError::new_err(other.to_string()),
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    fork::watch();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(fork::has_lost_cuda, module)?)?;
    module.add_class::<filter::Filter>()?;
    module.add_class::<report::Report>()
}
