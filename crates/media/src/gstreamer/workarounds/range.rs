//! Whether a decoded clip has full or limited range. Its container may say, and so may its bitstream,
//! and GStreamer 1.22 loses either on the way.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use despeckle_engine::frame::video_info;
use gst::prelude::*;
use gst_video::VideoColorRange::{self, Range0_255 as Full, Range16_235 as Limited, Unknown};
use gst_video::{VideoColorMatrix, VideoColorPrimaries, VideoColorimetry, VideoInfo, VideoTransferFunction};
use parking_lot::Mutex;

use super::bitstream;
use crate::gstreamer::pipeline::{edit_caps, is_a, media_type, on_first_packet, origin};
use crate::structure::mp4::video_description;

/// Removes the demuxer's range, which parsers and decoders would prefer to the bitstream's. `qtdemux`
/// says "limited" of every file with a `colr` box, whatever is in it, and remuxing spreads the error.
pub(crate) fn ignore_demuxer_range(element: &gst::Element) {
    let is_movie = is_a(element, "qtdemux");
    if !is_movie && !is_a(element, "matroskademux") {
        return;
    }
    element.connect_pad_added(move |_, pad| {
        edit_caps(pad, move |caps| {
            let states_its_own = matches!(media_type(caps), "video/x-h264" | "video/x-h265");
            let colours = stated(caps).filter(|colours| colours.range() == Limited)?;
            (is_movie || states_its_own).then(|| with_range(caps, &colours, Unknown))
        });
    });
}

/// The range that a file states where GStreamer does not look.
#[derive(Clone)]
pub(crate) struct DeclaredRange {
    in_movie: Option<VideoColorRange>,
    /// For each stream's id, whether its bitstream says "full".
    in_bitstreams: Arc<Mutex<HashMap<String, bool>>>,
}

impl DeclaredRange {
    pub fn new(file: &File) -> Self {
        Self { in_movie: of_movie(file), in_bitstreams: Arc::default() }
    }

    /// Reads the first packet that `element` gets, if it is a decoder.
    pub fn watch(&self, element: &gst::Element) {
        let found = self.in_bitstreams.clone();
        on_first_packet(element, move |stream, caps, packet| {
            found
                .lock()
                .extend(bitstream::has_full_range(media_type(caps), packet).map(|full| (stream, full)));
        });
    }

    fn of(&self, pad: &gst::Pad) -> Option<VideoColorRange> {
        let is_full =
            pad.stream_id().is_some_and(|id| self.in_bitstreams.lock().get(id.as_str()) == Some(&true));
        if is_full { Some(Full) } else { self.in_movie }
    }
}

/// Has `pad`, which gives decoded frames, state their range.
pub(crate) fn set_range(pad: &gst::Pad, declared: &DeclaredRange) {
    let elsewhere = declared.of(pad);
    // `jpegdec` says "full" of everything, whatever it was told.
    let jpeg_input = origin(pad).filter(|it| is_a(it, "jpegdec")).and_then(|it| it.static_pad("sink"));
    edit_caps(pad, move |caps| {
        let told = jpeg_input.as_ref().and_then(|input| stated(input.current_caps()?.as_ref()));
        let info = video_info(caps).ok()?;
        let range = match (elsewhere, info.colorimetry().range()) {
            (Some(Full), _) => Full,
            _ if told.is_some_and(|colours| colours.range() == Limited) => Limited,
            (_, Unknown) => elsewhere.unwrap_or(if info.is_yuv() { Limited } else { Full }),
            (_, decoded) => decoded,
        };
        let is_plain = VideoInfo::from_caps(caps).ok()?.colorimetry().range() == range;
        (!is_plain).then(|| with_range(caps, &info.colorimetry(), range))
    });
}

fn stated(caps: &gst::CapsRef) -> Option<VideoColorimetry> {
    caps.structure(0)?.get::<&str>("colorimetry").ok()?.parse().ok()
}

fn with_range(caps: &gst::CapsRef, colours: &VideoColorimetry, range: VideoColorRange) -> gst::Caps {
    let (matrix, transfer, primaries) = (colours.matrix(), colours.transfer(), colours.primaries());
    let mut caps = caps.to_owned();
    for fields in caps.make_mut().iter_mut() {
        match (range, matrix, transfer, primaries) {
            // GStreamer has no text for this one.
            (
                Unknown,
                VideoColorMatrix::Unknown,
                VideoTransferFunction::Unknown,
                VideoColorPrimaries::Unknown,
            ) => fields.remove_field("colorimetry"),
            _ => fields
                .set("colorimetry", VideoColorimetry::new(range, matrix, transfer, primaries).to_string()),
        }
    }
    caps
}

/// The range that an MP4 or QuickTime file states for its first video track.
fn of_movie(file: &File) -> Option<VideoColorRange> {
    video_description(file)?.boxes().find_map(|(name, contents)| {
        let is_full = match (&name, contents.read()?) {
            // QuickTime's kind, `nclc`, has no flag.
            (b"colr", [b'n', b'c', b'l', b'x', _, _, _, _, _, _, flags]) => flags & 0x80 != 0,
            (b"vpcC", [1, _, _, _, _, _, flags, ..]) => flags & 1 != 0,
            _ => return None,
        };
        Some(if is_full { Full } else { Limited })
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use despeckle_mutants as mutants;

    use super::*;

    fn boxed(name: &str, contents: &[&[u8]]) -> Vec<u8> {
        let contents = contents.concat();
        [&(contents.len() as u32 + 8).to_be_bytes(), name.as_bytes(), &contents].concat()
    }

    fn track(header: &str, colours: &[u8]) -> Vec<u8> {
        let entry = boxed("avc1", &[&[0; 78], &boxed("pasp", &[&[1; 8]]), &boxed("colr", &[colours])]);
        let table = boxed("stbl", &[&boxed("stsd", &[&[0; 8], &entry])]);
        boxed("trak", &[&boxed("mdia", &[&boxed("minf", &[&boxed(header, &[]), &table])])])
    }

    fn range(bytes: &[u8]) -> Option<VideoColorRange> {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        of_movie(&file)
    }

    #[test]
    fn the_first_video_track_gives_the_range_and_any_damage_gets_an_answer() {
        let (full, limited) = (b"nclx\0\x01\0\x01\0\x01\x80", b"nclx\0\x01\0\x01\0\x01\0");
        let movie = |colours: &[u8]| {
            let tracks = [track("smhd", limited), track("vmhd", colours), track("vmhd", limited)].concat();
            [b"\0\0\0\x01mdat\0\0\0\0\0\0\0\x12..", &boxed("moov", &[&tracks])[..]].concat()
        };
        assert_eq!(range(&movie(full)), Some(Full));
        assert_eq!(range(&movie(limited)), Some(Limited));
        assert_eq!(range(&movie(b"nclc\0\x01\0\x01\0\x01")), None);
        let lost = mutants::of(&movie(full)).take(300).filter(|bytes| range(bytes) != Some(Full)).count();
        assert!((1..300).contains(&lost), "{lost}");
    }
}
