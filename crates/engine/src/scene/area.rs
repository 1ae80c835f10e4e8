//! The pixels of one field that the stages work on.

use std::sync::Arc;

use crate::frame::{Bitmap, Format, Rect};

/// The region within one field of a frame, or within all of a progressive one.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    /// The bounds. Its `height` counts this field's rows alone.
    pub rect: Rect,
    pub row_step: usize,
    /// 1 inside and 0 outside, for each pixel of `rect`, in rows of [`Area::mask_pitch`] bytes.
    pub mask: Option<Arc<[u8]>>,
}

impl Area {
    /// One area for each field that `bounds` touches.
    pub(super) fn fields(bounds: Rect, format: Format) -> impl Iterator<Item = Self> {
        let row_step = if format.interlaced { 2 } else { 1 };
        (0..row_step.min(bounds.height)).map(move |field| {
            let height = (bounds.height - field).div_ceil(row_step);
            Self { rect: Rect { y: bounds.y + field, height, ..bounds }, row_step, mask: None }
        })
    }

    /// The pixels of `outline`, which is the size of the frame. The areas have a little room round
    /// them, and their sides are at multiples of 16 for the sake of copies.
    pub(super) fn of_outline(outline: &Bitmap, format: Format) -> Vec<Self> {
        let Some(bounds) = outline.bounds().map(|bounds| bounds.widened(4, format)) else {
            return Vec::new();
        };
        let (rect, count) = (bounds.aligned([16, 16], format), outline.count());
        let fill = |y, flags: &mut [u8]| outline.unpack(rect.x, y, flags);
        let is_solid = count == (rect.width * rect.height) as u64;
        Self::fields(rect, format).map(|area| if is_solid { area } else { area.masked(fill) }).collect()
    }

    /// Adds a mask. `fill` is given each row's number in the frame, and its flags to set.
    pub(super) fn masked(self, mut fill: impl FnMut(usize, &mut [u8])) -> Self {
        let mut mask = Arc::<[u8]>::from_iter(std::iter::repeat_n(0, self.mask_pitch() * self.rect.height));
        for (y, row) in Arc::make_mut(&mut mask).chunks_mut(self.mask_pitch()).enumerate() {
            fill(self.rect.y + y * self.row_step, &mut row[..self.rect.width]);
        }
        Self { mask: Some(mask), ..self }
    }

    /// Only the pixels of `kept`, which is the size of the rectangle and lies inside the area.
    pub fn narrowed_to(&self, kept: &Bitmap) -> Self {
        if kept.count() == (self.rect.width * self.rect.height) as u64 {
            return self.clone();
        }
        self.clone().masked(|y, flags| kept.unpack(0, (y - self.rect.y) / self.row_step, flags))
    }

    /// The samples of a `chroma` plane that belong to this area's pixels alone, if there are any.
    /// Each field has chroma rows of its own.
    pub fn of_chroma(&self, [across, down]: [u32; 2], luma: Format, chroma: Format) -> Option<Self> {
        let (rect, row_step, field) = (self.rect, self.row_step, self.rect.y % self.row_step);
        let in_field = |format: Format| (format.height - field).div_ceil(row_step);
        // At the end of a line, a sample may have fewer pixels than the others.
        let samples = |start: usize, len: usize, shift: u32, [pixels, samples]: [usize; 2]| {
            let end =
                if start + len == pixels { pixels.div_ceil(1 << shift) } else { (start + len) >> shift };
            Some(start.div_ceil(1 << shift)..end.min(samples)).filter(|samples| !samples.is_empty())
        };
        let top = rect.y / row_step;
        let columns = samples(rect.x, rect.width, across, [luma.width, chroma.width])?;
        let rows = samples(top, rect.height, down, [in_field(luma), in_field(chroma)])?;
        let own = Rect {
            x: columns.start,
            y: rows.start * row_step + field,
            width: columns.len(),
            height: rows.len(),
        };
        let area = Self { rect: own, row_step, mask: None };
        if self.mask.is_none() {
            return Some(area);
        }
        Some(area.masked(|y, flags| {
            flags.fill(1);
            let first = ((y / row_step) << down) - top;
            for mask in (first..rect.height.min(first + (1 << down))).filter_map(|y| self.mask_row(y)) {
                let groups = mask[(own.x << across) - rect.x..].chunks(1 << across);
                flags
                    .iter_mut()
                    .zip(groups)
                    .for_each(|(flag, group)| *flag = group.iter().fold(*flag, |a, b| a & b));
            }
        }))
    }

    /// The inverse of [`Area::narrowed_to`].
    pub fn to_bitmap(&self) -> Bitmap {
        let mut bitmap = Bitmap::new([self.rect.width, self.rect.height]);
        if self.mask.is_none() {
            return bitmap.inverted();
        }
        (0..self.rect.height).for_each(|y| bitmap.pack(y, self.mask_row(y).unwrap_or_default()));
        bitmap
    }

    /// Sets `flags` to 1 for the pixels of row `y` of the frame that are in any of `areas`.
    pub fn flag_row(areas: &[Self], y: usize, flags: &mut [u8]) {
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

    /// The bounding box of all that is in `areas`, and the number of pixels.
    pub fn measure(areas: &[Self]) -> (Option<Rect>, u64) {
        let measured = areas.iter().filter_map(|area| {
            let (bitmap, Rect { x, y, .. }, step) = (area.to_bitmap(), area.rect, area.row_step);
            let own = bitmap.bounds()?;
            Some((
                Rect { x: x + own.x, y: y + own.y * step, height: (own.height - 1) * step + 1, ..own },
                bitmap.count(),
            ))
        });
        measured
            .fold((None, 0), |(all, sum), (rect, count)| (Some(rect.union(all.unwrap_or(rect))), sum + count))
    }

    pub fn mask_pitch(&self) -> usize {
        self.rect.width.next_multiple_of(4)
    }

    /// `None` when every pixel is inside.
    pub fn mask_row(&self, y: usize) -> Option<&[u8]> {
        self.mask.as_ref().map(|mask| &mask[y * self.mask_pitch()..][..self.rect.width])
    }
}
