//! The options of `process` that say how an input is read and how its output is encoded.

use anyhow::Result;
use despeckle_media::rate::parse_fps;
use despeckle_media::{Compression, Crf, Destination, Input, ReadOptions, Reader, Span, WriteOptions};
use gst::ClockTime;

#[derive(clap::Args)]
pub(super) struct MediaOptions {
    /// Read a folder of DICOM slices, or one slice, as a volume
    #[arg(long, conflicts_with = "shard")]
    pub volume: bool,
    /// Leave the audio out
    #[arg(long)]
    pub no_audio: bool,
    /// Keep what can be read of a truncated or damaged clip, with a warning
    #[arg(long)]
    pub salvage: bool,
    /// The frame rate of numbered stills [default: 25]
    #[arg(long, value_parser = parse_fps)]
    pub fps: Option<gst::Fraction>,
    /// Begin this long after a clip's first frame
    #[arg(long, value_name = "SECONDS", value_parser = parse_start, allow_negative_numbers = true, conflicts_with = "volume")]
    start: Option<ClockTime>,
    /// Stop after this much of a clip
    #[arg(long, value_name = "SECONDS", value_parser = parse_duration, allow_negative_numbers = true, conflicts_with = "volume")]
    duration: Option<ClockTime>,
    /// The quality of a lossy output, from 0 (best) to 51 (smallest) [default: 16]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    crf: Option<Crf>,
    /// Compress DICOM outputs without loss: jpeg-ls, or rle, which is larger but opens in more programs
    #[arg(long, value_name = "CODING", num_args = 0..=1, require_equals = true, default_missing_value = "jpeg-ls")]
    compress: Option<Compression>,
}

impl MediaOptions {
    pub fn read_options(&self) -> ReadOptions {
        let span = Span { start: self.start.unwrap_or_default(), duration: self.duration };
        let span = (!span.start.is_zero() || span.duration.is_some()).then_some(span);
        ReadOptions { fps: self.fps, salvage: self.salvage, as_volume: self.volume, span }
    }

    pub fn write_options(&self, input: &Input, reader: &Reader) -> WriteOptions {
        let audio_streams = reader.metadata.audio_streams;
        WriteOptions {
            audio: (audio_streams > 0 && !self.no_audio).then(|| (input.path.clone(), audio_streams)),
            input: Some(reader.metadata.clone()),
            crf: self.crf.unwrap_or_default(),
            compression: self.compress,
            ..WriteOptions::default()
        }
    }

    /// The output of a run that has only one is lossy if its quality is given.
    pub fn only_destination(&self, destination: Destination) -> Result<Destination> {
        if self.crf.is_some() { destination.made_lossy() } else { Ok(destination) }
    }

    /// Those of its values that decide what an output holds, as an archive's records spell them.
    pub fn recorded_values(&self) -> impl Iterator<Item = String> {
        let seconds = |name, time: ClockTime| format!("{name}={}", time.seconds_f64());
        let values = [
            self.fps.map(|fps| format!("fps={fps}")),
            self.start.filter(|start| !start.is_zero()).map(|start| seconds("start", start)),
            self.duration.map(|duration| seconds("duration", duration)),
            self.crf.filter(|&crf| crf != Crf::default()).map(|crf| format!("crf={crf}")),
            self.compress.map(|compression| format!("compress={}", compression.name())),
        ];
        values.into_iter().flatten()
    }
}

fn parse_seconds(text: &str) -> Option<ClockTime> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds))?;
    Some(ClockTime::from_seconds_f64(seconds))
}

fn parse_start(text: &str) -> Result<ClockTime, &'static str> {
    parse_seconds(text).ok_or("expected a number of seconds from 0 on, as in 2.5")
}

fn parse_duration(text: &str) -> Result<ClockTime, &'static str> {
    parse_seconds(text)
        .filter(|time| !time.is_zero())
        .ok_or("expected a number of seconds above 0, as in 2.5")
}
