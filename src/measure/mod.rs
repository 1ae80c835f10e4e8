//! Measures of picture quality.

mod similarity;

pub(crate) use similarity::Similarity;
