//! Reports what a chain found in an area, and draws it on the finished picture.

use serde_json::{Map, json};

use super::{Finding, Role, Step, Value};
use crate::frame::{Bitmap, Paint, Picture};
use crate::scene::Area;

/// What a chain found in one area.
pub struct Found<'a> {
    /// One for each step.
    pub findings: Vec<Option<Finding>>,
    /// The last that any stage found.
    pub edges: Option<&'a Bitmap>,
    pub edges_are_drawn: bool,
}

impl Step {
    fn draws(&self, how: &'static str) -> bool {
        self.values.contains(&Value::Word(how))
    }
}

impl Found<'_> {
    /// Whether the edges go over the picture, and nothing is to take its place.
    pub fn overlays_edges(steps: &[Step]) -> bool {
        steps.iter().any(|step| step.is_canny() && step.draws("overlay"))
            && !steps.iter().any(|step| step.draws("mask"))
    }

    /// `canvas` is memory to work in.
    pub fn publish(
        self,
        steps: &[Step],
        area: &Area,
        picture: &mut Picture<'_>,
        canvas: &mut Bitmap,
        report: &mut Map<String, Finding>,
    ) {
        let on_black = steps.iter().any(|step| step.draws("mask"));
        if on_black {
            picture.paint(Paint::Black, |y, flags| Area::flag_row(std::slice::from_ref(area), y, flags));
        }
        for (step, mut finding) in steps.iter().zip(self.findings) {
            let is_drawn = !step.draws("none");
            let drawing = match (step.stage.role, &finding) {
                (Role::Finder(None), _) => {
                    finding = self.edges.map(|edges| json!({ "pixels": edges.count() }));
                    self.edges.filter(|_| !self.edges_are_drawn).map(|edges| (Paint::Green, edges))
                }
                (Role::Finder(Some(draw)), Some(finding)) if is_drawn => {
                    draw(finding, area, canvas.reset([area.rect.width, area.rect.height]));
                    Some((Paint::Magenta, &*canvas))
                }
                _ => None,
            };
            if let Some((paint, bitmap)) = drawing.filter(|_| is_drawn) {
                picture.paint_bitmap(
                    if step.draws("mask") { Paint::White } else { paint },
                    area.rect,
                    area.row_step,
                    bitmap,
                );
            }
            report.extend(finding.map(|finding| (step.stage.name.to_owned(), finding)));
        }
    }

    /// For a frame with no area, where the stages never ran.
    pub fn publish_nothing(steps: &[Step], report: &mut Map<String, Finding>) {
        for step in steps {
            match step.stage.role {
                Role::Finder(None) => report.insert(step.stage.name.to_owned(), json!({ "pixels": 0 })),
                Role::Finder(Some(_)) => report.insert(step.stage.name.to_owned(), json!([])),
                _ => None,
            };
        }
    }
}
