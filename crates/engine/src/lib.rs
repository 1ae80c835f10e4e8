//! Frames, devices, the scene, the stages, and the engine that runs them.
//!
//! Programs use this through the package `despeckle`, which exports the stable part. The modules are
//! public for the project's other crates, and each imports only from those before it.

mod error;

pub mod frame;

pub mod device;

pub mod network;

pub mod scene;

pub mod stage;

mod engine;

pub use device::DeviceChoice;
pub use engine::{
    Engine, HostMemory, Lanes, Latencies, NoFrame, RegionReport, Report, Settings, VolumeEngine,
};
pub use error::{Error, Result};
pub use frame::{Format, Frame, Layout, Picture, Range, Rect};
#[cfg(feature = "gstreamer")]
pub use frame::{native_formats, video_info};
pub use scene::{Marks, Region, View};
pub use stage::Chain;
