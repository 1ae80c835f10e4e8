//! YUV4MPEG2. GStreamer 1.22's own elements know neither grey nor deep frames nor the colour
//! range, and take a cut-off frame for the end.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gst_video::{
    VideoChromaSite, VideoColorRange, VideoFieldOrder, VideoFormat, VideoInfo, VideoInterlaceMode,
};

use super::convert::with_range;
use super::reader::{DEFAULT_FPS, Facts, Source};
use super::truncation::Damaged;
use super::{Pixels, Shot};

pub(super) const MAGIC: &[u8] = b"YUV4MPEG2 ";
const LONGEST_LINE: u64 = 4096;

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

pub(super) fn formats() -> Vec<VideoFormat> {
    COLOUR_SPACES.iter().map(|space| space.1).collect()
}

pub(super) struct Reader {
    file: BufReader<File>,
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
    let mut info = super::video_info(format, side("W")?, side("H")?)?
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
        Ok(Self { info: parse_header(&read_line(&mut file)?)?, file, frames: 0 })
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<Shot>> {
        let marker = read_line(&mut self.file)?;
        if marker.is_empty() {
            return Ok(None);
        }
        let damaged = || Damaged(format!("the file is truncated or damaged at frame {}", self.frames));
        ensure!(marker.starts_with("FRAME") && marker.ends_with('\n'), damaged());
        let pixels = super::from_packed(&self.info, &mut self.file).map_err(|_| damaged())?;
        self.frames += 1;
        Ok(Some(Shot::regular(pixels, self.frames - 1)))
    }

    fn facts(&self) -> Facts {
        let frames =
            self.file.get_ref().metadata().map_or(0, |file| file.len()) as f64 / self.info.size() as f64;
        let seconds = frames * f64::from(self.info.fps().denom()) / f64::from(self.info.fps().numer());
        Facts { duration: gst::ClockTime::try_from_seconds_f64(seconds).ok(), ..Facts::default() }
    }
}

pub(super) struct Writer(BufWriter<File>);

impl Writer {
    /// The format in `info` is one of [`formats`].
    pub fn create(path: &Path, info: &VideoInfo, comment: &str) -> Result<Self> {
        let fits = |site: Option<VideoChromaSite>| site.is_none_or(|site| site == info.chroma_site());
        let space = COLOUR_SPACES.iter().find(|space| space.1 == info.format() && fits(space.2));
        let interlacing = match (info.interlace_mode(), info.field_order()) {
            (VideoInterlaceMode::Interleaved, VideoFieldOrder::BottomFieldFirst) => 'b',
            (VideoInterlaceMode::Interleaved, _) => 't',
            _ => 'p',
        };
        let range =
            if info.colorimetry().range() == VideoColorRange::Range16_235 { "LIMITED" } else { "FULL" };
        let (fps, par) = (info.fps(), info.par());
        let header = format!(
            "YUV4MPEG2 W{} H{} F{}:{} I{interlacing} A{}:{} C{} XCOLORRANGE={range}",
            info.width(),
            info.height(),
            fps.numer(),
            fps.denom(),
            par.numer(),
            par.denom(),
            space.context("Y4M cannot hold this pixel format")?.0,
        );
        // FFmpeg refuses a header of more than 96 bytes, and a frame's line of more than 80, so
        // the comment is cut to what room is left.
        let comment: String = comment.chars().map(|c| if c.is_ascii_graphic() { c } else { '_' }).collect();
        let line = format!("{header} X{comment}");
        let mut file = BufWriter::new(File::create(path)?);
        writeln!(file, "{}", &line[..line.len().min(header.len().max(95))].trim_end())?;
        Ok(Self(file))
    }

    pub fn write(&mut self, pixels: &Pixels) -> Result<()> {
        self.0.write_all(b"FRAME\n")?;
        super::write_packed(pixels, &mut self.0)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}
