//! YUV4MPEG2. GStreamer 1.22's own elements know neither grey nor deep frames nor the colour
//! range, and take a cut-off frame for the end.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gst_video::{
    VideoChromaSite, VideoColorRange, VideoFieldOrder, VideoFormat, VideoInfo, VideoInterlaceMode,
};

use crate::error::Damaged;
use crate::frame::convert::with_range;
use crate::frame::rate::{DEFAULT_FPS, as_f64};
use crate::frame::{ClipFrame, FramePool, MappedFrame, begin_info, write_packed};
use crate::source::{ClipMetadata, Source};

pub(crate) const MAGIC: &[u8] = b"YUV4MPEG2 ";
const LONGEST_LINE: u64 = 4096;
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

pub(crate) struct Reader {
    /// Its buffer serves the frames' headers and padded rows. A large plane bypasses it.
    file: BufReader<File>,
    pool: FramePool,
    info: VideoInfo,
    frames: u64,
}

fn read_line(file: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    file.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

fn parse_header(line: &str) -> Result<VideoInfo> {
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

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let info = parse_header(&read_line(&mut file)?)?;
        Ok(Self { file, pool: FramePool::new(&info)?, info, frames: 0 })
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let marker = read_line(&mut self.file)?;
        if marker.is_empty() {
            return Ok(None);
        }
        // A clock of 64 bits runs out after 584 years.
        let seconds = (self.frames + 1) as f64 / as_f64(self.info.fps());
        ensure!(seconds < 1e9, "its Y4M header gives an impossibly low frame rate");
        let damaged = || Damaged(format!("the file is truncated or damaged at frame {}", self.frames));
        ensure!(marker.starts_with("FRAME") && marker.ends_with('\n'), damaged());
        let pixels = self.pool.read_packed(&mut self.file).map_err(|_| damaged())?;
        self.frames += 1;
        Ok(Some(ClipFrame::regular(pixels, self.frames - 1)))
    }

    fn metadata(&self) -> ClipMetadata {
        let frames =
            self.file.get_ref().metadata().map_or(0, |file| file.len()) as f64 / self.info.size() as f64;
        let seconds = frames / as_f64(self.info.fps());
        ClipMetadata {
            duration: gst::ClockTime::try_from_seconds_f64(seconds).ok(),
            is_lossless: true,
            ..ClipMetadata::default()
        }
    }
}

pub(crate) struct Writer {
    file: BufWriter<File>,
    info: VideoInfo,
    comment: String,
}

impl Writer {
    /// The format of `info` is one of [`formats`]. A file that is there keeps its space until the end.
    pub fn create(path: &Path, info: &VideoInfo, comment: &str) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let (file, info) = (BufWriter::new(file), info.clone());
        let comment = comment.chars().map(|c| if c.is_ascii_graphic() { c } else { '_' }).collect();
        let mut writer = Self { file, info, comment };
        writer.write_header(writer.info.fps())?;
        Ok(writer)
    }

    /// Always of one length, so that it can be written again. The comment gets the room that is left.
    fn write_header(&mut self, fps: gst::Fraction) -> Result<()> {
        let (info, par) = (&self.info, self.info.par());
        let fits = |site: Option<VideoChromaSite>| site.is_none_or(|site| site == info.chroma_site());
        let space = COLOUR_SPACES.iter().find(|space| space.1 == info.format() && fits(space.2));
        let interlacing = match (info.interlace_mode(), info.field_order()) {
            (VideoInterlaceMode::Interleaved, VideoFieldOrder::BottomFieldFirst) => 'b',
            (VideoInterlaceMode::Interleaved, _) => 't',
            _ => 'p',
        };
        let range =
            if info.colorimetry().range() == VideoColorRange::Range16_235 { "LIMITED" } else { "FULL" };
        let fields = [
            format!("YUV4MPEG2 W{} H{} F{}:{}", info.width(), info.height(), fps.numer(), fps.denom()),
            format!("I{interlacing} A{}:{}", par.numer(), par.denom()),
            format!("C{} XCOLORRANGE={range}", space.context("Y4M cannot hold this pixel format")?.0),
        ]
        .join(" ");
        ensure!(fields.len() <= HEADER_LEN, "the frame rate and pixel aspect do not fit a Y4M header");
        Ok(writeln!(self.file, "{:_<HEADER_LEN$.HEADER_LEN$}", format!("{fields} X{}", self.comment))?)
    }

    pub fn write(&mut self, pixels: &MappedFrame) -> Result<()> {
        self.file.write_all(b"FRAME\n")?;
        write_packed(pixels, &mut self.file)
    }

    /// `fps` replaces the rate that the header states.
    pub fn finish(mut self, fps: Option<gst::Fraction>) -> Result<()> {
        let len = self.file.stream_position()?;
        if self.file.get_ref().metadata()?.len() > len {
            self.file.get_ref().set_len(len)?;
        }
        if let Some(fps) = fps {
            self.file.rewind()?;
            self.write_header(fps)?;
        }
        Ok(self.file.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use despeckle_mutants as mutants;

    use super::*;

    #[test]
    fn a_damaged_header_is_refused_or_describes_a_frame_that_the_engine_takes() {
        gst::init().unwrap();
        let sound = "YUV4MPEG2 W641 H479 F30000:1001 It A10:11 C420p10 XCOLORRANGE=FULL\n";
        let accepted = mutants::of_text(sound).filter_map(|header| parse_header(&header).ok());
        let usable = |info: &VideoInfo| {
            assert!(despeckle_engine::Format::try_from(info).is_ok() && as_f64(info.fps()) > 0.0)
        };
        assert!(accepted.inspect(usable).count() > 100);
    }
}
