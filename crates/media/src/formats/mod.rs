//! The file formats that we read and write ourselves, and how each is recognised.

pub(crate) mod avi;
pub(crate) mod content;
pub(crate) mod dicom;
pub(crate) mod origin;
pub(crate) mod output_format;
pub mod stack;
pub mod still;
pub(crate) mod y4m;
