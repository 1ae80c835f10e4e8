//! The options of `process` that say how an input is read and how its output is encoded.

use anyhow::Result;
use despeckle_media::rate::parse_fps;
use despeckle_media::{Crf, Destination, Input, ReadOptions, Reader, WriteOptions};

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
    /// The quality of a lossy output, from 0 (best) to 51 (smallest) [default: 16]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    crf: Option<Crf>,
}

impl MediaOptions {
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions { fps: self.fps, salvage: self.salvage, as_volume: self.volume }
    }

    pub fn write_options(&self, input: &Input, reader: &Reader) -> WriteOptions {
        let audio_streams = reader.metadata.audio_streams;
        WriteOptions {
            audio: (audio_streams > 0 && !self.no_audio).then(|| (input.path.clone(), audio_streams)),
            input: Some(reader.metadata.clone()),
            crf: self.crf.unwrap_or_default(),
            ..WriteOptions::default()
        }
    }

    /// The output of a run that has only one is lossy if its quality is given.
    pub fn only_destination(&self, destination: Destination) -> Result<Destination> {
        if self.crf.is_some() { destination.made_lossy() } else { Ok(destination) }
    }

    /// Those of its values that decide what an output holds, as an archive's records spell them.
    pub fn recorded_values(&self) -> impl Iterator<Item = String> {
        let crf = self.crf.filter(|&crf| crf != Crf::default());
        [self.fps.map(|fps| format!("fps={fps}")), crf.map(|crf| format!("crf={crf}"))].into_iter().flatten()
    }
}
