//! Writes frames to a Y4M file or pipe.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use gst_video::VideoInfo;
use itertools::Either;

use super::header;
use crate::frame::{MappedFrame, write_packed};
use crate::pipe::Pipe;

/// The frames' format is one of [`formats`](super::formats).
pub(crate) struct Writer {
    output: BufWriter<Either<File, Pipe>>,
    info: VideoInfo,
    comment: String,
}

impl Writer {
    /// A file that is there keeps its space until the end.
    pub fn create(path: &Path, info: &VideoInfo, comment: &str) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        Self::new(Either::Left(file), info, comment)
    }

    pub fn open_pipe(path: &Path, info: &VideoInfo, comment: &str) -> Result<Self> {
        Self::new(Either::Right(Pipe::open_output(path)?), info, comment)
    }

    fn new(output: Either<File, Pipe>, info: &VideoInfo, comment: &str) -> Result<Self> {
        let mut output = BufWriter::new(output);
        output.write_all(header::print(info, info.fps(), comment)?.as_bytes())?;
        Ok(Self { output, info: info.clone(), comment: comment.to_owned() })
    }

    pub fn write(&mut self, pixels: &MappedFrame) -> Result<()> {
        self.output.write_all(b"FRAME\n")?;
        write_packed(pixels, &mut self.output)?;
        // A pipe's reader is waiting for it.
        if self.output.get_ref().is_right() {
            self.output.flush()?;
        }
        Ok(())
    }

    /// `fps` replaces the rate that a file's header states. A pipe's is gone.
    pub fn finish(mut self, fps: Option<gst::Fraction>) -> Result<()> {
        self.output.flush()?;
        let Either::Left(file) = self.output.get_mut() else { return Ok(()) };
        let len = file.stream_position()?;
        if file.metadata()?.len() > len {
            file.set_len(len)?;
        }
        if let Some(fps) = fps {
            file.write_all_at(header::print(&self.info, fps, &self.comment)?.as_bytes(), 0)?;
        }
        Ok(())
    }
}
