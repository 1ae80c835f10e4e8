//! Reading: the format is chosen by the input's first bytes.

mod files;
mod open;
mod reader;
mod trim;

pub use files::Input;
pub use reader::Reader;
