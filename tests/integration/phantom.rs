//! `despeckle phantom`.
