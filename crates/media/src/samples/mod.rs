//! Samples that a frame cannot hold as they are stored: signed, wider than 16 bits, or padded.

mod scalar;
mod units;
mod window;

pub use scalar::Scalar;
pub use units::Units;
pub(crate) use window::{Padding, Restorer, Window};
