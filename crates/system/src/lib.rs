//! What the commands need of the operating system: outputs that appear whole or not at all, file
//! permissions, a memory budget, Ctrl-C, and a journal that outlives a crash.

mod access;
pub mod interrupt;
pub mod journal;
pub mod memory;
mod output;
pub mod pattern;
mod spool;

pub use access::Access;
pub use output::{OutputFile, OverwriteGuard, Staging, identity};
pub use spool::Spool;
