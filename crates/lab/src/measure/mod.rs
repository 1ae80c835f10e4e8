//! Measures of picture quality, and the landmarks of a hip.

mod contrast;
mod edge;
pub mod hip;
mod similarity;

pub use contrast::PatchStats;
pub use edge::Edge;
pub use similarity::Similarity;
