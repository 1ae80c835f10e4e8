//! A few hundred pixels that tell, for almost no cost, when the layout needs another look.

use super::cells::{Background, Cells, Kind, LIGHTEST_BACKGROUND};
use super::outline::Outline;
use crate::frame::PlaneRef;
use crate::scene::scattered;

/// How many there are of each sort: just inside the outline, just outside, and anywhere.
const OF_A_SORT: usize = 96;
/// Fewer than this change with a clock's digits or a blinking label.
const ALARM: usize = 8;

struct Sentinel {
    point: [usize; 2],
    was_background: bool,
}

#[derive(Default)]
pub(super) struct Sentinels {
    posts: Vec<Sentinel>,
    /// `None` in a picture that is no screen, where any flat dark level would be news.
    background: Option<Background>,
}

impl Sentinels {
    /// `outline` is `None` in a picture that is no screen.
    pub fn post(levels: PlaneRef<'_>, cells: &Cells, outline: Option<&Outline>) -> Self {
        let mut sentinels = Self { posts: Vec::new(), background: outline.map(|_| cells.background) };
        let (mut inner, mut outer, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (point, cell) in cells.centres() {
            let Some(outline) = outline else {
                others.push(point);
                continue;
            };
            let (inside, around) = (outline.holds(point), outline.count_around(point, 3 * cells.side / 2));
            // Faint echoes come and go, and would raise the alarm for nothing.
            let bright = cells.background.is_outshone_by(cell.mean);
            match (inside, around) {
                (true, ..4) if bright => inner.push(point),
                (true, _) if bright => others.push(point),
                (false, 1..) if cell.kind == Kind::Background => outer.push(point),
                (false, _) if cell.kind == Kind::Background => others.push(point),
                _ => {}
            }
        }
        for sort in [inner, outer, others] {
            for point in (0..OF_A_SORT.min(sort.len())).map(|n| sort[scattered(n, sort.len())]) {
                let was_background = sentinels.is_background(levels, point);
                sentinels.posts.push(Sentinel { point, was_background });
            }
        }
        sentinels
    }

    /// A cell's centre always has these neighbours.
    #[inline(always)]
    fn is_background(&self, plane: PlaneRef<'_>, [x, y]: [usize; 2]) -> bool {
        let [a, b, c] = [plane.level(x - 2, y), plane.level(x, y), plane.level(x + 1, y)];
        // No branch hangs on a pixel, so the cache misses of a fresh frame overlap.
        match self.background {
            Some(background) => background.holds(a) & background.holds(b) & background.holds(c),
            None => (b <= LIGHTEST_BACKGROUND) & (a.abs_diff(b) <= 1) & (c.abs_diff(b) <= 1),
        }
    }

    pub fn alarmed(&self, plane: PlaneRef<'_>) -> bool {
        let changed =
            |post: &Sentinel| usize::from(self.is_background(plane, post.point) != post.was_background);
        self.posts.iter().map(changed).sum::<usize>() >= ALARM
    }
}
