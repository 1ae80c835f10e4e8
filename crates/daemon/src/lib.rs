//! The daemon: live streams from sources to sinks, and the console that watches them.
//!
//! Imports run one way: `main_loop`, `http`, `daemon`, `stream`, then `source` and `sink`, then the rest.

mod bit_depth;
mod config;
mod daemon;
mod devices;
mod error_state;
mod frame;
mod http;
mod main_loop;
mod secrets;
mod sink;
mod source;
mod stream;
mod threads;
mod uplink;
mod user_pipeline;

pub use config::{Config, Flags};
pub use main_loop::{Fault, run};
pub use secrets::redact;
pub use source::{Grabber, LOG_VARIABLE, decode_for_parent, grabbers};
