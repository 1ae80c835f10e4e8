//! Measures of picture quality, and the landmarks of a hip.

mod contrast;
mod edge;
pub(crate) mod hip;
mod similarity;

pub(crate) use contrast::Patch;
pub(crate) use edge::Edge;
pub(crate) use similarity::Similarity;
