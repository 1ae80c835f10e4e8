//! A user's `gst:PIPELINE`, joined to our appsink or appsrc.

use anyhow::{Context, Result, ensure};
use gst::prelude::*;

/// The name of the element at the open end.
const CONVERTER: &str = "despeckle-joint";

/// A bin with one pad of direction `open_end`. It converts formats there when it has to.
pub(super) fn parse(description: &str, open_end: gst::PadDirection) -> Result<gst::Element> {
    ensure!(!description.trim().is_empty(), "the pipeline is empty");
    let convert = format!("videoconvert name={CONVERTER} dither=none");
    // With the converter inside the description, the parser links to pads that appear only later.
    let (whole, pad) = match open_end {
        gst::PadDirection::Src => (format!("{description} ! {convert}"), "src"),
        _ => (format!("{convert} ! {description}"), "sink"),
    };
    let bin = gst::parse::bin_from_description_full(&whole, false, None, gst::ParseFlags::FATAL_ERRORS)
        .context("the pipeline")?;
    let bin = bin.downcast::<gst::Bin>().ok().context("the pipeline is no bin")?;
    let converter = bin
        .by_name(CONVERTER)
        .and_then(|converter| converter.static_pad(pad))
        .context("the pipeline has no open end")?;
    bin.add_pad(&gst::GhostPad::with_target(&converter)?)?;
    Ok(bin.upcast())
}
