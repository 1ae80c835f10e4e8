//! Gives the frames of a Y4M file or pipe.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use gst_video::VideoInfo;
use itertools::Either;

use super::header;
use crate::error::Damaged;
use crate::frame::rate::as_f64;
use crate::frame::{ClipFrame, FramePool};
use crate::pipe::Pipe;
use crate::source::{ClipMetadata, Source};

const LONGEST_LINE: u64 = 4096;
/// A writer that has more frames ready sends the next within this time.
const PAUSE: Duration = Duration::from_millis(2);

pub(crate) struct Reader {
    /// Its buffer serves the frames' headers and padded rows. A large plane bypasses it.
    input: BufReader<Either<File, Pipe>>,
    pool: FramePool,
    info: VideoInfo,
    frames: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(Either::Left(File::open(path)?))
    }

    pub fn open_pipe(path: &Path) -> Result<Self> {
        Self::new(Either::Right(Pipe::open_input(path)?))
    }

    fn new(input: Either<File, Pipe>) -> Result<Self> {
        let mut input = BufReader::new(input);
        let line = read_line(&mut input)?;
        ensure!(!line.is_empty(), "the pipe is empty");
        ensure!(
            line.as_bytes().starts_with(header::MAGIC),
            "a pipe must carry Y4M, as from ffmpeg -f yuv4mpegpipe"
        );
        let info = header::parse(&line)?;
        Ok(Self { input, pool: FramePool::new(&info)?, info, frames: 0 })
    }
}

fn read_line(input: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    input.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let marker = read_line(&mut self.input)?;
        if marker.is_empty() {
            return Ok(None);
        }
        // A clock of 64 bits runs out after 584 years.
        let seconds = (self.frames + 1) as f64 / as_f64(self.info.fps());
        ensure!(seconds < 1e9, "its Y4M header gives an impossibly low frame rate");
        let kind = if self.input.get_ref().is_left() { "file" } else { "stream" };
        let damaged = || Damaged(format!("the {kind} is truncated or damaged at frame {}", self.frames));
        ensure!(marker.starts_with("FRAME") && marker.ends_with('\n'), damaged());
        let pixels = self.pool.read_packed(&mut self.input).map_err(|_| damaged())?;
        self.frames += 1;
        Ok(Some(ClipFrame::regular(pixels, self.frames - 1)))
    }

    fn metadata(&self) -> ClipMetadata {
        let bytes = self.input.get_ref().as_ref().left().and_then(|file| Some(file.metadata().ok()?.len()));
        let seconds = bytes.map(|bytes| bytes as f64 / self.info.size() as f64 / as_f64(self.info.fps()));
        ClipMetadata {
            duration: seconds.and_then(|seconds| gst::ClockTime::try_from_seconds_f64(seconds).ok()),
            is_lossless: true,
            ..ClipMetadata::default()
        }
    }

    fn is_paused(&self) -> bool {
        let pipe = self.input.get_ref().as_ref().right();
        self.input.buffer().is_empty() && pipe.is_some_and(|pipe| !pipe.is_readable(PAUSE))
    }
}
