//! Shows the region on a finished frame, and blanks what is outside it.

use crate::frame::{MAX_SIDE, Paint, Picture};
use crate::scene::Area;

/// Sets `flags` to 1 for the pixels of row `y` of the frame that are in any of `areas`.
fn fill_row(areas: &[Area], y: usize, flags: &mut [u8]) {
    flags.fill(0);
    for area in areas {
        let Some(down) = y.checked_sub(area.rect.y) else { continue };
        if down % area.row_step == 0 && down / area.row_step < area.rect.height {
            let flags = &mut flags[area.rect.x..area.rect.right()];
            match area.mask_row(down / area.row_step) {
                Some(mask) => flags.copy_from_slice(mask),
                None => flags.fill(1),
            }
        }
    }
}

pub(super) fn blank_outside(picture: &mut Picture<'_>, areas: &[Area]) {
    picture.paint(Paint::Black, |y, flags| {
        fill_row(areas, y, flags);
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
            fill_row(areas, y, &mut row[1..=width]);
        }
        let [above, row, below] = &rows;
        for (flag, above, row, below) in itertools::izip!(flags, &above[1..], row.windows(3), &below[1..]) {
            *flag = row[1] & !(above & below & row[0] & row[2]);
        }
    });
}
