//! The way to the grid and back on the CPU.

mod gather;
mod scatter;

pub(crate) use gather::gather;
pub(crate) use scatter::Scatter;

/// The channels of gathered samples: the mean grey level, and 1. Both are 0 outside the region.
pub(crate) const GREY: usize = 0;
pub(crate) const INSIDE: usize = 1;
