//! Region growing and surfaces. Both take a volume a slice at a time, and know no file.

pub(crate) mod grow;
pub(crate) mod surface;
