//! Joins what the survey found with the rectangles in which a file says that tissue is shown.
//!
//! The rectangles are sure but coarse: a sector's holds labels in its corners. So each keeps what
//! was found within it, and serves whole only where nothing was.

use super::{LEAST_SIDE, ScanArea, View, room_for};
use crate::frame::{Format, Rect};
use crate::scene::Area;

impl View {
    /// With nothing outside `rects`, which fit the frame.
    pub fn within(&self, rects: &[Rect], format: Format) -> Self {
        let Some(bounds) = rects.iter().copied().reduce(bounding) else { return self.clone() };
        if format.width.min(format.height) < LEAST_SIDE {
            return Self::Picture;
        }
        let (areas, found_rect) = match self {
            Self::Scan(scan) => (&scan.areas[..], Some(scan.rect)),
            Self::Picture | Self::Idle => (&[][..], None),
        };
        let mut found = vec![0; format.width];
        let is_blank = |rect: &&Rect| {
            (rect.y..rect.bottom()).all(|y| {
                Area::flag_row(areas, y, &mut found);
                !found[rect.x..rect.right()].contains(&1)
            })
        };
        let blank: Vec<Rect> = rects.iter().filter(is_blank).copied().collect();
        // Stages lay their grids on the rectangle, so it stays the survey's if it can.
        let rect = found_rect.filter(|_| blank.is_empty()).unwrap_or_else(|| room_for(bounds, 0, format));
        let mut inside = vec![0; format.width];
        Self::Scan(ScanArea::filled(rect, format, |y, flags| {
            Area::flag_row(areas, y, &mut found);
            inside.fill(0);
            for columns in columns_at(rects, y) {
                inside[columns.clone()].copy_from_slice(&found[columns]);
            }
            columns_at(&blank, y).for_each(|columns| inside[columns].fill(1));
            flags.copy_from_slice(&inside[rect.x..rect.right()]);
        }))
    }
}

impl Area {
    /// Exactly the pixels of `rects`, or `None` if there are no rectangles.
    pub(in crate::scene) fn of_rects(rects: &[Rect], format: Format) -> Option<Vec<Self>> {
        let bounds = rects.iter().copied().reduce(bounding)?;
        let fill = |y, flags: &mut [u8]| {
            for columns in columns_at(rects, y) {
                flags[columns.start - bounds.x..columns.end - bounds.x].fill(1);
            }
        };
        Some(Self::fields(bounds, format).map(|area| area.masked(fill)).collect())
    }
}

fn columns_at(rects: &[Rect], y: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    rects.iter().filter(move |rect| (rect.y..rect.bottom()).contains(&y)).map(|rect| rect.x..rect.right())
}

fn bounding(a: Rect, b: Rect) -> Rect {
    let (x, y) = (a.x.min(b.x), a.y.min(b.y));
    Rect { x, y, width: a.right().max(b.right()) - x, height: a.bottom().max(b.bottom()) - y }
}
