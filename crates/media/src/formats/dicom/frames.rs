//! Counts the frames in the pixel data, and then hands out their bytes one frame at a time.

use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use despeckle_system::interrupt::Interrupted;
use dicom_dictionary_std::tags;

use super::data_set::{DataSet, Values};
use super::fragments::Fragments;
use super::layout::Layout;
use super::parser::next_fragment;
use super::stream::{Stream, Truncated};
use super::syntax::TransferSyntax;

/// No codec needs more than twice a frame's raw size and this much for its tables and comments.
const TOLERANCE: usize = 16 << 20;

/// What the pixel data really holds.
pub(super) struct FrameCount {
    /// Those that have a place, where some may prove damaged. For video, those that the tags declare.
    pub frames: usize,
    /// Why there are fewer than there should be.
    pub damage: Option<String>,
    pub warning: Option<String>,
    /// Of each compressed frame, in the file.
    places: Vec<Range<u64>>,
}

impl FrameCount {
    /// Passes over pixel data of `len` bytes, or of fragments.
    pub fn make(
        stream: &mut Stream,
        syntax: TransferSyntax,
        layout: &Layout,
        len: Option<u64>,
        data: &DataSet,
    ) -> Result<Self> {
        let declared = data.count(tags::NUMBER_OF_FRAMES).filter(|&frames| frames > 0);
        let mut survey = Self { frames: 0, damage: None, warning: None, places: Vec::new() };
        let due = declared.unwrap_or(1);
        let passed = match len {
            Some(len) => survey.native(stream, layout, len, declared),
            None if syntax == TransferSyntax::Video => survey.video(stream, due),
            None => survey.fragments(stream, syntax, due),
        };
        let found = survey.frames;
        survey.damage = match passed {
            Err(error) if found == 0 || error.is::<Interrupted>() => return Err(error),
            Err(error) if error.is::<Truncated>() && found < due => {
                Some(format!("the file is truncated after {found} of its {due} frames"))
            }
            Err(error) => Some(error.to_string()),
            Ok(()) if found == 0 => bail!("its pixel data holds no frame"),
            Ok(()) => (found < due).then(|| format!("it declares {due} frames, and holds {found}")),
        };
        if found > due {
            survey.warning =
                Some(format!("it holds {found} frames, though its tags declare {due}; all are read"));
        }
        Ok(survey)
    }

    fn native(
        &mut self,
        stream: &mut Stream,
        layout: &Layout,
        len: u64,
        declared: Option<usize>,
    ) -> Result<()> {
        let Layout { width, height, .. } = layout;
        let frame = layout.frame_bytes() as u64;
        // The last byte may be padding.
        let is_whole = len % frame <= 1;
        let frames =
            declared.unwrap_or(if is_whole && frame > 1 { (len / frame) as usize } else { 1 }).max(1);
        let due = frame.saturating_mul(frames as u64);
        // Nothing but the length confirms the size, and a wrong size would give scrambled frames.
        ensure!(
            len >= frame && (len >= due || is_whole) && len <= due.saturating_add(frame / 2 + 1),
            "its pixel data has {len} bytes, and {frames} of {width}x{height} would take {due}"
        );
        let start = stream.position();
        let skipped = stream.skip(len);
        self.frames = frames.min(((stream.position() - start) / frame) as usize);
        if len > due.saturating_add(1) {
            self.warning =
                Some(format!("its pixel data has {} bytes to spare, which are ignored", len - due));
        }
        skipped
    }

    fn fragments(&mut self, stream: &mut Stream, syntax: TransferSyntax, due: usize) -> Result<()> {
        let mut fragments = Fragments::default();
        let passed = fragments.scan(stream, syntax);
        self.places = fragments.frames(due);
        self.frames = self.places.len();
        passed?;
        ensure!(
            !fragments.is_corrupt() || self.frames >= due,
            "it is damaged, and only the first {} of its {due} frames can be placed",
            self.frames
        );
        ensure!(!fragments.is_corrupt(), "part of its pixel data is damaged");
        Ok(())
    }

    fn video(&mut self, stream: &mut Stream, due: usize) -> Result<()> {
        let Some(table) = next_fragment(stream)? else { return Ok(()) };
        stream.skip(table)?;
        let start = stream.position();
        while let Some(len) = next_fragment(stream)? {
            // What there is of a video stream can be played.
            let skipped = stream.skip(len);
            (self.frames, self.places) = (due, std::iter::once(start..stream.position()).collect());
            skipped?;
        }
        Ok(())
    }
}

pub(super) struct Frames {
    stream: Stream,
    pub syntax: TransferSyntax,
    /// Whether uncompressed data is in big-endian words.
    swapped: bool,
    /// The second byte of a word that two frames share.
    carried: Option<u8>,
    places: std::vec::IntoIter<Range<u64>>,
}

impl Frames {
    /// `stream` is at the start of the pixel data.
    pub fn new(stream: Stream, syntax: TransferSyntax, survey: &FrameCount, swapped: bool) -> Self {
        Self { stream, syntax, swapped, carried: None, places: survey.places.clone().into_iter() }
    }

    /// The bytes of the next of the frames that the survey found. An error costs only that frame.
    pub fn next(&mut self, layout: &Layout) -> Result<Vec<u8>> {
        if self.syntax == TransferSyntax::Native {
            return self.next_native(layout.frame_bytes());
        }
        let mut bytes = Vec::new();
        self.copy_next((2 * layout.frame_bytes() + TOLERANCE) as u64, &mut bytes).map(|()| bytes)
    }

    /// Joins the fragments of the next place, which may have `most` bytes.
    fn copy_next(&mut self, most: u64, to: &mut impl Write) -> Result<()> {
        const MISSING: &str = "its data is missing";
        let place = self.places.next().filter(|place| !place.is_empty()).context(MISSING)?;
        ensure!(place.end - place.start <= most, "its compressed data is far larger than its picture");
        self.stream.skip(place.start.checked_sub(self.stream.position()).context(MISSING)?)?;
        while self.stream.position() < place.end {
            let len = next_fragment(&mut self.stream).ok().flatten().context(MISSING)?;
            self.stream.copy(len.min(place.end.saturating_sub(self.stream.position())), to)?;
        }
        Ok(())
    }

    fn next_native(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len + 1);
        bytes.extend(self.carried.take());
        let (start, missing) = (bytes.len(), len - bytes.len());
        self.stream
            .copy(if self.swapped { missing.next_multiple_of(2) } else { missing } as u64, &mut bytes)?;
        if self.swapped {
            bytes[start..].chunks_exact_mut(2).for_each(<[u8]>::reverse);
            self.carried = bytes.drain(len..).next();
        }
        Ok(bytes)
    }

    /// Joins all the fragments, as far as the file goes.
    pub fn copy_all(mut self, to: &mut impl Write) -> Result<()> {
        self.copy_next(u64::MAX, to)
    }
}
