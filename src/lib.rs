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

/// The targets of `fuzz/`. Any error is a right result, and a panic is not.
#[cfg(fuzzing)]
#[expect(missing_docs, reason = "each is named after its format")]
pub mod fuzzing {
    use std::path::Path;

    pub use stack as metaimage;
    pub use stack as nifti;
    pub use stack as nrrd;

    use super::media::{self, igtl::Message};
    use super::phantom::octree::{Layer, file::Reader};

    fn on_disk(bytes: &[u8], read: impl Fn(&Path) -> anyhow::Result<()>) {
        gst::init().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("in");
        std::fs::write(&path, bytes).unwrap();
        drop(read(&path));
    }

    pub fn dicom(bytes: &[u8]) {
        on_disk(bytes, media::stack::fuzz::dicom::file);
    }

    pub fn jpeg_ls(bytes: &[u8]) {
        media::stack::fuzz::dicom::jpeg(bytes, 0xF7);
    }

    pub fn lossless_jpeg(bytes: &[u8]) {
        media::stack::fuzz::dicom::jpeg(bytes, 0xC3);
    }

    /// The three formats differ only in their seeds.
    pub fn stack(bytes: &[u8]) {
        on_disk(bytes, media::stack::fuzz::file);
    }

    pub fn igtl(mut bytes: &[u8]) {
        gst::init().unwrap();
        while let Ok(message) = Message::read(&mut bytes) {
            drop((message.verify(), message.kind(), message.device()));
            if let Ok((pixels, envelope)) = message.to_image() {
                assert_eq!(envelope.seal(&pixels).unwrap()[58..], message.to_bytes()[58..]);
            }
        }
    }

    pub fn octree(bytes: &[u8]) {
        on_disk(bytes, |path| {
            let mut reader = Reader::open(path)?;
            let (grid, slices) = (reader.contents.grid, reader.contents.slices.clone());
            for index in grid.layers(&slices) {
                let mut words = Vec::new();
                reader.read(index, &mut words)?;
                let layer = Layer::new(grid, index, words)?;
                layer.census();
                for z in layer.slices() {
                    layer.label_at([grid.size[0] - 1, z % grid.size[1], z]);
                }
            }
            Ok(())
        });
    }
}
