//! From the bytes of one frame to its samples, for each transfer syntax.
//!
//! Every decoder checks the size that its data declares against the tags before it allocates.

mod baseline;
mod jpeg2000;
mod jpeg_ls;
mod lossless;
mod markers;
mod plain;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, bail, ensure};

use super::layout::{Colours, Layout};

/// How the pixel data is coded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    Native,
    Rle,
    /// The data tells which of the JPEG processes it is, and more reliably than the UID.
    Jpeg {
        lossy: bool,
    },
    Jpeg2000,
    /// One stream for all the frames, which GStreamer decodes.
    Video,
}

impl Syntax {
    pub fn compressed(uid: &str) -> Result<Self> {
        let process =
            uid.strip_prefix("1.2.840.10008.1.2.4.").map(|rest| rest.trim_end_matches(".1").parse());
        Ok(match process {
            _ if uid == dicom_dictionary_std::uids::RLE_LOSSLESS => Self::Rle,
            Some(Ok(50_u8 | 51 | 53 | 55)) => Self::Jpeg { lossy: true },
            Some(Ok(57 | 70 | 80 | 81)) => Self::Jpeg { lossy: false },
            Some(Ok(90 | 91)) => Self::Jpeg2000,
            Some(Ok(100..=108)) => Self::Video,
            _ => bail!("the transfer syntax {:.64} is not supported", uid.escape_default().to_string()),
        })
    }

    /// Whether it always loses detail.
    pub fn is_lossy(self) -> bool {
        matches!(self, Self::Jpeg { lossy: true } | Self::Video)
    }

    /// Whether a fragment that begins with these 8 bytes is the first of a frame.
    pub fn starts_frame(self, head: &[u8]) -> bool {
        match self {
            Self::Jpeg { .. } => head.starts_with(markers::START),
            Self::Jpeg2000 => head.starts_with(jpeg2000::START) || head.starts_with(jpeg2000::BOXED),
            Self::Native | Self::Rle | Self::Video => true,
        }
    }
}

/// A decoded frame.
pub(super) struct Samples {
    /// Pixel by pixel. A signed value is in two's complement.
    pub values: Vec<u16>,
    /// As the tags say, unless the compressed data knows better.
    pub colours: Colours,
    /// Whether the compressed data itself shows that detail was lost.
    pub is_lossy: bool,
    pub doubt: Option<&'static str>,
}

pub(super) fn decode(syntax: Syntax, bytes: &[u8], layout: &Layout) -> Result<Samples> {
    let (values, coded, is_lossy) = match syntax {
        Syntax::Native => (plain::native(bytes, layout), *layout, false),
        Syntax::Rle => (plain::rle(bytes, layout)?, *layout, false),
        Syntax::Jpeg2000 => contained(|| jpeg2000::decode(bytes, layout))?,
        Syntax::Jpeg { .. } => {
            let picture = markers::Picture::parse(bytes, layout)?;
            let coded = picture.layout;
            let values = match picture.process {
                markers::LOSSLESS => lossless::decode(&picture, &coded)?,
                markers::JPEG_LS => jpeg_ls::decode(&picture, &coded)?,
                _ => contained(|| baseline::decode(&picture, &coded))?,
            };
            (values, Layout { colours: picture.colours(), ..coded }, picture.is_lossy())
        }
        Syntax::Video => bail!("video is not decoded frame by frame"),
    };
    let doubt = (coded.width != layout.width)
        .then_some("its compressed picture has width and height swapped; it is laid out as the tags say");
    Ok(match coded.samples == layout.samples {
        true => Samples { values, colours: coded.colours, is_lossy, doubt },
        false => Samples {
            values: values.into_iter().flat_map(|grey| [grey; 3]).collect(),
            colours: Colours::Rgb,
            is_lossy,
            doubt,
        },
    })
}

/// The layout of a compressed picture, if it can stand for the one that the tags describe. Some
/// writers swap its sides, or code a picture that has no colour as grey.
fn fit([width, height]: [usize; 2], samples: usize, bits: u32, layout: &Layout) -> Result<Layout> {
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

/// Whether data that lacks its end marker may have lost its end to a hole.
fn ends_in_zeros(bytes: &[u8]) -> bool {
    bytes.ends_with(&[0; 3])
}

pub(super) fn check_sides(width: usize, height: usize, layout: &Layout) -> Result<()> {
    ensure!(
        (width, height) == (layout.width, layout.height),
        "the compressed picture is {width}x{height}, and the tags say {}x{}",
        layout.width,
        layout.height
    );
    Ok(())
}

/// Runs another crate's decoder. If it panics on bad data, that is an error like any other, and
/// nothing is printed. The decoder must not be used after an error.
pub(crate) fn contained<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !QUIET.get() {
                usual(panic);
            }
        }));
    });
    QUIET.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    QUIET.set(false);
    outcome.unwrap_or_else(|_| bail!("the compressed data is malformed"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_decoder_that_panics_gives_an_error() {
        let error = super::contained::<()>(|| panic!("out of bounds")).unwrap_err();
        assert_eq!(error.to_string(), "the compressed data is malformed");
    }
}
