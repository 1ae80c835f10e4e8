//! The region as a picture, and as an outline on one.

use despeckle_engine::Report;
use despeckle_engine::frame::Rect;
use despeckle_engine::scene::Area;
use image::{GrayImage, Rgb, RgbImage};

/// As `#outline` in `web/clip.css`.
const OUTLINE: Rgb<u8> = Rgb([64, 224, 112]);

/// The `part` of a frame, white in the region and black outside it. Marks count as inside.
pub(super) fn mask(report: &Report, part: Rect) -> GrayImage {
    let areas = report.areas();
    let mut flags = vec![0; areas.iter().map(|area| area.rect.right()).fold(part.right(), usize::max)];
    let mut mask = GrayImage::new(part.width as u32, part.height as u32);
    for (y, row) in (part.y..).zip(mask.chunks_mut(part.width)) {
        Area::flag_row(areas, y, &mut flags);
        row.iter_mut().zip(&flags[part.x..]).for_each(|(level, flag)| *level = flag * u8::MAX);
    }
    mask
}

/// Paints the outermost pixels of a mask that has the picture's size.
pub(super) fn draw_outline(picture: &mut RgbImage, mask: &GrayImage) {
    let is_inside = |(x, y)| mask.get_pixel_checked(x, y).is_some_and(|level| level[0] > u8::MAX / 2);
    for (x, y, pixel) in picture.enumerate_pixels_mut() {
        let neighbours = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
        if is_inside((x, y)) && !neighbours.into_iter().all(is_inside) {
            *pixel = OUTLINE;
        }
    }
}
