//! A frame on its way through the engine. It is filtered into a buffer of its own, since the source's
//! is still wanted by unfiltered sinks and previews.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use despeckle_engine::frame::{SharedFrame, describe};
use despeckle_engine::{Error, Format, Frame, Picture};
use gst_video::{VideoFrame, VideoInfo};

use super::pool::PooledBuffer;
use crate::frame::LiveFrame;

pub(super) struct Job {
    source: Arc<dyn SharedFrame>,
    pub target: PooledBuffer,
    info: Arc<VideoInfo>,
    format: Format,
}

impl Job {
    /// `target` has the size of the frame.
    pub fn new(frame: &LiveFrame, mut target: PooledBuffer) -> Result<Self> {
        let info = frame.info.clone();
        let source = VideoFrame::from_buffer_readable(frame.buffer.clone(), &info)
            .map_err(|_| anyhow!("cannot map a frame"))?;
        let ((stride, format), [first, _, _, alpha]) = (describe(&source)?, source.planes_data());
        // The engine copies neither alpha nor the rows' padding. A pixel of packed YUV shares its chroma
        // with the next, which at an odd width is padding.
        let bytes = target.as_mut();
        if let Some(&offset) = info.offset().get(3) {
            bytes[offset..][..alpha.len()].copy_from_slice(alpha);
        }
        if info.n_planes() == 1 && stride > format.row_bytes() {
            for (to, from) in bytes.chunks_mut(stride).zip(first.chunks(stride)) {
                to[format.row_bytes()..from.len()].copy_from_slice(&from[format.row_bytes()..]);
            }
        }
        Ok(Self { source: Arc::new(source), target, info, format })
    }
}

impl Frame for Job {
    fn picture(&mut self) -> Result<Picture<'_>, Error> {
        let start = |plane: usize| self.info.offset().get(plane).copied().unwrap_or(self.info.size());
        let (luma, rest) = self.target.as_mut().split_at_mut(start(1));
        let chroma = rest.split_at_mut(start(2) - start(1)).into();
        let picture = Picture::new(luma, self.info.stride()[0] as usize, self.format)?;
        picture.with_chroma(&self.info, chroma)?.reading_shared(&self.source)
    }
}
