//! Checks on compressed data that the decoders share.

use anyhow::{Result, ensure};

use crate::formats::dicom::layout::Layout;

/// The layout of a compressed picture, if it can stand for the one that the tags describe. Some
/// writers swap its sides, or code a picture that has no colour as grey.
pub(super) fn fit([width, height]: [usize; 2], samples: usize, bits: u32, layout: &Layout) -> Result<Layout> {
    if (height, width) != (layout.width, layout.height) {
        check_sides(width, height, layout)?;
    }
    ensure!(
        (samples, layout.samples) != (3, 1),
        "the compressed picture is in colour, and the tags say grey"
    );
    let allocated = 8 * layout.sample_bytes as u32;
    ensure!(
        (samples == layout.samples || samples == 1) && (1..=allocated).contains(&bits),
        "a compressed pixel has {samples} samples of {bits} bits, and the tags say {} of {allocated}",
        layout.samples
    );
    Ok(Layout { width, height, samples, ..*layout })
}

/// Whether data that lacks its end marker may have lost its end to a corrupt span.
pub(super) fn ends_in_zeros(bytes: &[u8]) -> bool {
    bytes.ends_with(&[0; 3])
}

pub(in crate::formats::dicom) fn check_sides(width: usize, height: usize, layout: &Layout) -> Result<()> {
    ensure!(
        (width, height) == (layout.width, layout.height),
        "the compressed picture is {width}x{height}, and the tags say {}x{}",
        layout.width,
        layout.height
    );
    Ok(())
}
