//! The `region` option, and the pixels that it selects in a given frame.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::Area;
use super::polygon::Polygon;
use crate::error::{Error, Result};
use crate::frame::{Format, MAX_SIDE, Rect, check_size};

/// The part of the picture to filter. It can also be parsed from `auto`, `full`, `X,Y,W,H`, corners as in
/// `X,Y X,Y X,Y`, or the path of a mask image that is bright inside the region and dark outside.
///
/// `auto`, the default, is the scan area of a scanner's screen, and all of any other picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region(Shape);

#[derive(Clone, Debug, Default, PartialEq)]
enum Shape {
    #[default]
    Auto,
    /// `auto`, within the rectangles where a file says that tissue is shown.
    Guided(Vec<Rect>),
    Full,
    Rect(Rect),
    Polygon(Polygon),
    Mask(Arc<Mask>),
    /// The pixels that were filtered in one frame.
    Found(Vec<Area>),
}

#[derive(Debug, PartialEq)]
struct Mask {
    name: String,
    width: usize,
    inside: Vec<bool>,
}

impl Region {
    /// The scan area of a scanner's screen, and all of any other picture.
    pub fn auto() -> Self {
        Self(Shape::Auto)
    }

    /// All of the frame.
    pub fn full() -> Self {
        Self(Shape::Full)
    }

    /// A rectangle, which must not be empty. It is cut to the frame.
    pub fn from_rect(rect: Rect) -> Result<Self> {
        if rect.width == 0 || rect.height == 0 {
            return Err(Error::Setting("a region must be at least 1 pixel wide and high".into()));
        }
        Ok(Self(Shape::Rect(rect)))
    }

    /// The pixels whose centres lie within from 3 to 256 `corners`, each as x and y. It is cut to the frame.
    pub fn from_corners(corners: impl Into<Vec<[usize; 2]>>) -> Result<Self> {
        Ok(Self(Shape::Polygon(Polygon::new(corners.into())?)))
    }

    /// The pixels whose flags are set, row after row. The frames must be of the same size.
    pub fn from_mask(width: usize, height: usize, inside: impl Into<Vec<bool>>) -> Result<Self> {
        Self::named_mask("in memory", [width, height], inside.into())
    }

    /// The pixels of an image file that are more than half as bright as its brightest.
    pub fn from_mask_file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let fail = |cause: &dyn fmt::Display| Error::Setting(format!("the mask {name}: {cause}"));
        let reader = image::ImageReader::open(path).and_then(image::ImageReader::with_guessed_format);
        let picture = reader.map_err(|e| fail(&e))?.decode().map_err(|e| fail(&e))?.into_luma16();
        // Half the brightest value suits masks of 0 and 1 as well as those of 0 and 255.
        let half = picture.iter().max().map_or(0, |brightest| brightest / 2);
        let size = [picture.width() as usize, picture.height() as usize];
        Self::named_mask(&name, size, picture.iter().map(|&value| value > half).collect())
    }

    /// Fails if a rectangle or a polygon is outside frames of `format`, or a mask is of another size.
    pub fn check_fits(&self, format: Format) -> Result<()> {
        let Format { width, height, .. } = format;
        let why = match &self.0 {
            Shape::Rect(rect) if rect.x >= width || rect.y >= height => {
                format!("the region {self} is outside the picture")
            }
            Shape::Polygon(polygon) if polygon.bounds([width, height]).is_none() => {
                format!("the region {self} is outside the picture")
            }
            Shape::Mask(mask) if (mask.width, mask.inside.len()) != (width, width * height) => {
                format!("the mask {self} is {}x{}", mask.width, mask.inside.len() / mask.width)
            }
            _ => return Ok(()),
        };
        Err(Error::Frame(format!("{why}, and the frame is {width}x{height}")))
    }

    /// `name` stands for it in messages.
    fn named_mask(name: &str, [width, height]: [usize; 2], inside: Vec<bool>) -> Result<Self> {
        let fail = |cause: &dyn fmt::Display| Error::Setting(format!("the mask {name}: {cause}"));
        check_size(width, height).map_err(|e| fail(&e))?;
        if inside.len() != width * height {
            return Err(fail(&format_args!("it has {} pixels, and not {width}x{height}", inside.len())));
        }
        if !inside.contains(&true) {
            return Err(fail(&"it is all black, so it selects nothing"));
        }
        Ok(Self(Shape::Mask(Arc::new(Mask { name: name.to_owned(), width, inside }))))
    }
}

/// For the project's other crates.
#[doc(hidden)]
impl Region {
    /// The rectangle, if it is one.
    pub fn rect(&self) -> Option<Rect> {
        if let Shape::Rect(rect) = self.0 { Some(rect) } else { None }
    }

    /// As `parse`, but it takes no path. `None` if the text is of no other form.
    pub fn parse_shape(text: &str) -> Option<Result<Self>> {
        let numbers: Result<Vec<u32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
        match numbers.as_deref() {
            _ if text == "auto" => Some(Ok(Self::auto())),
            _ if text == "full" => Some(Ok(Self::full())),
            Ok(&[x, y, width @ 1..=u32::MAX, height @ 1..=u32::MAX]) => {
                let [x, y, width, height] = [x, y, width, height].map(|n| n as usize);
                Some(Self::from_rect(Rect { x, y, width, height }))
            }
            _ => Some(Polygon::parse(text)?.map(|polygon| Self(Shape::Polygon(polygon)))),
        }
    }

    pub fn is_mask(&self) -> bool {
        matches!(self.0, Shape::Mask(_))
    }

    /// Whether `other` can select no pixel that this does not, in any frame.
    pub fn contains(&self, other: &Self) -> bool {
        let spans = |region: &Self, y: usize| match &region.0 {
            Shape::Rect(rect) => {
                let span = rect.x..rect.x.saturating_add(rect.width).min(MAX_SIDE);
                Vec::from_iter((y >= rect.y && y - rect.y < rect.height).then_some(span))
            }
            Shape::Polygon(polygon) => polygon.spans(y).collect(),
            _ => Vec::new(),
        };
        let covers = |y: usize, span: std::ops::Range<usize>| match &self.0 {
            Shape::Mask(mask) => {
                let row = mask.inside.chunks(mask.width).nth(y);
                row.and_then(|row| row.get(span)).is_some_and(|flags| !flags.contains(&false))
            }
            _ => spans(self, y).iter().any(|own| own.start <= span.start && span.end <= own.end),
        };
        let is_drawn = matches!(other.0, Shape::Rect(_) | Shape::Polygon(_));
        self == other
            || self.0 == Shape::Full
            || is_drawn && (0..MAX_SIDE).all(|y| spans(other, y).into_iter().all(|span| covers(y, span)))
    }

    pub fn is_auto(&self) -> bool {
        matches!(self.0, Shape::Auto | Shape::Guided(_))
    }

    /// Whether it names pixels by their places, and so depends on which way up the frame is.
    pub fn is_placed(&self) -> bool {
        !matches!(self.0, Shape::Auto | Shape::Full)
    }

    /// Lets `auto` use the rectangles in which a file says that tissue is shown.
    pub fn guided_by(&self, scan_areas: &[Rect]) -> Self {
        match scan_areas {
            _ if !self.is_auto() => self.clone(),
            [] => Self(Shape::Auto),
            _ => Self(Shape::Guided(scan_areas.to_vec())),
        }
    }

    /// The rectangles that guide `auto`. There are none unless all of them fit the frame.
    pub(crate) fn guides(&self, format: Format) -> &[Rect] {
        match &self.0 {
            Shape::Guided(rects) if rects.iter().all(|&rect| format.bounds().contains(rect)) => rects,
            _ => &[],
        }
    }

    /// Exactly these areas, which must fit the frames.
    pub(crate) fn found(areas: &[Area]) -> Self {
        Self(Shape::Found(areas.to_vec()))
    }

    /// One area for each field that the region touches. A rectangle is cut to the frame.
    /// `auto` gives the whole frame, as it does for a picture that is no screen.
    pub fn areas(&self, format: Format) -> Result<Vec<Area>> {
        let Format { width, height, .. } = format;
        self.check_fits(format)?;
        let bounds = match &self.0 {
            Shape::Auto | Shape::Guided(_) | Shape::Full => format.bounds(),
            Shape::Found(areas) => return Ok(areas.clone()),
            Shape::Rect(rect) => Rect {
                width: rect.width.min(width - rect.x),
                height: rect.height.min(height - rect.y),
                ..*rect
            },
            Shape::Polygon(polygon) => polygon.bounds([width, height]).unwrap_or(format.bounds()),
            Shape::Mask(mask) => mask.bounds(),
        };
        let cut = |area: Area| match &self.0 {
            Shape::Mask(mask) => area.masked(|y, flags| {
                flags.copy_from_slice(bytemuck::cast_slice(
                    &mask.inside[y * width + bounds.x..][..bounds.width],
                ));
            }),
            Shape::Polygon(polygon) => area.masked(|y, flags| {
                for span in polygon.spans(y).filter(|span| span.start < width) {
                    flags[span.start - bounds.x..span.end.min(width) - bounds.x].fill(1);
                }
            }),
            _ => area,
        };
        Ok(Area::fields(bounds, format).map(cut).collect())
    }
}

impl Mask {
    fn bounds(&self) -> Rect {
        let (mut left, mut top, mut right, mut bottom) = (usize::MAX, usize::MAX, 0, 0);
        for at in (0..self.inside.len()).filter(|&at| self.inside[at]) {
            let (x, y) = (at % self.width, at / self.width);
            (left, top, right, bottom) = (left.min(x), top.min(y), right.max(x + 1), bottom.max(y + 1));
        }
        Rect {
            x: left.min(right),
            y: top.min(bottom),
            width: right.saturating_sub(left),
            height: bottom.saturating_sub(top),
        }
    }
}

impl FromStr for Region {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_shape(text).unwrap_or_else(|| match Path::new(text).is_file() {
            true => Self::from_mask_file(text),
            false => Err(Error::Setting(format!(
                "the region '{text}' is not 'auto', 'full', X,Y,W,H with a size of at least 1, \
                 three or more corners X,Y with spaces between, or an existing mask image"
            ))),
        })
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Shape::Auto | Shape::Guided(_) | Shape::Found(_) => f.write_str("auto"),
            Shape::Full => f.write_str("full"),
            Shape::Rect(Rect { x, y, width, height }) => write!(f, "{x},{y},{width},{height}"),
            Shape::Polygon(polygon) => polygon.fmt(f),
            Shape::Mask(mask) => f.write_str(&mask.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Layout, Range};

    fn format(width: usize, height: usize) -> Format {
        Format::new(width, height, Layout::GRAY8, Range::Full).unwrap()
    }

    #[test]
    fn a_rectangle_is_cut_to_the_frame_and_split_into_fields() {
        let region: Region = "2,1,100,100".parse().unwrap();
        let rects: Vec<_> =
            region.areas(format(10, 6).interlaced(true)).unwrap().iter().map(|a| a.rect).collect();
        assert_eq!(
            rects,
            [Rect { x: 2, y: 1, width: 8, height: 3 }, Rect { x: 2, y: 2, width: 8, height: 2 }]
        );
        assert!(region.areas(format(2, 6)).is_err());
    }

    #[test]
    fn a_mask_is_cut_to_its_bounds_and_must_match_the_frame() {
        let region = Region::from_mask(3, 3, [0, 0, 0, 0, 1, 0, 0, 1, 1].map(|v| v == 1)).unwrap();
        let area = &region.areas(format(3, 3)).unwrap()[0];
        assert_eq!(area.rect, Rect { x: 1, y: 1, width: 2, height: 2 });
        assert_eq!([area.mask_row(0), area.mask_row(1)], [Some(&[1, 0][..]), Some(&[1, 1][..])]);
        assert!(region.areas(format(9, 1)).is_err());
    }

    #[test]
    fn corners_are_cut_to_the_frame_and_are_spelt_as_they_were_given() {
        let region: Region = "1,0 9,0 1,4".parse().unwrap();
        let area = &region.areas(format(6, 3)).unwrap()[0];
        assert_eq!(
            (area.rect, region.to_string()),
            (Rect { x: 1, y: 0, width: 5, height: 3 }, "1,0 9,0 1,4".into())
        );
        assert_eq!(area.mask_row(2), Some(&[1, 1, 1, 0, 0][..]));
        assert!(region.areas(format(1, 9)).is_err());
    }

    #[test]
    fn a_region_contains_only_what_can_show_no_more() {
        let mask = Region::from_mask(3, 2, [false, true, true, false, true, true]).unwrap();
        let parse = |text: &str| if text == "mask" { mask.clone() } else { text.parse().unwrap() };
        for (outer, inner, expected) in [
            ("full", "auto", true),
            ("auto", "auto", true),
            ("auto", "1,1,1,1", false),
            ("0,0,9999,9999", "auto", false),
            ("0,0,9999,9999", "full", false),
            ("2,2,8,8", "2,2 10,2 10,10 2,10", true),
            ("2,2,8,8", "2,2 10,2 10,11 2,11", false),
            ("0,0 20,0 10,5 20,20 0,20", "1,1,5,18", true),
            ("0,0 20,0 10,5 20,20 0,20", "1,1,12,18", false),
            ("mask", "1,0,2,2", true),
            ("mask", "1,0,3,2", false),
            ("mask", "0,0,2,2", false),
            ("mask", "1,0,2,3", false),
        ] {
            assert_eq!(parse(outer).contains(&parse(inner)), expected, "{inner} in {outer}");
        }
    }

    #[test]
    fn malformed_regions_are_refused() {
        for text in [
            "",
            "1,2,3",
            "1,2,0,4",
            "-1,0,5,5",
            "1,2,3,4,5",
            "0,0 5,5",
            "0,0 5,5 9,9",
            "0,0 9,0 0,99999",
            "no-such-mask.png",
        ] {
            assert!(text.parse::<Region>().is_err(), "{text}");
        }
    }
}
