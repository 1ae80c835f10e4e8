//! What GStreamer 1.22's muxers would garble.

use gst::prelude::*;

use crate::gstreamer::container::Container;
use crate::gstreamer::pipeline::media_type;

/// Whether audio must be encoded anew, though the container could hold it as it is. FLAC's headers
/// cannot be copied, and Opus's are garbled in MP4 and QuickTime.
pub(crate) fn garbles_audio(container: Container, caps: &gst::CapsRef) -> bool {
    matches!(
        (media_type(caps), container),
        ("audio/x-flac", _) | ("audio/x-opus", Container::Mp4 | Container::Mov)
    )
}

/// Matroska's tags get stray backslashes, so the comment also goes in a field that is left alone.
pub(crate) fn set_writing_app(muxer: &gst::Element, comment: &str) {
    if muxer.has_property("writing-app") {
        muxer.set_property("writing-app", comment);
    }
}
