//! Frames, devices, the scene, the stages, and the engine that runs them.
//!
//! Programs use this through the package `despeckle`, which exports the stable part. The modules are
//! public for the project's other crates, and each imports only from those before it.

#[warn(missing_docs)]
mod error;

pub mod frame;

pub mod device;

pub mod network;

pub mod scene;

mod ops;

pub mod stage;

pub mod stages;

pub mod chain;

mod backend;

mod strips;

#[warn(missing_docs)]
mod engine;

pub use chain::{Chain, Preset};
pub use device::cuda::{DeviceFrame, HostMemory, PinGuard};
pub use device::{DeviceChoice, DeviceId, Lanes};
pub use engine::{Batching, Engine, Latencies, NoFrame, RegionReport, Report, Settings, tall};
pub use error::{Error, PushError, Result};
pub use frame::{Format, Frame, Layout, Picture, Range, Rect, Subsampling};
#[cfg(feature = "gstreamer")]
pub use frame::{native_formats, video_info};
pub use scene::{Marks, Region, View};
