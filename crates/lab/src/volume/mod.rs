//! Region growing and surfaces. Both take a volume a slice at a time, and know no file.

pub mod grow;
pub mod mesh;
pub mod surface;
