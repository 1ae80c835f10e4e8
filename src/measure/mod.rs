//! Measures of picture quality.

mod contrast;
mod edge;
mod similarity;

pub(crate) use contrast::Patch;
pub(crate) use edge::Edge;
pub(crate) use similarity::Similarity;
