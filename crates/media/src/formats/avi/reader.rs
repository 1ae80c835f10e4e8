//! Reads the frames of an AVI of uncompressed bitmaps.

use std::fs::File;
use std::io;

use anyhow::{Context, Result, bail};
use despeckle_system::interrupt;
use gst::ClockTime;
use gst_video::{VideoFormat, VideoInfo};

use super::bitmap::Bitmap;
use crate::error::Damaged;
use crate::file::find;
use crate::frame::rate::{DEFAULT_FPS, as_f64, time_of};
use crate::frame::{ClipFrame, begin_info, convert};
use crate::gaps::describe;
use crate::source::{ClipMetadata, Source};
use crate::structure::avi::{Chunk, end_of_frames, word};

/// Enough for any header, and for a palette after it.
const LONGEST_HEADER: usize = 2048;

/// The chunks `strh`, `strf` and `vprp` of one stream.
#[derive(Default)]
struct Stream {
    header: Vec<u8>,
    format: Vec<u8>,
    properties: Vec<u8>,
}

pub(crate) struct Reader {
    file: File,
    len: u64,
    bitmap: Bitmap,
    info: VideoInfo,
    metadata: ClipMetadata,
    /// The two digits that begin the ids of the stream's chunks.
    number: [u8; 2],
    at: u64,
    frames_end: u64,
    /// The periods that have passed. A chunk that is empty leaves a gap in time.
    ticks: u64,
    frames: u64,
    lost: Vec<ClockTime>,
}

impl Reader {
    /// `None` if the first video stream is of another kind.
    pub fn open(file: File) -> Result<Option<Self>> {
        let (len, mut at, mut streams) = (file.metadata()?.len(), 0, Vec::<Stream>::new());
        loop {
            let Ok(Some(chunk)) = Chunk::read(&file, at) else { return Ok(None) };
            let Ok(bytes) = chunk.bytes(&file, LONGEST_HEADER) else { return Ok(None) };
            // A stream's number has two digits.
            let has_room = streams.len() < 100;
            match (&chunk.id, streams.last_mut()) {
                (b"LIST", _) if bytes == b"movi" => break,
                (b"strh", _) if has_room => streams.push(Stream { header: bytes, ..Stream::default() }),
                (b"strf", Some(stream)) => stream.format = bytes,
                (b"vprp", Some(stream)) => stream.properties = bytes,
                _ => {}
            }
            at = chunk.end();
        }
        let count = |kind: &[u8]| streams.iter().filter(|stream| stream.header.starts_with(kind)).count();
        let video = streams.iter().enumerate().find(|stream| stream.1.header.starts_with(b"vids"));
        let Some(((index, stream), bitmap)) =
            video.zip(video.and_then(|video| Bitmap::parse(&video.1.format)))
        else {
            return Ok(None);
        };

        let fraction = |over: u64, under: u64| {
            let terms = i32::try_from(over).ok().zip(i32::try_from(under).ok());
            terms.filter(|_| (1e-3..1e4).contains(&(over as f64 / under as f64))).map(gst::Fraction::from)
        };
        let fps = fraction(word(&stream.header, 24).into(), word(&stream.header, 20).into());
        let shape = u64::from(word(&stream.properties, 20));
        let aspect =
            fraction((shape >> 16) * u64::from(bitmap.height), (shape & 0xFFFF) * u64::from(bitmap.width));
        // A palette that may change may take on colour.
        let is_animated = word(&stream.header, 8) & 0x1_0000 != 0;
        let format = if is_animated { VideoFormat::Bgr } else { bitmap.format() };
        let info = begin_info(format, bitmap.width, bitmap.height)?
            .fps(fps.unwrap_or(DEFAULT_FPS.into()))
            .par(aspect.unwrap_or(1.into()))
            .build()?;
        let metadata = ClipMetadata {
            duration: ClockTime::try_from_seconds_f64(
                f64::from(word(&stream.header, 32)) / as_f64(info.fps()),
            )
            .ok(),
            is_lossless: true,
            audio_streams: count(b"auds"),
            other_video_streams: count(b"vids") - 1,
            subtitle_streams: count(b"txts"),
            ..ClipMetadata::default()
        };
        let number = [index / 10, index % 10].map(|digit| b'0' + digit as u8);
        Ok(Some(Self {
            file,
            len,
            bitmap,
            info,
            metadata,
            number,
            at,
            frames_end: 0,
            ticks: 0,
            frames: 0,
            lost: Vec::new(),
        }))
    }

    /// Whether the chunks stop making sense at `at`, before the frames are over.
    fn is_corrupt(&self, at: u64) -> io::Result<bool> {
        Ok(at + 8 <= self.frames_end.min(self.len) && Chunk::read(&self.file, at)?.is_none())
    }

    /// Goes on at the next chunk that is like `damaged`. All frames are of one size, so the distance
    /// says how many are lost.
    fn skip_corruption(&mut self, damaged: &Chunk) -> Result<()> {
        let size = damaged.data.end - damaged.data.start;
        let header = [damaged.id, (size as u32).to_le_bytes()];
        let found = find(&self.file, damaged.data.end, header.as_flattened())?;
        let next = found.unwrap_or(self.frames_end.min(self.len));
        let lost = ((next - self.at) as f64 / (size + 8) as f64).round() as u64;
        self.lost.extend((self.ticks..self.ticks + lost).map(|tick| time_of(tick, self.info.fps())));
        (self.at, self.ticks) = (next, self.ticks + lost);
        Ok(())
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        while self.at + 8 <= self.len {
            interrupt::check()?;
            let frames = self.frames;
            let damaged = || Damaged(format!("it is damaged after {frames} frames"));
            let Some(chunk) = Chunk::read(&self.file, self.at)? else {
                return if self.is_corrupt(self.at)? { bail!(damaged()) } else { Ok(None) };
            };
            self.frames_end = end_of_frames(&self.file, &chunk)?.unwrap_or(self.frames_end);
            match chunk.id.strip_prefix(&self.number) {
                Some(b"db" | b"dc") if chunk.data.is_empty() => self.ticks += 1,
                // The corrupt span is likely to begin inside this frame.
                Some(b"db" | b"dc") if self.is_corrupt(chunk.end())? => {
                    self.skip_corruption(&chunk)?;
                    continue;
                }
                Some(b"db" | b"dc") => {
                    let data = chunk.bytes(&self.file, self.bitmap.most_bytes()).map_err(|_| damaged())?;
                    let pixels = self.bitmap.unpack(&data, &self.info).with_context(damaged)?;
                    (self.at, self.ticks, self.frames) = (chunk.end(), self.ticks + 1, frames + 1);
                    return Ok(Some(ClipFrame {
                        number: frames,
                        ..ClipFrame::regular(pixels, self.ticks - 1)
                    }));
                }
                Some(b"pc") => {
                    self.bitmap
                        .change_palette(&chunk.bytes(&self.file, LONGEST_HEADER).map_err(|_| damaged())?);
                    if self.info.is_gray() {
                        let (info, format) = (&self.info, self.bitmap.format());
                        self.info = convert::like(info, format, info.width(), info.height()).build()?;
                    }
                }
                _ => {}
            }
            self.at = chunk.end();
        }
        Ok(None)
    }

    fn metadata(&self) -> ClipMetadata {
        self.metadata.clone()
    }

    fn damage(&mut self) -> Vec<String> {
        describe(&self.lost, time_of(1, self.info.fps())).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use despeckle_mutants as mutants;

    use super::*;

    fn chunk(id: &str, parts: &[&[u8]]) -> Vec<u8> {
        let data = parts.concat();
        [id.as_bytes(), &(data.len() as u32).to_le_bytes(), &data].concat()
    }

    /// The first row of each frame, up to any error.
    fn rows(bytes: &[u8]) -> Vec<Vec<u8>> {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        let Ok(Some(mut reader)) = Reader::open(file) else { return Vec::new() };
        let frames = std::iter::from_fn(|| reader.next().ok()?);
        frames.map(|frame| frame.pixels.plane_data(0).unwrap()[..2].to_vec()).collect()
    }

    #[test]
    fn a_grey_palette_gives_grey_and_any_damage_gets_an_answer() {
        gst::init().unwrap();
        let header = [40, 2, 2, 1 | 4 << 16, 0, 0, 0, 0, 0, 0, 0x090909, 0xC8C8C8].map(u32::to_le_bytes);
        let stream = [chunk("strh", &[b"vids", &[0; 32]]), chunk("strf", &[header.as_flattened()])];
        let frame = chunk("00db", &[&[0x01, 0, 0, 0, 0x10, 0, 0, 0]]);
        let frames =
            chunk("LIST", &[b"movi", &frame, &chunk("00pc", &[&[1, 1, 0, 0, 77, 77, 77, 0]]), &frame]);
        let whole = chunk("RIFF", &[b"AVI ", &stream.concat(), &frames]);
        assert_eq!(rows(&whole), [[200, 9], [77, 9]]);
        let spoilt = mutants::of(&whole).take(1000).filter(|bytes| rows(bytes).len() != 2).count();
        assert!((1..1000).contains(&spoilt), "{spoilt}");
    }
}
