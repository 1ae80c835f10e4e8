//! Shows the region on a finished frame, and blanks what is outside it.

use crate::frame::{MAX_SIDE, Paint, Picture};
use crate::scene::Area;

pub(super) fn blank_outside(picture: &mut Picture<'_>, areas: &[Area]) {
    picture.paint(Paint::Black, |y, flags| {
        Area::flag_row(areas, y, flags);
        flags.iter_mut().for_each(|flag| *flag ^= 1);
    });
}

/// Paints the region's own outermost pixels, so that the line covers nothing that was kept.
pub(super) fn draw_outline(picture: &mut Picture<'_>, areas: &[Area]) {
    let width = picture.plane.width();
    // Three rows, with a pixel outside at either end.
    let mut rows = [[0; MAX_SIDE + 2]; 3];
    picture.paint(Paint::Green, |y, flags| {
        for (row, y) in rows.iter_mut().zip([y.wrapping_sub(1), y, y + 1]) {
            Area::flag_row(areas, y, &mut row[1..=width]);
        }
        let [above, row, below] = &rows;
        for (flag, above, row, below) in itertools::izip!(flags, &above[1..], row.windows(3), &below[1..]) {
            *flag = row[1] & !(above & below & row[0] & row[2]);
        }
    });
}
