//! One picture over all the lanes: each finds the crests in a strip of rows, and counts their votes.
//!
//! An edge can wind through every strip, so the host links the crests. It also sums the accumulators,
//! and finds the shapes in the sum. The other stages run on one lane, as ever.

use std::ops::Range;
use std::sync::Arc;

use super::Lanes;
use super::executor::{Executor, Task};
use super::instances::Instances;
use super::lanes::Lane;
use super::slot::stopped;
use crate::error::Result;
use crate::frame::{Bitmap, Format, Picture, Plane, PlaneRef, Rect};
use crate::scene::{Area, Scene};
use crate::stage::edges::{Crest, Point, Settings, link_crests};
use crate::stage::{CpuStage, Found};

pub(super) struct Strips {
    home: Arc<Lane>,
    /// For each run of stages that have no use for edges.
    others: Vec<Executor>,
    /// For each lane.
    helpers: Vec<Executor>,
    /// The Hough transforms, for their second halves.
    stages: Instances<dyn CpuStage>,
    edges: Bitmap,
}

impl Strips {
    pub fn new(home: &Arc<Lane>, lanes: &Lanes) -> Self {
        let helpers = lanes.lanes.iter().cloned().map(Executor::new).collect();
        Self {
            home: home.clone(),
            others: Vec::new(),
            helpers,
            stages: Instances::default(),
            edges: Bitmap::default(),
        }
    }

    pub fn run(&mut self, task: Task<'_>, scene: Scene, picture: &mut Picture<'_>) -> Result<Found<'_>> {
        let (Task { steps, area, .. }, format) = (task, picture.plane.format().as_floats());
        let (mut grey, mut findings, mut points) = (picture.plane.to_grey(), Vec::new(), None);
        let mut floats = Picture::new(bytemuck::cast_slice_mut(&mut grey), format.row_bytes(), format)?;
        let runs = steps.chunk_by(|a, b| !a.uses_edges() && !b.uses_edges());
        self.others.resize_with(runs.clone().count(), || Executor::new(self.home.clone()));
        for (run, executor) in runs.zip(&mut self.others) {
            let (step, index) = (&run[0], findings.len());
            if !step.uses_edges() {
                let (found, _) = self
                    .home
                    .attempt(|| executor.run(Task { steps: run, ..task }, |_| scene, &mut floats, None))?;
                findings.extend(found.findings);
                continue;
            }
            let call = step.call(scene, area);
            if step.is_canny() || points.is_none() {
                let settings = if step.is_canny() { Settings::of(&call) } else { Settings::usual() };
                let plane = floats.plane.part(area.rect, area.row_step);
                let crests = each(&mut self.helpers, area, |helper, rows| {
                    crests(helper, settings, plane, area, rows)
                })?;
                let (edges, found) = link_crests(area, &crests.concat());
                (self.edges, points) = (edges, Some(found));
            }
            let stage = self
                .stages
                .matching(steps, |stage| Ok((stage.cpu)()))?
                .nth(index)
                .expect("there is one for each step");
            if let Some((voter, points)) = stage.as_voter().zip(points.as_deref()) {
                let votes = each(&mut self.helpers, area, |helper, rows| {
                    let [start, end] = [rows.start, rows.end]
                        .map(|y| points.partition_point(|point| point.place(area.row_step)[1] < y));
                    helper.vote(task, scene, index, &points[start..end]).map(<[u32]>::to_vec)
                })?;
                let sums = voter.vote(fearless_simd::Level::new(), &call, &[]);
                votes
                    .iter()
                    .for_each(|votes| sums.iter_mut().zip(votes).for_each(|(sum, votes)| *sum += votes));
                voter.conclude(&call, points);
            }
            findings.push(stage.finding(&call));
        }
        let result = floats.plane.part(area.rect, area.row_step).to_grey();
        picture.plane.part_mut(area.rect, area.row_step).set_grey(&result);
        Ok(Found { findings, edges: points.map(|_| &self.edges), edges_are_drawn: false })
    }
}

/// Gives each lane a strip of the area's rows, all at once.
fn each<T: Send>(
    helpers: &mut [Executor],
    area: &Area,
    work: impl Fn(&mut Executor, Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (height, work) = (area.rect.height, &work);
    let rows = height.div_ceil(helpers.len());
    std::thread::scope(|scope| {
        let strips = helpers.iter_mut().zip((0..height).step_by(rows));
        let threads = Vec::from_iter(strips.map(|(helper, top)| {
            scope.spawn(move || helper.lane.clone().attempt(|| work(helper, top..height.min(top + rows))))
        }));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(stopped()))).collect()
    })
}

/// Those of `rows`, found with a halo of all the rows that can affect them.
fn crests(
    helper: &mut Executor,
    settings: Settings,
    plane: PlaneRef<'_>,
    area: &Area,
    rows: Range<usize>,
) -> Result<Vec<Crest>> {
    let top = rows.start.saturating_sub(settings.keep_off());
    let rect = Rect {
        x: 0,
        y: top,
        width: plane.width(),
        height: plane.height().min(rows.end + settings.keep_off()) - top,
    };
    let mask = area
        .mask
        .as_ref()
        .map(|mask| mask[top * area.mask_pitch()..rect.bottom() * area.mask_pitch()].into());
    // A field's rows keep their step, which bends the gradients' angles.
    let format = Format { height: rect.height * area.row_step, ..plane.format() };
    let mut strip = Plane::new(vec![0; format.row_bytes() * format.height], format.row_bytes(), format)?;
    let strip_area = Area { rect: Rect { y: 0, ..rect }, row_step: area.row_step, mask };
    strip.part_mut(strip_area.rect, area.row_step).copy_from(plane.part(rect, 1));

    let found = helper.crests(
        settings,
        &strip_area,
        &mut Picture::new(strip.bytes_mut(), format.row_bytes(), format)?,
    )?;
    let moved = found
        .into_iter()
        .map(|(point, strong)| (Point { y: point.y + (top * area.row_step) as u16, ..point }, strong));
    Ok(moved.filter(|(point, _)| rows.contains(&point.place(area.row_step)[1])).collect())
}
