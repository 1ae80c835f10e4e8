//! Takes one frame through its order on one lane.

use std::sync::Arc;

use fearless_simd::Level;

use super::executor::{Executor, Task};
use super::lanes::Lane;
use super::planner::Order;
use super::strips::Strips;
use super::{Lanes, Report, marks};
use crate::device::Device;
use crate::error::Result;
use crate::frame::{Bitmap, Picture, Rect};
use crate::scene::{Noise, Overlays, Scene};
use crate::stage::Found;

/// Gives a frame's noise. It is asked as late as can be, so that a GPU's upload hides the time it takes.
pub(super) type Measure<'a> = &'a mut dyn FnMut(&Picture<'_>) -> Noise;

pub(super) struct Runner {
    executor: Executor,
    strips: Strips,
    overlays: Overlays,
    canvas: Bitmap,
}

impl Runner {
    /// The other `lanes` help only with an order to split the frame.
    pub fn new(lane: &Arc<Lane>, lanes: &Lanes) -> Self {
        let strips = Strips::new(lane, lanes);
        Self {
            executor: Executor::new(lane.clone()),
            strips,
            overlays: Overlays::default(),
            canvas: Bitmap::default(),
        }
    }

    /// `noise` is called once, with the picture as it came.
    pub fn run(&mut self, picture: Picture<'_>, order: &Order, noise: Measure<'_>) -> Result<Report> {
        let (mut picture, mut known) = (picture.with_range(order.range), None);
        let mut scene = |picture: &Picture<'_>| {
            *known.get_or_insert_with(|| Scene { noise: noise(picture), follows: order.follows })
        };
        let mut report = Report { screen: order.screen.clone(), ..Report::default() };
        if order.in_strips {
            self.run_chain(&mut picture, order, &mut scene, &mut report)?;
        } else {
            self.executor
                .lane
                .clone()
                .attempt(|| self.run_chain(&mut picture, order, &mut scene, &mut report))?;
        }
        report.scene = scene(&picture);
        report.sigma = order.chain.needs_noise().then_some(report.scene.noise.sigma);
        if order.blank_outside {
            marks::blank_outside(&mut picture, &order.areas);
        }
        if order.draw_region {
            marks::draw_outline(
                &mut picture,
                if order.screen.is_some() { self.overlays.areas() } else { &order.areas },
            );
        }
        Ok(report)
    }

    fn run_chain(
        &mut self,
        picture: &mut Picture<'_>,
        order: &Order,
        scene: &mut impl FnMut(&Picture<'_>) -> Scene,
        report: &mut Report,
    ) -> Result<()> {
        let Self { executor, strips, overlays, canvas } = self;
        let steps = &order.chain.0[..];
        let on_gpu = matches!(executor.lane.device, Device::Cuda(_)) && !steps.is_empty() && !order.in_strips;
        if let Some((scan, look)) = &order.screen {
            // The search takes the host as long as the stages take a GPU, and overlays seldom move.
            // So a GPU starts with the last frame's, and starts again if they have.
            let guess = overlays.guess(scan).filter(|_| on_gpu && !order.chain.remembers());
            let mut search = |picture: &Picture<'_>| overlays.cut(Level::new(), picture, scan, *look);
            if let Some(area) = &guess {
                if let Some(found) =
                    executor.run(Task { steps, area }, &mut *scene, picture, Some(area.rect), search)?
                {
                    found.publish(steps, area, picture, canvas, &mut report.findings);
                    return Ok(());
                }
            } else {
                search(picture);
            }
        }

        let areas = if order.screen.is_some() { overlays.areas() } else { &order.areas };
        if let Some(source) =
            picture.source.filter(|_| areas.is_empty() || steps.is_empty() || order.in_strips)
        {
            picture.plane.copy_from(source);
        }
        let height = areas.iter().map(|area| area.rect.height).sum();
        let mut bounds = areas.first().map(|area| Rect { height, ..area.rect });
        if areas.is_empty() {
            report.is_idle = true;
            Found::publish_nothing(steps, &mut report.findings);
        }
        for area in areas.iter().filter(|_| !steps.is_empty()) {
            let task = Task { steps, area };
            let found = if order.in_strips {
                Some(strips.run(task, scene(picture), picture)?)
            } else {
                executor.run(task, &mut *scene, picture, bounds.take(), |_| true)?
            };
            found
                .into_iter()
                .for_each(|found| found.publish(steps, area, picture, canvas, &mut report.findings));
        }
        Ok(())
    }
}
