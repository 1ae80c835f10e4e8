//! The line that begins a stream, and describes its frames.

use anyhow::{Context, Result, bail, ensure};
use gst_video::{
    VideoChromaSite, VideoColorRange, VideoFieldOrder, VideoFormat, VideoInfo, VideoInterlaceMode,
};

use crate::frame::begin_info;
use crate::frame::convert::with_range;
use crate::frame::rate::DEFAULT_FPS;

pub(crate) const MAGIC: &[u8] = b"YUV4MPEG2 ";
/// The longest header that FFmpeg 5 reads.
const HEADER_LEN: usize = 95;

/// For writing, the first entry that fits is used.
const COLOUR_SPACES: &[(&str, VideoFormat, Option<VideoChromaSite>)] = &[
    ("420mpeg2", VideoFormat::I420, Some(VideoChromaSite::MPEG2)),
    ("420paldv", VideoFormat::I420, Some(VideoChromaSite::DV)),
    ("420jpeg", VideoFormat::I420, None),
    ("420", VideoFormat::I420, None),
    ("411", VideoFormat::Y41b, None),
    ("422", VideoFormat::Y42b, None),
    ("444", VideoFormat::Y444, None),
    ("mono", VideoFormat::Gray8, None),
    ("mono16", VideoFormat::Gray16Le, None),
    ("mono12", VideoFormat::Gray16Le, None),
    ("mono10", VideoFormat::Gray16Le, None),
    ("420p10", VideoFormat::I42010le, None),
    ("422p10", VideoFormat::I42210le, None),
    ("444p10", VideoFormat::Y44410le, None),
    ("420p12", VideoFormat::I42012le, None),
    ("422p12", VideoFormat::I42212le, None),
    ("444p12", VideoFormat::Y44412le, None),
];

pub(crate) fn formats() -> Vec<VideoFormat> {
    COLOUR_SPACES.iter().map(|space| space.1).collect()
}

pub(super) fn parse(line: &str) -> Result<VideoInfo> {
    ensure!(line.ends_with('\n'), "its Y4M header is truncated");
    let field = |key: &str| line.split_whitespace().skip(1).find_map(|word| word.strip_prefix(key));
    let side = |key| field(key).and_then(|text| text.parse().ok()).context("its Y4M header gives no size");
    let ratio = |key| {
        let (top, bottom) = field(key)?.split_once(':')?;
        Some((top.parse().ok()?, bottom.parse().ok()?))
            .filter(|&(top, bottom): &(i32, i32)| top > 0 && bottom > 0)
    };
    let name = field("C").unwrap_or("420");
    let Some(&(_, format, site)) = COLOUR_SPACES.iter().find(|space| space.0 == name) else {
        bail!("the Y4M colour space '{name}' is not supported");
    };
    let mut info = begin_info(format, side("W")?, side("H")?)?
        .fps(ratio("F").unwrap_or(DEFAULT_FPS))
        .par(ratio("A").unwrap_or((1, 1)))
        .chroma_site(site.unwrap_or(VideoChromaSite::JPEG));
    if let Some(order @ ("t" | "b")) = field("I") {
        let order =
            if order == "t" { VideoFieldOrder::TopFieldFirst } else { VideoFieldOrder::BottomFieldFirst };
        info = info.interlace_mode(VideoInterlaceMode::Interleaved).field_order(order);
    }
    let info = info.build()?;
    match field("XCOLORRANGE=") {
        Some("FULL") => with_range(&info, VideoColorRange::Range0_255),
        Some("LIMITED") => with_range(&info, VideoColorRange::Range16_235),
        _ => Ok(info),
    }
}

/// Always of one length, so that it can be written again. The comment gets the room that is left.
pub(super) fn print(info: &VideoInfo, fps: gst::Fraction, comment: &str) -> Result<String> {
    let par = info.par();
    let fits = |site: Option<VideoChromaSite>| site.is_none_or(|site| site == info.chroma_site());
    let space = COLOUR_SPACES.iter().find(|space| space.1 == info.format() && fits(space.2));
    let interlacing = match (info.interlace_mode(), info.field_order()) {
        (VideoInterlaceMode::Interleaved, VideoFieldOrder::BottomFieldFirst) => 'b',
        (VideoInterlaceMode::Interleaved, _) => 't',
        _ => 'p',
    };
    let range = if info.colorimetry().range() == VideoColorRange::Range16_235 { "LIMITED" } else { "FULL" };
    let fields = [
        format!("YUV4MPEG2 W{} H{} F{}:{}", info.width(), info.height(), fps.numer(), fps.denom()),
        format!("I{interlacing} A{}:{}", par.numer(), par.denom()),
        format!("C{} XCOLORRANGE={range}", space.context("Y4M cannot hold this pixel format")?.0),
    ]
    .join(" ");
    ensure!(fields.len() <= HEADER_LEN, "the frame rate and pixel aspect do not fit a Y4M header");
    let comment = comment.replace(|c: char| !c.is_ascii_graphic(), "_");
    Ok(format!("{:_<HEADER_LEN$.HEADER_LEN$}\n", format!("{fields} X{comment}")))
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;
    use crate::frame::rate::as_f64;

    #[test]
    fn a_damaged_header_is_refused_or_describes_a_frame_that_the_engine_takes() {
        gst::init().unwrap();
        let sound = "YUV4MPEG2 W641 H479 F30000:1001 It A10:11 C420p10 XCOLORRANGE=FULL\n";
        let accepted = mutants::of_text(sound).filter_map(|header| parse(&header).ok());
        let usable = |info: &VideoInfo| {
            assert!(despeckle_engine::Format::try_from(info).is_ok() && as_f64(info.fps()) > 0.0)
        };
        assert!(accepted.inspect(usable).count() > 100);
    }
}
