//! Frames whose memory is used again, which saves zeroing it and faulting it in.

use anyhow::Result;
use gst::prelude::*;
use gst_video::VideoInfo;

use super::mapped::{MappedFrame, PlaneShape, map, read_packed};

/// Grows to as many frames as are in use at once. A frame returns when it is dropped, on any thread.
pub(crate) struct FramePool {
    buffers: gst::BufferPool,
    info: VideoInfo,
}

impl FramePool {
    pub fn new(info: &VideoInfo) -> Result<Self> {
        const CACHE_LINE: usize = 64;
        let buffers = gst::BufferPool::new();
        let mut config = buffers.config();
        config.set_params(None, info.size().try_into()?, 0, 0);
        let aligned = gst::AllocationParams::new(gst::MemoryFlags::empty(), CACHE_LINE - 1, 0, 0);
        config.set_allocator(gst::Allocator::NONE, Some(&aligned));
        buffers.set_config(config)?;
        buffers.set_active(true)?;
        Ok(Self { buffers, info: info.clone() })
    }

    /// The caller must write every pixel.
    fn acquire(&self) -> Result<gst::Buffer> {
        let pixels = map(self.buffers.acquire_buffer(None)?, &self.info)?;
        let len: usize = PlaneShape::all(&pixels).iter().map(|shape| shape.row_bytes() * shape.height).sum();
        let mut buffer = pixels.into_buffer();
        // Padding is not written over, and must not show what the memory held before.
        if len < self.info.size() {
            buffer.make_mut().map_writable()?.fill(0);
        }
        Ok(buffer)
    }

    /// As [`from_packed`](super::from_packed).
    pub fn read_packed(&self, packed: impl std::io::Read) -> Result<MappedFrame> {
        let mut pixels = map(self.acquire()?, &self.info)?;
        read_packed(&mut pixels, packed).map(|()| pixels)
    }
}

impl Drop for FramePool {
    fn drop(&mut self) {
        // Frames that are still in use are then freed as they return.
        self.buffers.set_active(false).ok();
    }
}

#[cfg(test)]
mod tests {
    use gst_video::VideoFormat;

    use super::*;
    use crate::frame::from_packed;

    #[test]
    fn a_frame_that_is_used_again_keeps_nothing_of_its_past() {
        gst::init().unwrap();
        for (width, height) in [(16, 8), (16, 7), (13, 7)] {
            let info = VideoInfo::builder(VideoFormat::I420, width, height).build().unwrap();
            let (pool, packed) = (FramePool::new(&info).unwrap(), Vec::from_iter(1..=255));
            let mut used = pool.read_packed(&packed[..]).unwrap();
            (0..3).for_each(|plane| used.plane_data_mut(plane).unwrap().fill(0xee));
            drop(used);
            let bytes = |pixels: MappedFrame| pixels.into_buffer().map_readable().unwrap().to_vec();
            let fresh = from_packed(&info, &packed[..]).unwrap();
            assert_eq!(bytes(pool.read_packed(&packed[..]).unwrap()), bytes(fresh), "{width}x{height}");
        }
    }
}
