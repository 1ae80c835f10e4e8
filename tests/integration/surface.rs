//! `despeckle surface`.
