//! From the bytes of one frame to its samples, for each transfer syntax.
//!
//! Every decoder checks the size that its data declares against the tags before it allocates.

mod baseline;
mod checks;
mod jpeg2000;
mod jpeg_ls;
mod lossless;
mod markers;
mod plain;

use anyhow::{Result, bail};

pub(super) use self::checks::check_sides;
use super::layout::{Layout, Photometric};
use super::syntax::TransferSyntax;
use crate::error::catch_panic;

/// A decoded frame.
pub(super) struct Samples {
    /// Pixel by pixel. A signed value is in two's complement.
    pub values: Vec<u16>,
    /// As the tags say, unless the compressed data knows better.
    pub colours: Photometric,
    /// Whether the compressed data itself shows that detail was lost.
    pub is_lossy: bool,
    pub warning: Option<&'static str>,
}

pub(super) fn decode(syntax: TransferSyntax, bytes: &[u8], layout: &Layout) -> Result<Samples> {
    let (values, coded, is_lossy) = match syntax {
        TransferSyntax::Native => (plain::native(bytes, layout), *layout, false),
        TransferSyntax::Rle => (plain::rle(bytes, layout)?, *layout, false),
        TransferSyntax::Jpeg2000 => catch_panic(|| jpeg2000::decode(bytes, layout))?,
        TransferSyntax::Jpeg { .. } => {
            let picture = markers::Picture::parse(bytes, layout)?;
            let coded = picture.layout;
            let values = match picture.process {
                markers::LOSSLESS => lossless::decode(&picture, &coded)?,
                markers::JPEG_LS => jpeg_ls::decode(&picture, &coded)?,
                _ => catch_panic(|| baseline::decode(&picture, &coded))?,
            };
            (values, Layout { colours: picture.colours(), ..coded }, picture.is_lossy())
        }
        TransferSyntax::Video => bail!("video is not decoded frame by frame"),
    };
    let warning = (coded.width != layout.width)
        .then_some("its compressed picture has width and height swapped; it is laid out as the tags say");
    Ok(match coded.samples == layout.samples {
        true => Samples { values, colours: coded.colours, is_lossy, warning },
        false => Samples {
            values: values.into_iter().flat_map(|grey| [grey; 3]).collect(),
            colours: Photometric::Rgb,
            is_lossy,
            warning,
        },
    })
}

/// Whether a fragment that begins with these 8 bytes is the first of a frame.
pub(super) fn starts_frame(syntax: TransferSyntax, head: &[u8]) -> bool {
    match syntax {
        TransferSyntax::Jpeg { .. } => head.starts_with(markers::START),
        TransferSyntax::Jpeg2000 => head.starts_with(jpeg2000::START) || head.starts_with(jpeg2000::BOXED),
        TransferSyntax::Native | TransferSyntax::Rle | TransferSyntax::Video => true,
    }
}
