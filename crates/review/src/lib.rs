//! Pages that show what the filter did, and open from disk with no server.
//!
//! A page is fixed markup followed by data. All that comes from a user or a file goes in as JSON,
//! which the scripts in `web/` show as text.

mod album;
mod html;
mod index;
mod measures;
mod page;
mod pictures;

pub use index::{Entry, index};
pub use page::{About, Page};

/// The colours and fonts, which the daemon's console shares.
pub const THEME: &str = include_str!("web/theme.css");
