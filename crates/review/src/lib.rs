//! Pages that show what the filter did, and open from disk with no server.
//!
//! A page is fixed markup followed by data. All that comes from a user or a file goes in as JSON,
//! which the scripts in `web/` show as text.
//!
//! | module | job |
//! | --- | --- |
//! | `page` | The review of one clip. |
//! | `index` | The list of a batch's files, with links to their pages. |
//! | `pictures`, `samples`, `region`, `measures` | What a page shows of each frame. |
//! | `audit` | What a page and its index say of how the clip went. |
//! | `store` | Keeps the frames' pictures within a budget. |
//! | `links` | The relative links between an index and its pages. |
//! | `html` | Writes the markup and the data. |

mod audit;
mod html;
mod index;
mod links;
mod measures;
mod page;
mod pictures;
mod region;
mod samples;
mod store;

pub use audit::{Audit, FrameCounts};
pub use index::{Entry, EntryState, index, is_page};
pub use page::{ClipDescription, Comparison, Page};

/// The colours and fonts, which the daemon's console shares.
pub const THEME: &str = include_str!("web/theme.css");
