//! Region growing and surfaces.
