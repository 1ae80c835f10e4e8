//! Takes what is drawn over the tissue out of the scan area: labels, calipers and colour Doppler.
//!
//! It looks at each frame by itself, on its lane, so a mark is kept from the first frame that
//! shows it. The result depends on the frame, the scan area and the look alone.

mod bits;
mod look;
mod rules;
mod strokes;

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use itertools::izip;

use self::bits::Bits;
pub(crate) use self::look::Look;
pub(crate) use self::rules::RuleFinder;
use super::{Area, ScanArea};
use crate::frame::{Bitmap, NEUTRAL, Picture, PlaneRef, Rect, link};

/// The side of the tiles that strokes are gathered in.
const TILE: usize = 8;
/// In limited range, less what compression takes from a thin mark.
const FULL_WHITE: u8 = 230;
/// The ink of a tile with no stroke near it.
const NO_INK: u8 = u8::MAX;

/// The memory that one frame after another is searched with.
#[derive(Default)]
pub(crate) struct Overlays {
    levels: Vec<u8>,
    /// For each tile, the lowest and the highest level that parts a stroke near it from the tissue.
    ink: [Vec<u8>; 2],
    /// The pixels above the lowest; and those of them that are beyond doubt or above the highest.
    strokes: [Bitmap; 2],
    pending: Vec<[u16; 2]>,
    chroma: [Vec<u8>; 2],
    marks: Bits,
    kept: Bits,
    /// The last result, and the one before. A GPU holds on to the last mask, to know when it need
    /// not upload one, so a new mask goes into the other's memory.
    cuts: [Cut; 2],
    /// A bit for each recent result, the last one lowest: whether it was the same as the one before.
    steady: u8,
}

/// A scan area less some pixels.
#[derive(Default)]
struct Cut {
    scan: Option<Arc<ScanArea>>,
    kept: Bits,
    areas: Vec<Area>,
}

impl Overlays {
    /// The result of the last [`Overlays::cut`].
    pub fn areas(&self) -> &[Area] {
        &self.cuts[0].areas
    }

    /// The last area, if there was just one and the next is likely to be the same.
    pub fn guess(&self, scan: &Arc<ScanArea>) -> Option<Area> {
        (self.steady != 0 && self.cuts[0].is_of(scan) && self.areas().len() == 1)
            .then(|| self.areas()[0].clone())
    }

    /// Takes the overlays of this picture's input out of `scan`. Returns whether the result is as
    /// it was for the last picture.
    pub fn cut(&mut self, level: Level, picture: &Picture<'_>, scan: &Arc<ScanArea>, look: Look) -> bool {
        let Rect { width, height, .. } = scan.rect;
        self.marks.reset(width, height);
        self.kept.reset(width, height);
        dispatch!(level, simd => {
            self.mark_strokes(simd, picture.input(), scan, look.contrast);
            self.mark_colour(picture, scan, look.tint);
            look.rules.pixels(scan.rect).for_each(|[x, y]| self.marks.set(x, y, 1));
            self.kept.spread(&self.marks);
        });
        let last = &self.cuts[0];
        let same = last.is_of(scan) && last.kept.rows_unlike(&self.kept).next().is_none();
        self.steady = self.steady << 1 | u8::from(same);
        if !same {
            self.cuts.swap(0, 1);
            self.cuts[0].update(scan, &mut self.kept);
        }
        same
    }

    /// Only parts of a letter are beyond doubt. The rest of it is as bright and near them, or less
    /// bright and joined to them. A speckle's peak that is neither would be left as a false spot.
    #[inline(always)]
    fn mark_strokes<S: Simd>(&mut self, simd: S, plane: PlaneRef<'_>, scan: &ScanArea, contrast: u8) {
        let rect = scan.rect;
        let levels = plane.levels(rect.widened(strokes::MARGIN, plane.format()), &mut self.levels);
        let (columns, rows) = (rect.width.next_multiple_of(64) / TILE, rect.height.div_ceil(TILE));
        let ([faintest, brightest], [faint, sure]) =
            (&mut self.ink, self.strokes.each_mut().map(|bits| bits.reset([rect.width, rect.height])));
        for (ink, none) in [(&mut *faintest, NO_INK), (&mut *brightest, 0)] {
            ink.clear();
            ink.resize(columns * rows, none);
        }
        // Letters are larger on a larger screen, and come in words.
        let down = 1 + plane.height() / 1000;
        let near =
            |tile: usize, reach: usize, len: usize| tile.saturating_sub(reach)..len.min(tile + reach + 1);
        // A sector's tip is thin and bright on a dark ground, as a stroke is.
        for (y, span) in scan.spans.iter().enumerate().filter(|(_, span)| span.len() >= 4 * TILE) {
            // Any bright grain at the outline has that ground on one side, so there it must be full white.
            let at_outline =
                |x: usize| span.contains(&x) && (x - span.start).min(span.end - x) <= strokes::FLANK;
            // A word that the outline cuts may have its sure pixels outside.
            let span = span.start.saturating_sub(TILE).max(rect.x)..(span.end + TILE).min(rect.right());
            strokes::find(simd, levels, rect.y + y, span, contrast, |x, ink| {
                let is_sure = !at_outline(x) || levels.row(rect.y + y)[x] >= FULL_WHITE;
                let Some(x) = x.checked_sub(rect.x).filter(|_| is_sure) else { return };
                if x < rect.width {
                    sure.set(x, y);
                    faint.set(x, y);
                }
                for row in near(y / TILE, down, rows) {
                    for tile in near(x / TILE, down + 2, columns).map(|column| row * columns + column) {
                        (faintest[tile], brightest[tile]) =
                            (ink.min(faintest[tile]), ink.max(brightest[tile]));
                    }
                }
            });
        }
        let words = faintest.as_chunks::<8>().0.iter().zip(brightest.as_chunks::<8>().0).enumerate();
        for (word, (faintest, brightest)) in words.filter(|(_, inks)| *inks.0 != [NO_INK; 8]) {
            let (x, row) = (word % (columns / 8) * 64, word / (columns / 8));
            let faintest = u8x64::from_slice(simd, faintest.map(|ink| [ink; TILE]).as_flattened());
            let brightest =
                u8x64::from_slice(simd, brightest.map(|ink| [ink; TILE]).as_flattened()).max(faintest);
            let mut padded = [0; 64];
            for y in row * TILE..rect.height.min((row + 1) * TILE) {
                let rest = &levels.row(rect.y + y)[rect.x + x..rect.right()];
                let pixels = rest.get(..64).unwrap_or_else(|| {
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                });
                faint.set_run(x, y, u8x64::from_slice(simd, pixels).simd_gt(faintest).to_bitmask());
                sure.set_run(x, y, u8x64::from_slice(simd, pixels).simd_gt(brightest).to_bitmask());
            }
        }
        link(faint, sure, &mut self.pending);
        for (at, &word) in sure.words.iter().enumerate().filter(|(_, word)| **word != 0) {
            self.marks.set(at % sure.pitch() * 64, at / sure.pitch(), word);
        }
    }

    #[inline(always)]
    fn mark_colour(&mut self, picture: &Picture<'_>, scan: &ScanArea, [us, vs]: [[u8; 2]; 2]) {
        const BLOCK: usize = 16;
        let Some([across, down]) = picture.chroma_shift() else { return };
        // The rectangle starts at multiples of 16, so its chroma starts with it.
        let (rect, [u, v]) = (scan.rect, &mut self.chroma);
        let len = rect.width.div_ceil(1 << across);
        u.resize(len.next_multiple_of(BLOCK), NEUTRAL);
        v.resize(u.len(), NEUTRAL);
        let is_off = |u: u8, v: u8| (u < us[0]) | (u > us[1]) | (v < vs[0]) | (v > vs[1]);
        let any_off = |u: &[u8], v: &[u8]| u.iter().zip(v).fold(false, |any, (&u, &v)| any | is_off(u, v));
        for y in (0..rect.height).step_by(1 << down) {
            picture.read_chroma(rect.x >> across, (rect.y + y) >> down, [&mut u[..len], &mut v[..len]]);
            if !any_off(&u[..len], &v[..len]) {
                continue;
            }
            for (x, u, v) in izip!((0..).step_by(BLOCK << across), u[..len].chunks(BLOCK), v.chunks(BLOCK)) {
                if any_off(u, v) {
                    let sample = (1 << (1 << across)) - 1;
                    let flags = u.iter().zip(v).map(|(&u, &v)| u64::from(is_off(u, v)));
                    let pattern = flags.rfold(0, |bits, flag| (bits << (1 << across)) | (flag * sample));
                    (y..rect.height.min(y + (1 << down))).for_each(|y| self.marks.set(x, y, pattern));
                }
            }
        }
    }
}

impl Cut {
    fn is_of(&self, scan: &Arc<ScanArea>) -> bool {
        self.scan.as_ref().is_some_and(|known| Arc::ptr_eq(known, scan))
    }

    /// Rewrites the rows that differ, and trades its old bits for `kept`.
    fn update(&mut self, scan: &Arc<ScanArea>, kept: &mut Bits) {
        if !self.is_of(scan) {
            (self.scan, self.areas) = (Some(scan.clone()), scan.areas.to_vec());
            self.kept.reset(scan.rect.width, scan.rect.height);
        }
        let fields = self.areas.len();
        for y in self.kept.rows_unlike(kept) {
            let (area, whole) = (&mut self.areas[y % fields], scan.areas[y % fields].mask_row(y / fields));
            let Some((flags, whole)) = area.mask_row_mut(y / fields).zip(whole) else { continue };
            let words = izip!(flags.chunks_mut(64), whole.chunks(64), kept.row(y), self.kept.row(y));
            for (flags, whole, &word, _) in words.filter(|(_, _, new, old)| new != old) {
                for (bit, (flag, whole)) in flags.iter_mut().zip(whole).enumerate() {
                    *flag = whole & !(word >> bit) as u8;
                }
            }
        }
        std::mem::swap(&mut self.kept, kept);
    }
}
