//! Tells whether a clip's video is coded without loss.

use std::collections::HashMap;
use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;

use super::bits::Bits;
use super::pipeline::{media_type, on_first_packet, origin};
use super::vp9::KeyFrame;
use crate::source::Codec;

const ALWAYS_LOSSLESS: [&str; 15] = [
    "image/bmp",
    "image/png",
    "image/tiff",
    "video/x-camstudio",
    "video/x-camtasia",
    "video/x-ffv",
    "video/x-ffvhuff",
    "video/x-flash-screen",
    "video/x-huffyuv",
    "video/x-lagarith",
    "video/x-mszh",
    "video/x-raw",
    "video/x-rle",
    "video/x-zlib",
    "video/x-zmbv",
];

#[derive(Clone, Copy, Default)]
pub(super) struct Coding {
    /// If it is one that we write.
    pub codec: Option<Codec>,
    pub is_lossless: bool,
}

/// The coding of each stream that is decoded, by the stream's id.
#[derive(Clone, Default)]
pub(super) struct Codings(Arc<Mutex<HashMap<String, Coding>>>);

impl Codings {
    pub fn watch(&self, element: &gst::Element) {
        let found = self.0.clone();
        on_first_packet(element, move |stream, caps, packet| {
            found.lock().insert(stream, Coding::of(caps, packet));
        });
    }

    /// For a pad of `decodebin` that gives frames.
    pub fn of(&self, pad: &gst::Pad) -> Coding {
        let factory = origin(pad).and_then(|element| element.factory());
        let is_raw = factory.is_some_and(|factory| !factory.klass().contains("Decoder"));
        let found = pad.stream_id().and_then(|id| self.0.lock().get(id.as_str()).copied());
        found.unwrap_or(Coding { codec: None, is_lossless: is_raw })
    }
}

impl Coding {
    fn of(caps: &gst::CapsRef, packet: &[u8]) -> Self {
        let (codec, is_lossless) = match media_type(caps) {
            "video/x-h264" => {
                let record =
                    caps.structure(0).and_then(|fields| fields.get::<gst::Buffer>("codec_data").ok());
                let record = record.as_ref().and_then(|record| record.map_readable().ok());
                (Some(Codec::H264), h264_parameters(record.as_deref(), packet).and_then(bypasses_transform))
            }
            "video/x-vp9" => {
                (Some(Codec::Vp9), KeyFrame::parse(packet).and_then(|frame| frame.is_lossless()))
            }
            kind => ((kind == "video/x-ffv").then_some(Codec::Ffv1), Some(ALWAYS_LOSSLESS.contains(&kind))),
        };
        Self { codec, is_lossless: is_lossless == Some(true) }
    }
}

/// H.264's first sequence parameter set, from the container's `record` or else from a byte stream.
fn h264_parameters<'a>(record: Option<&'a [u8]>, packet: &'a [u8]) -> Option<&'a [u8]> {
    let begins = |bytes: &[u8]| matches!(bytes, [0, 0, 1, header] if header & 0x1F == 7);
    match record {
        Some(record @ [1, ..]) => record.get(9..),
        _ => packet.get(packet.windows(4).position(begins)? + 4..),
    }
}

/// Whether a sequence has `qpprime_y_zero_transform_bypass_flag`, which encoders set only to lose nothing.
fn bypasses_transform(parameters: &[u8]) -> Option<bool> {
    const HIGH_444: usize = 244;
    let mut bits = Bits::new(parameters);
    bits.number(8).filter(|&profile| profile == HIGH_444)?;
    bits.skip(16);
    let (_id, chroma_format) = (bits.golomb()?, bits.golomb()?);
    bits.skip(usize::from(chroma_format == 3));
    let _depths = (bits.golomb()?, bits.golomb()?);
    bits.flag()
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;

    #[test]
    fn a_damaged_packet_gets_an_answer() {
        gst::init().unwrap();
        for (kind, packet) in [
            ("video/x-h264", &b"\0\0\0\x01\x67\xf4\x00\x0a\xae\xb4\x21"[..]),
            ("video/x-vp9", b"\x82\x49\x83\x42\x00\x03\xf0\x02\xf6\x00\x00\x00\x00"),
        ] {
            let caps = gst::Caps::new_empty_simple(kind);
            assert!(Coding::of(&caps, packet).is_lossless, "{kind}");
            let lossy = mutants::of(packet).take(1000).filter(|bytes| !Coding::of(&caps, bytes).is_lossless);
            assert!(lossy.count() > 100, "{kind}");
        }
    }
}
