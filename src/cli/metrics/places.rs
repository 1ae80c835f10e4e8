//! The places that `metrics` measures in a picture, with no reference.

use anyhow::{Context, Result};
use despeckle_engine::{Format, Layout, Range, Region};
use despeckle_lab::measure::{Edge, PatchStats};

#[derive(clap::Args)]
pub(super) struct Places {
    /// Even speckle, for ENL: a disc X,Y,R, a rectangle X,Y,W,H, or the path of a mask image
    #[arg(long, value_name = "PATCH", allow_hyphen_values = true, value_parser = parse_patch)]
    background: Option<Shape>,
    /// A cyst or a lesion, for gCNR and CNR against the background
    #[arg(long, value_name = "PATCH", allow_hyphen_values = true, value_parser = parse_patch, requires = "background")]
    target: Option<Shape>,
    /// For edge width: the rim of a disc X,Y,R, or a line X1,Y1,X2,Y2 along a straight edge
    #[arg(long, allow_hyphen_values = true, value_parser = parse_edge)]
    edge: Option<Edge>,
}

#[derive(Clone)]
enum Shape {
    Disc([f64; 3]),
    Region(Region),
}

fn numbers(text: &str) -> Vec<f64> {
    let number = |part: &str| part.trim().parse().ok().filter(|number: &f64| number.abs() < 1e6);
    text.split(',').map(number).collect::<Option<_>>().unwrap_or_default()
}

fn parse_patch(text: &str) -> Result<Shape, String> {
    match numbers(text)[..] {
        [x, y, radius] if radius > 0.0 => Ok(Shape::Disc([x, y, radius])),
        _ if text != "auto" && std::path::Path::new(text).is_file() => {
            text.parse().map(Shape::Region).map_err(|error| error.to_string())
        }
        _ => (text.parse().ok().filter(|_| text != "auto").map(Shape::Region))
            .ok_or_else(|| "expected X,Y,R, or X,Y,W,H, or an existing mask image".to_owned()),
    }
}

fn parse_edge(text: &str) -> Result<Edge, &'static str> {
    match numbers(text)[..] {
        [x, y, radius] if radius >= 2.0 => Ok(Edge::Round { centre: [x, y], radius }),
        [x1, y1, x2, y2] if (x2 - x1).hypot(y2 - y1) >= 4.0 => {
            Ok(Edge::Straight { from: [x1, y1], to: [x2, y2] })
        }
        _ => Err("expected X,Y,R with a radius of 2 to a million, or X1,Y1,X2,Y2 at least 4 pixels apart"),
    }
}

impl Shape {
    fn patch(&self, grey: &[f32], width: usize) -> Result<PatchStats> {
        let levels: Vec<f32> = match self {
            Self::Disc([x, y, radius]) => {
                let inside = |at: &usize| ((at % width) as f64 - x).hypot((at / width) as f64 - y) <= *radius;
                (0..grey.len()).filter(inside).map(|at| grey[at]).collect()
            }
            Self::Region(region) => {
                let area =
                    &region.areas(Format::new(width, grey.len() / width, Layout::GRAY8, Range::Full)?)?[0];
                itertools::iproduct!(0..area.rect.height, 0..area.rect.width)
                    .filter(|&(y, x)| area.mask_row(y).is_none_or(|mask| mask[x] == 1))
                    .map(|(y, x)| grey[(area.rect.y + y) * width + area.rect.x + x])
                    .collect()
            }
        };
        PatchStats::of(&levels)
            .with_context(|| format!("it holds no pixel of the {width}x{} frame", grey.len() / width))
    }
}

impl Places {
    pub fn are_given(&self) -> bool {
        self.background.is_some() || self.edge.is_some()
    }

    /// Each measure that was asked for, under its key, for one frame.
    pub fn measure(&self, grey: &[f32], width: usize) -> Result<Vec<(&'static str, Option<f64>)>> {
        let mut found = Vec::new();
        if let Some(background) = &self.background {
            let background = background.patch(grey, width).context("the background")?;
            if let Some(target) = &self.target {
                let target = target.patch(grey, width).context("the target")?;
                found.push(("gcnr", Some(target.gcnr(&background))));
                found.push(("cnr", target.cnr(&background)));
                found.push(("contrast", Some(target.mean - background.mean)));
            }
            found.push(("enl", background.enl()));
        }
        found.extend(self.edge.map(|edge| ("edge_width", edge.width(grey, width))));
        Ok(found)
    }
}
