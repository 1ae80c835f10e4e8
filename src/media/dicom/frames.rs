//! Counts the frames in the pixel data, and then hands out their bytes one frame at a time.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use dicom_dictionary_std::tags;

use super::codec::Syntax;
use super::data_set::{DataSet, Values};
use super::layout::Layout;
use super::stream::{Cut, Stream};
use super::walker::next_fragment;
use crate::media::interrupt::Interrupted;

/// No codec needs more than twice a frame's raw size and this much for its tables and comments.
const SLACK: usize = 16 << 20;

/// What the pixel data really holds.
pub(super) struct Survey {
    /// Those that are whole. For video, those that the tags declare.
    pub frames: usize,
    /// Why there are fewer than there should be.
    pub damage: Option<String>,
    pub warning: Option<String>,
    /// Those that are whole, less the offset table.
    fragments: usize,
}

impl Survey {
    /// Passes over pixel data of `len` bytes, or of fragments.
    pub fn make(
        stream: &mut Stream,
        syntax: Syntax,
        layout: &Layout,
        len: Option<u64>,
        data: &DataSet,
    ) -> Result<Self> {
        let declared = data.count(tags::NUMBER_OF_FRAMES).filter(|&frames| frames > 0);
        let mut survey = Self { frames: 0, damage: None, warning: None, fragments: 0 };
        let passed = match len {
            Some(len) => survey.native(stream, layout, len, declared),
            None => survey.fragments(stream, syntax),
        };
        let due = declared.unwrap_or(1);
        if syntax == Syntax::Video && survey.fragments > 0 {
            survey.frames = due;
        }
        let found = survey.frames;
        survey.damage = match passed {
            Err(error) if found == 0 || error.is::<Interrupted>() => return Err(error),
            Err(error) if error.is::<Cut>() && found < due => {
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

    /// The offset table is often empty and sometimes wrong, so frames are known by how they start.
    fn fragments(&mut self, stream: &mut Stream, syntax: Syntax) -> Result<()> {
        let Some(table) = next_fragment(stream)? else { return Ok(()) };
        stream.skip(table)?;
        while let Some(len) = next_fragment(stream)? {
            let starts = starts_frame(stream, syntax, len)? || self.fragments == 0;
            if let Err(error) = stream.skip(len) {
                self.frames -= usize::from(!starts && syntax != Syntax::Video);
                // What there is of a video stream can be played.
                self.fragments += usize::from(syntax == Syntax::Video);
                return Err(error);
            }
            self.frames += usize::from(starts);
            self.fragments += 1;
        }
        Ok(())
    }
}

fn starts_frame(stream: &mut Stream, syntax: Syntax, len: u64) -> Result<bool> {
    Ok(len > 0 && syntax.starts_frame(&stream.peek(len.min(8) as usize)?))
}

pub(super) struct Frames {
    stream: Stream,
    pub syntax: Syntax,
    /// Whether uncompressed data is in big-endian words.
    swapped: bool,
    /// The second byte of a word that two frames share.
    carried: Option<u8>,
    /// Fragments whose heads are still to be read.
    fragments: usize,
    /// The length of the fragment whose value is next in the stream.
    pending: Option<u64>,
}

impl Frames {
    /// `stream` is at the start of the pixel data.
    pub fn new(stream: Stream, syntax: Syntax, survey: &Survey, swapped: bool) -> Result<Self> {
        let mut frames =
            Self { stream, syntax, swapped, carried: None, fragments: survey.fragments, pending: None };
        if syntax != Syntax::Native {
            let table = next_fragment(&mut frames.stream)?.unwrap_or(0);
            frames.stream.skip(table)?;
            frames.advance()?;
        }
        Ok(frames)
    }

    fn advance(&mut self) -> Result<()> {
        self.pending = if self.fragments > 0 { next_fragment(&mut self.stream)? } else { None };
        self.fragments = self.fragments.saturating_sub(1);
        Ok(())
    }

    /// The bytes of the next of the frames that the survey found.
    pub fn next(&mut self, layout: &Layout) -> Result<Vec<u8>> {
        if self.syntax == Syntax::Native {
            return self.next_native(layout.frame_bytes());
        }
        let (mut bytes, most) = (Vec::new(), 2 * layout.frame_bytes() + SLACK);
        while let Some(len) = self.pending {
            if !bytes.is_empty() && starts_frame(&mut self.stream, self.syntax, len)? {
                break;
            }
            ensure!(bytes.len() + len as usize <= most, "its compressed data is far larger than its picture");
            self.stream.copy(len, &mut bytes)?;
            self.advance()?;
        }
        Ok(bytes)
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
        while let Some(len) = self.pending {
            let whole = self.stream.left().map_or(len, |left| left.min(len));
            self.stream.copy(whole, to)?;
            self.advance()?;
        }
        Ok(())
    }
}
