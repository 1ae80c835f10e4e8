//! Writing: the format is chosen by the output's name.

mod destination;
mod losses;
mod volume_file;
mod writer;

pub use destination::Destination;
pub use volume_file::VolumeFile;
pub use writer::Writer;
