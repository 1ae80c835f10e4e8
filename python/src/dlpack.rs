//! Reads where an array on a GPU is, from its DLPack capsule.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// `DLTensor`, with which a capsule's `DLManagedTensor` begins.
#[repr(C)]
struct Tensor {
    data: usize,
    device: [i32; 2],
    axes: i32,
    kind: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// The address and the length in bytes of an array that has no gaps. The capsule still owns it.
pub(crate) fn span(capsule: &Bound<'_, PyCapsule>) -> PyResult<(u64, usize)> {
    let tensor = capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>();
    // SAFETY: that name promises such a struct, which lives as long as the capsule does.
    let tensor = unsafe { tensor.as_ref() };
    let mut items = 1;
    for axis in (0..tensor.axes as usize).rev() {
        // SAFETY: the shape has a number for each axis, and so have the strides if there are any.
        let (side, stride) = unsafe {
            (*tensor.shape.add(axis), (!tensor.strides.is_null()).then(|| *tensor.strides.add(axis)))
        };
        if side > 1 && stride.is_some_and(|stride| stride != items) {
            return Err(PyValueError::new_err("the array must be contiguous"));
        }
        items *= side;
    }
    Ok((tensor.data as u64 + tensor.byte_offset, items as usize * usize::from(tensor.bits / 8)))
}
