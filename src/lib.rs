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

pub use despeckle_engine::{
    Chain, DeviceChoice, Engine, Error, Format, Frame, HostMemory, Lanes, Latencies, Layout, Marks, NoFrame,
    Picture, Range, Rect, Region, RegionReport, Report, Settings, View,
};
#[cfg(feature = "gstreamer")]
pub use despeckle_engine::{native_formats, video_info};
