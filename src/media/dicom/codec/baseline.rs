//! Lossy JPEG of 8 bits.

use anyhow::{Context, Result, anyhow, ensure};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Samples;
use super::markers::{APP0, Picture};
use crate::media::dicom::layout::{Colours, Layout};

pub(super) fn decode(picture: &Picture<'_>, layout: &Layout) -> Result<Samples> {
    ensure!(picture.bits == 8, "lossy JPEG of {} bits is not supported, only of 8", picture.bits);
    let explain = |error| anyhow!("the JPEG data is malformed: {}", format!("{error}").trim());
    // Strictness catches damaged scans. It would also refuse sloppy notes, so those are left out.
    let options = DecoderOptions::default().set_strict_mode(true);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(picture.bare()), options);
    decoder.decode_headers().map_err(explain)?;
    // The components are wanted as they are. The decoder's guess at their meaning ignores the tags.
    let stored = decoder.input_colorspace().context("the JPEG data has no header")?;
    decoder.set_options(options.jpeg_set_out_colorspace(stored));
    let values = decoder.decode().map_err(explain)?;
    ensure!(values.len() == layout.pixels() * layout.samples, "the JPEG data is of an unknown colour space");
    Ok(Samples { values: values.into_iter().map(u16::from).collect(), colours: colours(picture, layout) })
}

/// Many files are labelled with the colours that went into the encoder, not those that came out.
fn colours(picture: &Picture<'_>, layout: &Layout) -> Colours {
    let names = picture.components.iter().map(|component| component[0].to_ascii_uppercase());
    let is_jfif =
        picture.segments.iter().any(|segment| segment.marker == APP0 && segment.body.starts_with(b"JFIF"));
    match layout.colours {
        _ if names.eq(*b"RGB") => Colours::Rgb,
        Colours::Rgb if is_jfif || picture.is_subsampled() => Colours::Ybr { limited: false },
        colours => colours,
    }
}
