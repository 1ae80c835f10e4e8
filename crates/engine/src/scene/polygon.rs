//! A region that is given by its corners.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::frame::{MAX_SIDE, Rect};

const MAX_CORNERS: usize = 256;

/// Corners lie between pixels, so that 0,0 is the top left of the first. A pixel is inside if its centre is.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Polygon(Vec<[usize; 2]>);

impl Polygon {
    pub fn new(corners: Vec<[usize; 2]>) -> Result<Self> {
        let polygon = Self(corners);
        let why = match () {
            () if !(3..=MAX_CORNERS).contains(&polygon.0.len()) => {
                format!("has from 3 to {MAX_CORNERS} corners")
            }
            () if polygon.0.iter().flatten().any(|&place| place > MAX_SIDE) => {
                format!("has no corner beyond {MAX_SIDE}")
            }
            () if polygon.bounds([MAX_SIDE; 2]).is_none() => "has corners that enclose a pixel".to_owned(),
            () => return Ok(polygon),
        };
        Err(Error::Setting(format!("a region {why}")))
    }

    /// From `X,Y X,Y X,Y`. `None` if the text is not of that form.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let corner =
            |pair: &str| pair.split_once(',').and_then(|(x, y)| Some([x.parse().ok()?, y.parse().ok()?]));
        let corners: Vec<_> = text.split_whitespace().map(corner).collect::<Option<_>>()?;
        (corners.len() > 2).then(|| Self::new(corners))
    }

    /// The runs of row `y` that are inside, from the left.
    pub fn spans(&self, y: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let edges = self.0.iter().circular_tuple_windows().filter(|(a, b)| (a[1] <= y) != (b[1] <= y));
        let first_past = |(a, b): (&[usize; 2], &[usize; 2])| {
            let [[x0, y0], [x1, y1]] = if a[1] < b[1] { [*a, *b] } else { [*b, *a] };
            // The edge crosses the row's middle at this x, times twice its height.
            let crossing = x0 * (2 * (y1 - y) - 1) + x1 * (2 * (y - y0) + 1);
            (crossing + (y1 - y0) - 1) / (2 * (y1 - y0))
        };
        edges.map(first_past).sorted().tuples().map(|(start, end)| start..end).filter(|span| !span.is_empty())
    }

    /// Of its pixels within a frame of this size, if it has any.
    pub fn bounds(&self, [width, height]: [usize; 2]) -> Option<Rect> {
        let (top, bottom) = self.0.iter().map(|corner| corner[1]).minmax().into_option()?;
        let cut = |y| {
            let spans = self.spans(y).filter(|span| span.start < width);
            spans.map(move |span| Rect {
                x: span.start,
                y,
                width: span.end.min(width) - span.start,
                height: 1,
            })
        };
        (top..bottom.min(height)).flat_map(cut).reduce(Rect::union)
    }
}

impl fmt::Display for Polygon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().map(|[x, y]| format!("{x},{y}")).format(" "))
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_pixel_is_inside_if_a_ray_from_its_centre_crosses_an_odd_number_of_edges() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..300 {
            let corners = Vec::from_iter(
                (0..random.random_range(3..8)).map(|_| [(); 2].map(|()| random.random_range(0..20))),
            );
            let polygon = Polygon(corners);
            for (x, y) in itertools::iproduct!(0..20, 0..20) {
                let is_left = |(a, b): &(&[usize; 2], &[usize; 2])| {
                    let [[x0, y0], [x1, y1]] = [a, b].map(|corner| corner.map(|place| place as f64));
                    let along = (y as f64 + 0.5 - y0) / (y1 - y0);
                    (0.0..1.0).contains(&along) && x0 + along * (x1 - x0) < x as f64 + 0.5001
                };
                let crossings = polygon.0.iter().circular_tuple_windows().filter(is_left).count();
                assert_eq!(
                    polygon.spans(y).any(|span| span.contains(&x)),
                    crossings % 2 == 1,
                    "{x},{y} in {polygon}"
                );
            }
        }
    }
}
