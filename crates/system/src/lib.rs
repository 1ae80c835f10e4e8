//! What the commands need of the operating system.
//!
//! | module | job |
//! | --- | --- |
//! | `output` | Outputs that appear whole or not at all, and never replace an input. |
//! | `access` | The permissions that an output takes from its input. |
//! | [`pattern`] | File names, and numbered ones as in `%04d.png`. |
//! | `spool` | Temporary files with no name. |
//! | [`disk`] | Free space, and allocating it ahead. |
//! | [`memory`] | The memory budget that files in work share. |
//! | [`interrupt`] | Ctrl-C, as an error. |
//! | [`journal`] | A record of the work that outlives a crash. |

mod access;
pub mod disk;
pub mod interrupt;
pub mod journal;
pub mod memory;
mod output;
pub mod pattern;
mod spool;

pub use access::Access;
pub use output::{OutputFile, OverwriteGuard, Staging, identity};
pub use spool::Spool;
