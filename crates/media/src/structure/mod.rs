//! The byte structure of video containers, and the damage that shows in it without decoding.

pub(crate) mod avi;
mod corruption;
pub(crate) mod damage;
mod layout;
pub(crate) mod mp4;
mod truncation;
