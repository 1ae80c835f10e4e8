//! What the network last said of each tile, and the strokes that this makes.

use super::TILE;
use crate::device::padded::PaddedPlane;
use crate::frame::Bitmap;
use crate::scene::marks::{Belief, ODDS, PLAIN, REACH, STEPS, STRIDE, STROKE_MARGIN};

pub(super) struct Answer {
    /// For each [`Belief`] and each row of a tile, the samples that are above its odds.
    above: [[u32; TILE]; ODDS.len()],
    /// Whether any is above [`PLAIN`].
    is_plain: bool,
}

impl Answer {
    /// From the network's result, in which the tile's first cell is given. It may end inside the tile.
    #[inline(always)]
    pub fn read(odds: &PaddedPlane, [left, top]: [usize; 2]) -> Self {
        let (mut above, mut is_plain) = ([[0; TILE]; ODDS.len()], false);
        for (y, right) in itertools::iproduct!(0..TILE.min(2 * (odds.size()[1] - top)), 0..2) {
            let line = &odds.onward(top + y / 2, y % 2 * 2 + right, [0, 0])[left..][..TILE / 2];
            is_plain |= line.iter().fold(false, |any, &odds| any | (odds > PLAIN));
            for (rows, least) in above.iter_mut().zip(ODDS) {
                rows[y] |= (0..TILE / 2)
                    .fold(0, |bits, cell| bits | u32::from(line[cell] > least) << (2 * cell))
                    << right;
            }
        }
        Self { above, is_plain }
    }
}

pub(super) struct Strokes {
    above: [Bitmap; ODDS.len()],
    strokes: Bitmap,
    /// What was likely at the last look, but not believed.
    doubted: Bitmap,
    /// `None` when `above` has changed since the strokes were made.
    with_margin: Option<Bitmap>,
}

impl Strokes {
    pub fn new(size: [usize; 2]) -> Self {
        let [strokes, doubted] = [size; 2].map(Bitmap::new);
        Self { above: ODDS.map(|_| Bitmap::new(size)), strokes, doubted, with_margin: None }
    }

    pub fn likely(&self) -> &Bitmap {
        &self.above[Belief::Likely as usize]
    }

    pub fn with_margin(&mut self) -> &Bitmap {
        self.with_margin.get_or_insert_with(|| {
            let [certain, likely, possible, faint] = &self.above;
            let grown = (0..STEPS).fold(certain.clone(), |strokes, _| strokes.dilated(STRIDE).and(possible));
            // Marks stand still, so one that has been seen lasts for as long as there is a trace of it.
            self.strokes = grown.or(likely).dilated(REACH).or(&self.strokes).and(faint);
            self.strokes.dilated(STROKE_MARGIN)
        })
    }

    /// Leaves a tile only the strokes that its odds make by themselves.
    pub fn forget(&mut self, tile: [usize; 2]) {
        let (rows, shift, held) = self.place(tile);
        rows.for_each(|word| self.strokes.words[word] &= !(u64::from(held) << shift));
        self.with_margin = None;
    }

    /// Moving tissue can look a little like a mark for a frame or two. So unless something in `answer` is
    /// plain, its new strokes must wait for the tile's turn, and be in the same place then.
    pub fn doubt(&mut self, tile: [usize; 2], answer: &mut Answer, is_its_turn: bool) {
        let (rows, shift, held) = self.place(tile);
        let [certain, likely, ..] = &mut answer.above;
        for (word, certain, likely) in itertools::izip!(rows, certain, likely) {
            let (doubted, known) = (&mut self.doubted.words[word], self.strokes.words[word]);
            let believed = if is_its_turn { known | *doubted } else { known };
            let unproven = if answer.is_plain { 0 } else { *likely & held & !(believed >> shift) as u32 };
            *doubted = *doubted & !(u64::from(held) << shift) | u64::from(unproven) << shift;
            (*certain, *likely) = (*certain & !unproven, *likely & !unproven);
        }
    }

    /// Whether all that is likely in `answer` is a stroke already, and all that was is still possible.
    pub fn agrees_with(&self, tile: [usize; 2], answer: &Answer) -> bool {
        let (rows, shift, held) = self.place(tile);
        rows.enumerate().all(|(y, word)| {
            let [strokes, was] =
                [&self.strokes, self.likely()].map(|bitmap| (bitmap.words[word] >> shift) as u32);
            let [likely, possible] =
                [Belief::Likely, Belief::Possible].map(|belief| answer.above[belief as usize][y]);
            (likely & !strokes | was & !possible) & held == 0
        })
    }

    /// `flipped` is told of each sample that becomes likely, or stops being so.
    pub fn take(&mut self, tile: [usize; 2], answer: &Answer, mut flipped: impl FnMut(usize, usize)) {
        let (rows, shift, held) = self.place(tile);
        for ((y, word), belief) in itertools::iproduct!(rows.enumerate(), 0..ODDS.len()) {
            let word = &mut self.above[belief].words[word];
            let flips = (answer.above[belief][y] ^ (*word >> shift) as u32) & held;
            *word ^= u64::from(flips) << shift;
            self.with_margin.take_if(|_| flips != 0);
            if flips != 0 && belief == Belief::Likely as usize {
                (0..TILE)
                    .filter(|x| flips >> x & 1 == 1)
                    .for_each(|x| flipped(tile[0] * TILE + x, tile[1] * TILE + y));
            }
        }
    }

    /// The words that hold a tile's rows, the first bit that is the tile's, and its bits that are samples.
    fn place(&self, tile: [usize; 2]) -> (impl Iterator<Item = usize> + use<>, usize, u32) {
        let ([x, y], [width, height], pitch) =
            (tile.map(|tile| tile * TILE), self.strokes.size(), self.strokes.pitch());
        let rows = (y..height.min(y + TILE)).map(move |y| y * pitch + x / 64);
        (rows, x % 64, u32::MAX >> (TILE - TILE.min(width - x)))
    }
}
