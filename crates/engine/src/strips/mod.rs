//! One picture over all the lanes: each finds the crests in a strip of rows, and counts their votes.
//!
//! An edge can wind through every strip, so the host links the crests. It also sums the accumulators,
//! and finds the shapes in the sum. The other stages run on one lane, as ever.

mod helper;

use std::ops::Range;
use std::sync::Arc;

use self::helper::Helper;
use crate::backend::{Backend, Task};
use crate::chain::{Results, Step};
use crate::device::{Lane, Lanes};
use crate::error::{Error, Result};
use crate::frame::{Bitmap, Picture};
use crate::ops::edges::{Point, Settings, link_crests};
use crate::scene::{Area, Scene, SceneEstimator};
use crate::stage::{Finding, StageArgs};
use crate::stages::Canny;
use crate::stages::hough::VOTERS;

pub(crate) struct Strips {
    home: Arc<Lane>,
    /// For each run of stages that have no use for edges.
    others: Vec<Backend>,
    /// For each lane.
    helpers: Vec<Helper>,
    edges: Bitmap,
}

impl Strips {
    pub fn new(home: &Arc<Lane>, lanes: &Lanes) -> Self {
        let helpers = lanes.lanes.iter().map(Helper::new).collect();
        Self { home: home.clone(), others: Vec::new(), helpers, edges: Bitmap::default() }
    }

    /// Whether any of `steps` can be split.
    pub fn suit(steps: &[Step]) -> bool {
        steps.iter().any(Step::is_detector)
    }

    pub fn run(
        &mut self,
        steps: &[Step],
        scene: Scene,
        area: &Area,
        picture: &mut Picture<'_>,
    ) -> Result<Results<'_>> {
        let format = picture.plane.format().as_floats();
        let (mut grey, mut findings, mut points) = (picture.plane.to_grey(), Vec::new(), None);
        let mut floats = Picture::new(bytemuck::cast_slice_mut(&mut grey), format.row_bytes(), format)?;
        let runs = steps.chunk_by(|a, b| !a.is_detector() && !b.is_detector());
        self.others.resize_with(runs.clone().count(), || Backend::new(&self.home));
        for (run, backend) in runs.zip(&mut self.others) {
            let (step, task) = (&run[0], Task::new(run, area));
            if !step.is_detector() {
                self.home.attempt(|| backend.run(task, &mut SceneEstimator::new(scene), &mut floats))?;
                findings.extend(backend.results(task, scene, 0).findings);
                continue;
            }
            let own_settings = step.params::<Canny>().map(|canny| canny.settings());
            if own_settings.is_some() || points.is_none() {
                let settings = own_settings.unwrap_or_else(Settings::usual);
                let plane = floats.plane.part(area.rect, area.row_step);
                let crests =
                    each(&mut self.helpers, area, |helper, rows| helper.crests(settings, plane, area, rows))?;
                let (edges, found) = link_crests(area, &crests.concat());
                (self.edges, points) = (edges, Some(found));
            }
            let shape = VOTERS.iter().position(|voters| std::ptr::eq(voters.stage, step.stage));
            let search = |(shape, points)| search(&mut self.helpers, shape, &step.args(scene, area), points);
            findings.push(shape.zip(points.as_deref()).map(search).transpose()?.flatten());
        }
        let result = floats.plane.part(area.rect, area.row_step).to_grey();
        picture.plane.part_mut(area.rect, area.row_step).set_grey(&result);
        Ok(Results { findings, edges: points.map(|_| &self.edges), edges_are_drawn: false })
    }
}

/// The Hough transform for one of [`VOTERS`].
fn search(
    helpers: &mut [Helper],
    shape: usize,
    args: &StageArgs<'_>,
    points: &[Point],
) -> Result<Option<Finding>> {
    let votes = each(helpers, args.area, |helper, rows| {
        let first_in = |y| points.partition_point(|point| point.place(args.area.row_step)[1] < y);
        helper.vote(shape, args, &points[first_in(rows.start)..first_in(rows.end)])
    })?;
    let mut voter = (VOTERS[shape].cpu)();
    let sums = voter.vote(crate::device::simd::usual(), args, &[]);
    votes.iter().for_each(|votes| sums.iter_mut().zip(votes).for_each(|(sum, votes)| *sum += votes));
    voter.conclude(args, points);
    Ok(voter.finding(args))
}

/// Gives each lane a strip of the area's rows, all at once.
fn each<T: Send>(
    helpers: &mut [Helper],
    area: &Area,
    work: impl Fn(&mut Helper, Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (height, work) = (area.rect.height, &work);
    let rows = height.div_ceil(helpers.len());
    std::thread::scope(|scope| {
        let strips = helpers.iter_mut().zip((0..height).step_by(rows));
        let threads = Vec::from_iter(strips.map(|(helper, top)| {
            scope.spawn(move || helper.lane.clone().attempt(|| work(helper, top..height.min(top + rows))))
        }));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(Error::panicked()))).collect()
    })
}
