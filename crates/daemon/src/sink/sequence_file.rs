//! A segment that is a Plus sequence.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use despeckle_media::stack::{FrameShape, LiveSequence, SequenceFormat};
use gst_video::prelude::*;

use super::tracking::TrackingLog;
use crate::frame::OutputFrame;

/// A frame as a sequence holds it.
pub(super) struct TrackedFrame {
    shape: FrameShape,
    samples: Vec<u8>,
    fields: Vec<(String, String)>,
}

impl TrackedFrame {
    pub fn new(
        output: &OutputFrame,
        unfiltered: bool,
        tracking: &parking_lot::Mutex<TrackingLog>,
    ) -> Result<Self> {
        let (pixels, envelope) = output.to_igtl(unfiltered, "", 1)?;
        let (scalar, samples) = envelope.samples(&pixels)?;
        let shape = FrameShape {
            size: [pixels.width(), pixels.height()],
            channels: pixels.n_components() as usize,
            scalar,
        };
        let unstamped =
            || output.wall_time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let seconds =
            Some(envelope.label().seconds()).filter(|&seconds| seconds > 0.0).unwrap_or_else(unstamped);
        let mut fields = vec![
            ("Timestamp".to_owned(), format!("{seconds:.6}")),
            ("ImageStatus".to_owned(), "OK".to_owned()),
        ];
        if output.pair.filtered.envelope.is_some() {
            fields.extend(tracking.lock().fields(&envelope, output.wall_time));
        }
        Ok(Self { shape, samples, fields })
    }
}

pub(super) struct SequenceFile {
    sequence: LiveSequence,
    shape: FrameShape,
}

impl SequenceFile {
    /// It has room for a segment of this `length`, with frames a `period` apart.
    pub fn create(
        path: &Path,
        format: SequenceFormat,
        label: &str,
        first: &TrackedFrame,
        [length, period]: [Duration; 2],
    ) -> Result<Self> {
        let (file, frames) =
            (File::options().write(true).open(path)?, length.div_duration_f64(period) as usize);
        let sequence =
            LiveSequence::create(file, format, first.shape, ["Despeckle", label], &first.fields, frames)?;
        Ok(Self { sequence, shape: first.shape })
    }

    pub fn fits(&self, frame: &TrackedFrame) -> bool {
        self.shape == frame.shape && self.sequence.has_room_for(&frame.fields)
    }

    pub fn write(&mut self, frame: &TrackedFrame) -> Result<()> {
        self.sequence.add(&frame.samples, &frame.fields)
    }
}
