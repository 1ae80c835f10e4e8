//! Changes of pixel format, for outputs that cannot hold the input's.

use anyhow::{Context, Result};
use despeckle_engine::frame::Frame;
use gst_video::prelude::*;
use gst_video::{
    VideoColorMatrix, VideoColorRange, VideoColorimetry, VideoConverter, VideoConverterConfig,
    VideoDitherMethod, VideoFormat, VideoFormatInfo, VideoInfo, VideoInfoBuilder,
};

use super::clip_frame::ClipFrame;
use super::mapped::{MappedFrame, PlaneShape, blank, from_packed};

/// Describes a frame of another format or size that is otherwise like `info`.
pub fn like<'a>(info: &VideoInfo, format: VideoFormat, width: u32, height: u32) -> VideoInfoBuilder<'a> {
    let builder = VideoInfo::builder(format, width, height).fps(info.fps()).par(info.par());
    let builder = builder.interlace_mode(info.interlace_mode()).field_order(info.field_order());
    builder.chroma_site_if(info.chroma_site(), info.is_yuv())
}

pub(crate) fn with_range(info: &VideoInfo, range: VideoColorRange) -> Result<VideoInfo> {
    let old = info.colorimetry();
    let colours = VideoColorimetry::new(range, old.matrix(), old.transfer(), old.primaries());
    Ok(like(info, info.format(), info.width(), info.height()).colorimetry(&colours).build()?)
}

/// What converting from `from` to `to` loses, the gravest first, then what it wastes.
fn cost(from: VideoFormat, to: VideoFormat) -> ([bool; 4], [u32; 4]) {
    let (from, to) = (VideoFormatInfo::from_format(from), VideoFormatInfo::from_format(to));
    let halvings =
        |info: &VideoFormatInfo| if info.is_gray() { [9, 9] } else { [info.w_sub()[1], info.h_sub()[1]] };
    let ([from_x, from_y], [to_x, to_y]) = (halvings(&from), halvings(&to));
    let losses = [
        to.is_gray() && !from.is_gray(),
        to.is_rgb() != from.is_rgb(),
        to.depth()[0] < from.depth()[0] || to_x > from_x || to_y > from_y,
        from.has_alpha() && !to.has_alpha(),
    ];
    let depth = to.depth()[0].abs_diff(from.depth()[0]);
    (
        losses,
        [
            depth,
            from_x.abs_diff(to_x) + from_y.abs_diff(to_y),
            to.n_components(),
            (to.format() != from.format()).into(),
        ],
    )
}

/// The one of `offered` that keeps the most of `from`, and whether it keeps everything.
pub fn nearest(from: VideoFormat, offered: &[VideoFormat]) -> Result<(VideoFormat, bool)> {
    let best =
        offered.iter().copied().min_by_key(|&to| cost(from, to)).context("no pixel format is on offer")?;
    Ok((best, cost(from, best).0 == [false; 4]))
}

/// Brings 16-bit grey to 8 bits by the range that it uses; its top byte alone may be near black.
pub fn at_most_8_bit_grey(mut frame: ClipFrame) -> Result<MappedFrame> {
    let info = frame.info().clone();
    if !info.is_gray() || info.format() == VideoFormat::Gray8 {
        return Ok(frame.pixels);
    }
    grey_levels(&mut frame)
}

fn grey_levels(frame: &mut ClipFrame) -> Result<MappedFrame> {
    let info = frame.info().clone();
    let grey: Vec<u8> =
        frame.picture()?.plane.to_grey().into_iter().map(|level| (level + 0.5) as u8).collect();
    from_packed(&like(&info, VideoFormat::Gray8, info.width(), info.height()).build()?, &grey[..])
}

/// Keeps the range and the matrix, unless one side is RGB and the other is not.
pub fn to(pixels: MappedFrame, format: VideoFormat) -> Result<MappedFrame> {
    let from = pixels.info();
    if from.format() == format {
        return Ok(pixels);
    }
    let plain = like(from, format, from.width(), from.height()).build()?;
    let mut config = VideoConverterConfig::new();
    config.set_dither_method(VideoDitherMethod::None);
    let to = if plain.is_rgb() == from.is_rgb() {
        config.set_matrix_mode(gst_video::VideoMatrixMode::None);
        let colours =
            if from.is_gray() { with_range(&plain, from.colorimetry().range())? } else { from.clone() }
                .colorimetry();
        like(from, format, from.width(), from.height()).colorimetry(&colours).build()?
    } else {
        plain
    };
    // A new converter each time: a used one repeats its last picture when that is only a row high.
    let mut converted = blank(&to)?;
    VideoConverter::new(from, &to, Some(config))?
        .frame_ref(&pixels.as_video_frame_ref(), &mut converted.as_mut_video_frame_ref());
    Ok(converted)
}

/// To grey or RGB, as stills hold them.
pub fn to_full_range(pixels: MappedFrame, format: VideoFormat) -> Result<MappedFrame> {
    let limited = pixels.info().colorimetry().range() == VideoColorRange::Range16_235;
    match format {
        VideoFormat::Gray8 if limited => grey_levels(&mut ClipFrame::regular(pixels, 0)),
        VideoFormat::Rgb if pixels.info().is_yuv() => yuv_to_rgb(&to(pixels, VideoFormat::Y444)?, limited),
        _ => to(pixels, format),
    }
}

/// GStreamer's own 8-bit matrix is off by up to 3 levels, and tints grey.
fn yuv_to_rgb(yuv: &MappedFrame, limited: bool) -> Result<MappedFrame> {
    let info = yuv.info();
    let (kr, kb) = info.colorimetry().matrix().kr_kb().or_else(|_| VideoColorMatrix::Bt601.kr_kb())?;
    let (kr, kb) = (kr as f32, kb as f32);
    let (black, luma_gain, chroma_gain) =
        if limited { (16.0, 255.0 / 219.0, 255.0 / 224.0) } else { (0.0, 1.0, 1.0) };
    let mut rgb = blank(&like(info, VideoFormat::Rgb, info.width(), info.height()).build()?)?;
    let (planes, target) = (PlaneShape::all(yuv), PlaneShape::all(&rgb)[0]);
    for (rgb, y, u, v) in itertools::izip!(
        target.rows_mut(&mut rgb)?,
        planes[0].rows(yuv)?,
        planes[1].rows(yuv)?,
        planes[2].rows(yuv)?
    ) {
        for (rgb, &y, &u, &v) in itertools::izip!(rgb.as_chunks_mut::<3>().0, y, u, v) {
            let [blue, red] = [(u, kb), (v, kr)]
                .map(|(chroma, k)| (f32::from(chroma) - 128.0) * chroma_gain * 2.0 * (1.0 - k));
            let green = -(kr * red + kb * blue) / (1.0 - kr - kb);
            *rgb = [red, green, blue]
                .map(|difference| ((f32::from(y) - black) * luma_gain + difference + 0.5) as u8);
        }
    }
    Ok(rgb)
}
