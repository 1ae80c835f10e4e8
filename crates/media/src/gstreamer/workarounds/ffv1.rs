//! Puts FFV1 in AVI and QuickTime. Both hold it, but GStreamer 1.22's muxers do not know it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::gstreamer::container::Container;
use crate::gstreamer::encoding::Encoding;
use crate::gstreamer::pipeline::element;
use crate::source::Codec;
use crate::structure::avi::Chunk;

const FOURCC: [u8; 4] = *b"FFV1";

/// Gives FFV1 a label that the muxer takes, if it needs one. An AVI then needs [`mend_avi`].
pub(crate) fn relabeller(encoding: Encoding) -> Result<Option<gst::Element>> {
    let caps = match (encoding.codec, encoding.container) {
        (Codec::Ffv1, Container::Avi) => "video/x-huffyuv".to_owned(),
        (Codec::Ffv1, Container::Mov) => {
            format!("video/x-qt-part,format=(uint){}", u32::from_le_bytes(FOURCC))
        }
        _ => return Ok(None),
    };
    element("capssetter", &[("join", "false"), ("caps", &caps)]).map(Some)
}

/// Names the codec of a finished file's first stream, which is the video. `fps` replaces its rate.
pub(crate) fn mend_avi(path: &Path, fps: Option<gst::Fraction>) -> Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let patch = |id: &[u8; 4], offset: u64, bytes: &[u8]| {
        let read = |at| Chunk::read(&file, at).ok().flatten();
        let chunk = std::iter::successors(read(0), |chunk| read(chunk.end())).find(|chunk| chunk.id == *id);
        anyhow::Ok(file.write_all_at(bytes, chunk.context("the muxer wrote no header")?.data.start + offset)?)
    };
    patch(b"strh", 4, &FOURCC)?;
    patch(b"strf", 16, &FOURCC)?;
    if let Some(fps) = fps {
        let microseconds = 1e6 * f64::from(fps.denom()) / f64::from(fps.numer());
        patch(b"avih", 0, &(microseconds as u32).to_le_bytes())?;
        patch(b"strh", 20, [fps.denom(), fps.numer()].map(i32::to_le_bytes).as_flattened())?;
    }
    Ok(())
}
