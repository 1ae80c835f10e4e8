//! Writing: the format is chosen by the output's name.

mod destination;
mod losses;
mod preallocation;
mod video;
mod volume_file;
mod writer;

pub use destination::Destination;
pub use preallocation::Preallocation;
pub use volume_file::VolumeFile;
pub use writer::Writer;
