//! FFV1 in AVI and QuickTime. Both hold it, but GStreamer 1.22's muxers do not know it, and `qtdemux` reads
//! only part of its description.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gst::prelude::*;
use gst_video::VideoInfo;

use crate::frame::rate::as_f64;
use crate::gstreamer::container::Container;
use crate::gstreamer::encoding::Encoding;
use crate::gstreamer::pipeline::{edit_caps, element, is_a, media_type};
use crate::source::Codec;
use crate::structure::avi::Chunk;
use crate::structure::mp4::video_description;

const FOURCC: [u8; 4] = *b"FFV1";

/// Gives FFV1 a label that the muxer takes, if it needs one. `avimux` takes only some sizes, too. An AVI
/// then needs [`mend_avi`].
pub(crate) fn relabeller(encoding: Encoding, info: &VideoInfo) -> Result<Option<gst::Element>> {
    let caps = match (encoding.codec, encoding.container) {
        (Codec::Ffv1, Container::Avi) => {
            let [width, height] = [info.width(), info.height()].map(|side| side.clamp(16, 4096));
            format!("video/x-huffyuv,width={width},height={height}")
        }
        (Codec::Ffv1, Container::Mov) => {
            ensure!(
                info.width().min(info.height()) >= 16,
                "a lossless .mov needs 16 pixels a side; .mkv and .avi do not"
            );
            format!("video/x-qt-part,format=(uint){}", u32::from_le_bytes(FOURCC))
        }
        _ => return Ok(None),
    };
    element("capssetter", &[("join", "false"), ("caps", &caps)]).map(Some)
}

/// Gives the codec and the shape of a finished file's first stream, which is the video. `fps` replaces its rate.
pub(crate) fn mend_avi(path: &Path, info: &VideoInfo, fps: Option<gst::Fraction>) -> Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let patch = |id: &[u8; 4], offset: u64, bytes: &[u8]| {
        let read = |at| Chunk::read(&file, at).ok().flatten();
        let chunk = std::iter::successors(read(0), |chunk| read(chunk.end())).find(|chunk| chunk.id == *id);
        anyhow::Ok(file.write_all_at(bytes, chunk.context("the muxer wrote no header")?.data.start + offset)?)
    };
    patch(b"strh", 4, &FOURCC)?;
    patch(b"strf", 16, &FOURCC)?;
    let (width, height) = (info.width(), info.height());
    let aspect = gst::Fraction::approximate_f64(as_f64(info.par()) * f64::from(width) / f64::from(height));
    let aspect = aspect.context("its pixel aspect is absurd")?;
    // It is the frame's, in two halves of one word.
    let excess = (aspect.numer().max(aspect.denom()) as u32).div_ceil(u16::MAX.into());
    let aspect = ((aspect.numer() as u32 / excess) << 16) | (aspect.denom() as u32 / excess);
    let fields = [width, height, aspect, width, height, 1, height, width, height, width];
    let bytes = Vec::from_iter(fields.into_iter().flat_map(u32::to_le_bytes));
    patch(b"avih", 32, &bytes[..8])?;
    patch(b"strf", 4, &bytes[..8])?;
    // Square pixels get no such chunk.
    if info.par() != 1.into() {
        patch(b"vprp", 12, &bytes)?;
    }
    if let Some(fps) = fps {
        let microseconds = 1e6 * f64::from(fps.denom()) / f64::from(fps.numer());
        patch(b"avih", 0, &(microseconds as u32).to_le_bytes())?;
        patch(b"strh", 20, [fps.denom(), fps.numer()].map(i32::to_le_bytes).as_flattened())?;
    }
    Ok(())
}

/// What a QuickTime file says of its first video track, and `qtdemux` leaves out for FFV1. It drops the
/// pixel aspect of other codecs too.
#[derive(Clone)]
pub(crate) struct Description {
    /// From version 3 on, no frame can be decoded without it.
    header: Option<gst::Buffer>,
    pixel_aspect: Option<gst::Fraction>,
}

impl Description {
    pub fn of(file: &File) -> Self {
        const LONGEST_HEADER: u64 = 1 << 20;
        let find = |name| video_description(file)?.find(&[name]);
        let pixel_aspect = || {
            let sides = find(b"pasp")?;
            let [width, height] = [sides.read()?, sides.skip(4).read()?].map(i32::from_be_bytes);
            (width > 0 && height > 0).then(|| gst::Fraction::new(width, height))
        };
        let header = find(b"glbl").and_then(|header| header.bytes(LONGEST_HEADER));
        Self { header: header.map(gst::Buffer::from_slice), pixel_aspect: pixel_aspect() }
    }

    /// Adds the header to the track's caps, if `element` is the demuxer.
    pub fn restore_header(&self, element: &gst::Element) {
        let Some(header) = self.header.clone().filter(|_| is_a(element, "qtdemux")) else { return };
        element.connect_pad_added(move |_, pad| {
            let (header, is_first) = (header.clone(), pad.name() == "video_0");
            edit_caps(pad, move |caps| {
                let mut caps = (is_first && media_type(caps) == "video/x-ffv").then(|| caps.to_owned())?;
                caps.make_mut().set("codec_data", &header);
                Some(caps)
            });
        });
    }

    /// For the `pad` that gives the track's frames.
    pub fn restore_pixel_aspect(&self, pad: &gst::Pad) {
        let Some(aspect) = self.pixel_aspect.filter(|&aspect| aspect != 1.into()) else { return };
        edit_caps(pad, move |caps| {
            let mut caps = caps.to_owned();
            caps.make_mut().set("pixel-aspect-ratio", aspect);
            Some(caps)
        });
    }
}
