//! Keeps the chroma of Motion JPEG, which GStreamer 1.22 would subsample.

use gst::prelude::*;

use crate::gstreamer::pipeline::media_type;

/// `jpegdec` reduces all chroma to 4:2:0, so FFmpeg's decoder goes first where it is installed. It takes
/// only frames that are known to be whole, so Matroska's and a bare stream's pass a parser.
///
/// The order is set on this `decodebin` alone, and no rank in the registry changes.
pub(crate) fn keep_chroma(decodebin: &gst::Element) {
    let Some(decoder) = gst::ElementFactory::find("avdec_mjpeg") else { return };
    decodebin.connect("autoplug-sort", false, move |arguments| {
        let caps: gst::Caps = arguments[2].get().ok()?;
        let is_parsed = caps.structure(0).is_some_and(|fields| fields.get("parsed") == Ok(true));
        let first = if is_parsed { Some(decoder.clone()) } else { gst::ElementFactory::find("jpegparse") };
        let others = arguments[3].get::<&gst::glib::ValueArray>().ok()?.iter().cloned();
        let first = first.filter(|_| media_type(&caps) == "image/jpeg").map(|factory| factory.to_value());
        Some(gst::glib::ValueArray::new(first.into_iter().chain(others)).to_value())
    });
}
