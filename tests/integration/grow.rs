//! `despeckle grow`.
