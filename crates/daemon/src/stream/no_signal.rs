//! The "no signal" image.

use anyhow::Result;
use despeckle_media as media;
use despeckle_media::convert;
use gst_video::{VideoFormat, VideoInfo};

use crate::frame::LiveFrame;

const LETTERING: [&str; 7] = [
    "#   #  ###      #### ###  ###  #   #  ###  #    ",
    "##  # #   #    #      #  #   # ##  # #   # #    ",
    "##  # #   #    #      #  #     ##  # #   # #    ",
    "# # # #   #     ###   #  # ### # # # ##### #    ",
    "#  ## #   #        #  #  #   # #  ## #   # #    ",
    "#  ## #   #        #  #  #   # #  ## #   # #    ",
    "#   #  ###     ####  ###  ###  #   # #   # #####",
];
const BACKGROUND: u8 = 32;
const INK: u8 = 220;

/// In the size and format of `like`, so that sinks go on as they are. Without one, 640x480 grey.
pub(super) fn draw(like: Option<&LiveFrame>) -> Result<LiveFrame> {
    let info = like
        .map(|like| VideoInfo::clone(&like.info))
        .map_or_else(|| VideoInfo::builder(VideoFormat::Gray8, 640, 480).build(), Ok)?;
    let (width, height) = (info.width() as usize, info.height() as usize);
    let (columns, rows) = (LETTERING[0].len(), LETTERING.len());
    let scale = (width / (2 * columns)).min(height / (2 * rows)).max(1);
    let cell = |at: usize, side: usize, cells: usize| {
        (at + cells * scale / 2).checked_sub(side / 2).map(|at| at / scale)
    };
    let inked = |x, y| {
        Some(*LETTERING.get(cell(y, height, rows)?)?.as_bytes().get(cell(x, width, columns)?)? == b'#')
    };
    let grey: Vec<u8> = itertools::iproduct!(0..height, 0..width)
        .map(|(y, x)| if inked(x, y) == Some(true) { INK } else { BACKGROUND })
        .collect();

    let drawn = media::from_packed(
        &VideoInfo::builder(VideoFormat::Gray8, info.width(), info.height()).build()?,
        &grey[..],
    )?;
    let buffer = convert::to(drawn, info.format())?.into_buffer();
    Ok(LiveFrame { buffer, info: info.into(), range: None, envelope: None })
}
