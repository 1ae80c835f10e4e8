//! Reports what a chain found in an area, and draws it on the finished picture.

use super::Step;
use crate::frame::{Bitmap, Paint, Picture};
use crate::scene::Area;
use crate::stage::{Draw, Finding, Role};

/// Findings under their stages' names, in the order in which they were made.
pub type Findings = Vec<(&'static str, Finding)>;

/// What a chain found in one area.
pub struct Results<'a> {
    /// One for each step.
    pub findings: Vec<Option<Finding>>,
    /// The last that any stage found.
    pub edges: Option<&'a Bitmap>,
    pub edges_are_drawn: bool,
}

impl Results<'_> {
    /// Draws what is to be drawn, and returns the findings. `canvas` is memory to work in.
    pub fn publish(
        self,
        steps: &[Step],
        area: &Area,
        picture: &mut Picture<'_>,
        canvas: &mut Bitmap,
    ) -> Findings {
        if steps.iter().any(|step| step.draws(Draw::Mask)) {
            picture.paint(Paint::Black, |y, flags| Area::flag_row(std::slice::from_ref(area), y, flags));
        }
        let mut published = Findings::new();
        for (step, mut finding) in steps.iter().zip(self.findings) {
            let is_drawn = !step.draws(Draw::None);
            let drawing = match (step.stage.role, &finding) {
                (Role::EdgeDetector, _) => {
                    finding = self.edges.map(|edges| Finding::Edges(edges.count()));
                    self.edges.filter(|_| !self.edges_are_drawn).map(|edges| (Paint::Green, edges))
                }
                (Role::ShapeDetector { draw, .. }, Some(finding)) if is_drawn => {
                    draw(finding, area, canvas.reset([area.rect.width, area.rect.height]));
                    Some((Paint::Magenta, &*canvas))
                }
                _ => None,
            };
            if let Some((paint, bitmap)) = drawing.filter(|_| is_drawn) {
                let paint = if step.draws(Draw::Mask) { Paint::White } else { paint };
                picture.paint_bitmap(paint, area.rect, area.row_step, bitmap);
            }
            published.extend(finding.map(|finding| (step.stage.name, finding)));
        }
        published
    }

    /// The findings for a frame with no area, where the stages never ran.
    pub(crate) fn of_no_area(steps: &[Step]) -> Findings {
        let nothing = |step: &Step| match step.stage.role {
            Role::EdgeDetector => Some((step.stage.name, Finding::Edges(0))),
            Role::ShapeDetector { nothing, .. } => Some((step.stage.name, nothing())),
            _ => None,
        };
        steps.iter().filter_map(nothing).collect()
    }
}
