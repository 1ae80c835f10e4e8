//! Samples that a frame cannot hold as they are stored: signed, wider than 16 bits, or padded.

mod scalar;
mod window;

pub use scalar::Scalar;
pub(crate) use window::{Padding, Restorer, Window};
