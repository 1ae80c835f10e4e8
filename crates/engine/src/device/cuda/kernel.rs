//! A loaded kernel, and the size of the one struct that it takes.

use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaModule};

use super::Recorder;
use crate::error::{Error, Result};

pub struct Kernel {
    pub(super) loaded: Arc<Function>,
    /// If there is one, launches go to it, and the function takes an array of jobs.
    pub(super) recorder: Option<Arc<Recorder>>,
}

pub(super) struct Function {
    pub function: CudaFunction,
    name: String,
    argument_bytes: usize,
}

impl Function {
    /// `ptx` has the kernel as it takes one job.
    pub fn load(module: &Arc<CudaModule>, ptx: &str, name: &str) -> Result<Self> {
        let argument_bytes = argument_bytes(ptx, name)
            .ok_or_else(|| Error::Device(format!("there is no kernel {name} that takes one struct")))?;
        Ok(Self { function: module.load_function(name)?, name: name.to_owned(), argument_bytes })
    }

    /// Fails unless it takes a struct of the size of `T`. The driver would not notice another.
    pub fn check_takes<T>(&self) -> Result<()> {
        let (Self { name, argument_bytes, .. }, given) = (self, size_of::<T>());
        if given != *argument_bytes {
            let argument = std::any::type_name::<T>();
            return Err(Error::Device(format!(
                "the kernel {name} takes {argument_bytes} bytes, but {argument} has {given}"
            )));
        }
        Ok(())
    }
}

/// For its attributes.
impl Deref for Kernel {
    type Target = CudaFunction;

    fn deref(&self) -> &CudaFunction {
        &self.loaded.function
    }
}

/// Reads `.entry NAME(.param .align 8 .b8 NAME_param_0[BYTES])`.
fn argument_bytes(ptx: &str, name: &str) -> Option<usize> {
    let (parameters, _) = ptx.split_once(&format!(".entry {name}("))?.1.split_once(')')?;
    parameters.trim_end().strip_suffix(']')?.split_once("_param_0[")?.1.parse().ok()
}
