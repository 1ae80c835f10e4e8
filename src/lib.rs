//! Takes the speckle out of ultrasound video, on CUDA or the CPU. A research tool, not a medical
//! device.
//!
//! ```
//! use despeckle::{Engine, Format, Lanes, Layout, Picture, Range, Settings};
//!
//! let lanes = Lanes::open(&"auto".parse()?)?;
//! let mut engine = Engine::new(&lanes, Settings::new("tv:sigma=2".parse()?, "full".parse()?));
//!
//! let mut pixels = [90, 110].repeat(32 * 48);
//! let format = Format::new(64, 48, Layout::GRAY8, Range::Full)?;
//! engine.process(Picture::new(&mut pixels, 64, format)?)?;
//! assert!(pixels[1000].abs_diff(pixels[1001]) < 5);
//! # Ok::<(), despeckle::Error>(())
//! ```

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "the full build checks these"))]

// Each group imports only from those above it, as in the layout of docs/architecture.md.
mod error;
#[cfg(all(test, feature = "cli"))]
mod layout;
#[cfg(all(test, feature = "cli"))]
mod mutants;
#[cfg(feature = "cli")]
mod vector;

mod frame;

mod device;

mod network;

mod scene;

mod stage;

mod engine;

#[cfg(feature = "cli")]
mod measure;
#[cfg(feature = "cli")]
mod phantom;
#[cfg(feature = "cli")]
mod volume;

#[cfg(feature = "cli")]
mod media;

#[cfg(feature = "cli")]
mod daemon;
#[cfg(feature = "cli")]
mod review;
#[cfg(feature = "cli")]
mod selftest;

/// The command's own code, which is no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use device::DeviceChoice;
pub use engine::{Engine, HostMemory, Lanes, Latencies, NoFrame, RegionReport, Report, Settings};
pub use error::Error;
pub use frame::{Format, Frame, Layout, Picture, Range, native_formats, video_info};
pub use scene::{Marks, Region, View};
pub use stage::Chain;
