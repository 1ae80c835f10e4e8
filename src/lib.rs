//! Takes the speckle out of ultrasound video, on CUDA or the CPU. A research tool, not a medical
//! device.
//!
//! Open the devices as [`Lanes`], describe the work as [`Settings`], and give pictures to an [`Engine`]:
//!
//! ```
//! use despeckle::stages::Tv;
//! use despeckle::{Chain, DeviceChoice, Engine, Format, Lanes, Layout, Picture, Range, Region, Settings};
//!
//! let lanes = Lanes::open(&DeviceChoice::auto())?;
//! let chain = Chain::empty().then(Tv::default().sigma(Some(2.0)))?;
//! assert_eq!(chain, "tv:sigma=2".parse()?);
//! let mut engine = Engine::new(&lanes, Settings::new(chain, Region::full()));
//!
//! let mut pixels = [90, 110].repeat(32 * 48);
//! let format = Format::new(64, 48, Layout::GRAY8, Range::Full)?;
//! engine.process(Picture::new(&mut pixels, 64, format)?)?;
//! assert!(pixels[1000].abs_diff(pixels[1001]) < 5);
//! # Ok::<(), despeckle::Error>(())
//! ```
//!
//! With `default-features = false`, the library needs no system package. The feature `gstreamer` adds
//! conversions from GStreamer's video frames, and `cli`, the default, builds the command too.

#![warn(missing_docs)]

pub use despeckle_engine::stage::{Circle, Class, Line, Statistics};
pub use despeckle_engine::{
    Batching, Chain, DeviceChoice, DeviceFrame, DeviceId, Engine, Error, Format, Frame, HostMemory, Lanes,
    Latencies, Layout, Marks, NoFrame, Picture, PinGuard, Preset, PushError, Range, Rect, Region,
    RegionReport, Report, Settings, Subsampling, View,
};
#[cfg(feature = "gstreamer")]
pub use despeckle_engine::{native_formats, video_info};

/// Each stage's parameters, for [`Chain::then`]. Start from `default()`, and set those that should differ.
///
/// `None` stands for `auto`. [`Chain::help`] lists the ranges and the defaults.
pub mod stages {
    pub use despeckle_engine::stage::{Draw, Params};
    pub use despeckle_engine::stages::{
        Bilateral, Canny, Circles, Dct, Diffusion, Features, Gaussian, Kmeans, Levels, Lines, Nlm, Noise,
        Sobel, Speckle, Threshold, Tv, Wiener,
    };
}

/// Runs the manual's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
