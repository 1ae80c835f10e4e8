//! Finds the scan area on a scanner's screen, and follows it through a video.
//!
//! A survey maps the whole frame. It is made at the start, when the sentinels call for one, and
//! now and then. While the layout stays, the area only ever grows, so tissue that moves or fades
//! cannot make it flicker. It all depends on the frames and their order alone, never on timing.

mod cells;
mod guide;
mod outline;
mod panes;
mod sentinels;
mod walker;

use std::ops::Range;
use std::sync::Arc;

use self::cells::{Cells, Kind};
use self::outline::Outline;
use self::sentinels::Sentinels;
use super::Area;
use crate::frame::{Format, PlaneRef, Rect};

/// A picture narrower or lower than this has no room for a screen's furniture.
const LEAST_SIDE: usize = 48;
/// Frames between surveys when nothing calls for one.
const SURVEY_GAP: u32 = 256;
/// Surveys may come this many in a row, and then one in so many frames.
const SURVEY_BURST: u32 = 3;
const SURVEY_PACE: u32 = 8;
/// The area stays as it is until it would grow by this share.
const LEAST_GROWTH: f32 = 0.01;

/// The scan area of one layout.
#[derive(Debug)]
pub(crate) struct ScanArea {
    /// The bounds of `areas` in the frame.
    pub rect: Rect,
    /// One for each field.
    pub areas: Arc<[Area]>,
    /// For each row of `rect`, the columns of the frame from its first pixel inside to its last.
    pub spans: Vec<Range<usize>>,
}

/// What a frame shows.
#[derive(Clone, Debug, Default)]
pub(crate) enum View {
    /// No scanner's screen.
    #[default]
    Picture,
    /// A screen with no scan on it, such as a menu.
    Idle,
    Scan(Arc<ScanArea>),
}

/// How a frame's view differs from the last one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    None,
    /// The same layout has shown more of its scan area.
    Grown,
    Layout,
}

#[derive(Default)]
pub(crate) struct ScreenTracker {
    view: View,
    outline: Outline,
    sentinels: Sentinels,
    /// Frames until a survey is due in any case.
    countdown: u32,
    /// The frames' worth of surveys that were made and are not yet paid for.
    debt: u32,
    levels: Vec<u8>,
}

impl ScreenTracker {
    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn observe(&mut self, plane: PlaneRef<'_>) -> Change {
        if plane.width().min(plane.height()) < LEAST_SIDE {
            return Change::None;
        }
        (self.countdown, self.debt) = (self.countdown.saturating_sub(1), self.debt.saturating_sub(1));
        let affordable = self.debt <= (SURVEY_BURST - 1) * SURVEY_PACE;
        if self.countdown > 0 && !(affordable && self.sentinels.alarmed(plane)) {
            return Change::None;
        }
        (self.countdown, self.debt) = (SURVEY_GAP, self.debt + SURVEY_PACE);
        let mut store = std::mem::take(&mut self.levels);
        let change = self.survey(plane.levels(plane.format().bounds(), &mut store));
        self.levels = store;
        change
    }

    /// Lays the same scan area out for a frame whose interlacing differs.
    pub fn reweave(&mut self, format: Format) {
        if let View::Scan(scan) = &self.view {
            self.view = View::Scan(ScanArea::new(&self.outline, scan.rect, format));
        }
    }

    fn survey(&mut self, levels: PlaneRef<'_>) -> Change {
        let cells = Cells::new(levels);
        let found = self.find(levels, &cells);
        let format = levels.format();
        let change = match (&self.view, found) {
            (View::Picture, None) => Change::None,
            (_, None) => {
                self.view = View::Picture;
                Change::Layout
            }
            (View::Scan(scan), Some(found)) if !self.is_belied_by(&found, levels, &cells) => {
                let rect = scan.rect;
                self.grow(&found, rect, format)
            }
            (_, Some(found)) => {
                let rect = found.bounds().map(|bounds| room_for(bounds, 0, format));
                self.view = rect.map_or(View::Idle, |rect| View::Scan(ScanArea::new(&found, rect, format)));
                self.outline = found;
                Change::Layout
            }
        };
        let outline = (!matches!(self.view, View::Picture)).then_some(&self.outline);
        self.sentinels = Sentinels::post(levels, &cells, outline);
        change
    }

    /// The scan area in this frame alone, which may be empty. `None` if the frame is no screen.
    fn find(&self, levels: PlaneRef<'_>, cells: &Cells) -> Option<Outline> {
        // What was a screen stays one on less evidence.
        let was_screen = !matches!(self.view, View::Picture);
        let leniency = if was_screen { 0.7 } else { 1.0 };
        if cells.cleared < 0.04 * leniency {
            return None;
        }
        let Some(panes) = panes::choose(cells) else {
            // A drawing on black is no screen. A menu is one, and so is a scan that went dark.
            return (was_screen || cells.has_text()).then(Outline::default);
        };
        let outline = Outline::trace(levels, cells, &panes);
        // A photograph's shadows and an X-ray's margins are flat and dark too. But they are small,
        // and either fade into the picture, or neither frame it nor come with text.
        let is_framed = || {
            let crisp = outline.crisp_points(levels, cells).len() as f32 / levels.width() as f32;
            crisp >= 0.1 * leniency && (cells.cleared_rim() >= 0.3 * leniency || cells.has_text())
        };
        (cells.cleared >= 0.18 * leniency || is_framed()).then_some(outline)
    }

    /// Whether the area in force cannot be right for this frame. Echoes that merely fade do not
    /// count against it. A crisp edge well inside it does, and so does anything bright in it
    /// that is no part of the scan.
    fn is_belied_by(&self, found: &Outline, levels: PlaneRef<'_>, cells: &Cells) -> bool {
        let held = &self.outline;
        let Some(now) = found.bounds() else {
            return cells.centres().any(|(point, cell)| held.holds(point) && cell.kind == Kind::Lettering);
        };
        let crisp = found.crisp_points(levels, cells);
        let within = crisp.iter().filter(|&&point| held.count_around(point, 3) == 4).count();
        let strays = cells.centres().filter(|&(point, cell)| {
            cells.background.is_outshone_by(cell.mean)
                && held.holds(point)
                && !found.holds(point)
                && found.count_around(point, 2 * cells.side) == 0
        });
        // A linear array's sides are upright, and so are in no column's ends.
        let narrower = found.beyond_walls(levels, cells).into_iter().any(|point| held.holds(point));
        5 * within > now.width || narrower || 30 * strays.count() * cells.side.pow(2) > held.pixels()
    }

    fn grow(&mut self, found: &Outline, rect: Rect, format: Format) -> Change {
        let grown = self.outline.union(found);
        let enough = grown.pixels() as f32 > (1.0 + LEAST_GROWTH) * self.outline.pixels() as f32;
        let Some(bounds) = grown.bounds().filter(|_| enough) else { return Change::None };
        // Stages lay their grids on the rectangle. If it must move, it should not have to again.
        let rect = if rect.contains(bounds) { rect } else { room_for(bounds, bounds.width / 12, format) };
        (self.view, self.outline) = (View::Scan(ScanArea::new(&grown, rect, format)), grown);
        Change::Grown
    }
}

/// `bounds` with a margin, and with its sides at multiples of 16 for the sake of copies.
fn room_for(bounds: Rect, margin: usize, format: Format) -> Rect {
    let Rect { x, y, .. } = bounds.widened(margin + 4, format);
    let (x, y) = (x / 16 * 16, y / 16 * 16);
    let far = |end: usize, limit: usize| (end + margin + 4).next_multiple_of(16).min(limit);
    Rect {
        x,
        y,
        width: far(bounds.right(), format.width) - x,
        height: far(bounds.bottom(), format.height) - y,
    }
}

impl ScanArea {
    fn new(outline: &Outline, rect: Rect, format: Format) -> Arc<Self> {
        Self::filled(rect, format, |y, flags| outline.fill_row(rect.x, y, flags))
    }

    /// `fill` is given each row's number in the frame, and its flags to set.
    fn filled(rect: Rect, format: Format, mut fill: impl FnMut(usize, &mut [u8])) -> Arc<Self> {
        let mut spans = vec![0..0; rect.height];
        let areas = Area::fields(rect, format).map(|area| {
            area.masked(|y, flags| {
                fill(y, flags);
                let ends =
                    flags.iter().position(|&flag| flag == 1).zip(flags.iter().rposition(|&flag| flag == 1));
                spans[y - rect.y] = ends.map_or(0..0, |(first, last)| rect.x + first..rect.x + last + 1);
            })
        });
        Arc::new(Self { rect, areas: areas.collect(), spans })
    }
}
