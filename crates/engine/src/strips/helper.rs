//! One lane's part in a frame that is split into strips.

use std::ops::Range;
use std::sync::Arc;

use crate::device::cuda::{Carrier, Gpu, Transfer, TransferSpec};
use crate::device::{Device, Lane};
use crate::error::Result;
use crate::frame::{Format, Picture, Plane, PlaneRef, Rect};
use crate::ops::edges::{self, Crest, Point, Settings};
use crate::scene::Area;
use crate::stage::StageArgs;
use crate::stages::hough::{self, VOTERS};

pub(super) struct Helper {
    cpu_edges: edges::cpu::Edges,
    cuda: Option<OnGpu>,
    pub lane: Arc<Lane>,
}

struct OnGpu {
    edges: edges::cuda::Edges,
    /// For each of [`VOTERS`].
    voters: Vec<Box<dyn hough::cuda::Voter>>,
    transfer: Transfer,
}

impl OnGpu {
    fn get<'a>(kept: &'a mut Option<Self>, gpu: &Gpu) -> Result<&'a mut Self> {
        gpu.bind()?;
        Ok(match kept {
            Some(kept) => kept,
            none => none.insert(Self {
                edges: edges::cuda::Edges::default(),
                voters: VOTERS.iter().map(|voters| (voters.cuda)(gpu)).collect::<Result<_>>()?,
                transfer: Transfer::new(gpu)?,
            }),
        })
    }
}

impl Helper {
    pub fn new(lane: &Arc<Lane>) -> Self {
        Self { cpu_edges: edges::cpu::Edges::default(), cuda: None, lane: lane.clone() }
    }

    /// The accumulator that `points` give for one of [`VOTERS`].
    pub fn vote(&mut self, shape: usize, args: &StageArgs<'_>, points: &[Point]) -> Result<Vec<u32>> {
        match &self.lane.device {
            Device::Cpu(cpu) => Ok(cpu.run(|level| (VOTERS[shape].cpu)().vote(level, args, points).to_vec())),
            Device::Cuda(gpu) => {
                let OnGpu { voters, transfer, .. } = OnGpu::get(&mut self.cuda, gpu)?;
                voters[shape].vote(args, transfer.stream(), points).map(<[u32]>::to_vec)
            }
        }
    }

    /// Canny's work on all of an area, but for the hysteresis.
    fn all_crests(
        &mut self,
        settings: Settings,
        area: &Area,
        picture: &mut Picture<'_>,
    ) -> Result<Vec<Crest>> {
        let Area { rect, row_step, ref mask } = *area;
        match &self.lane.device {
            Device::Cpu(cpu) => Ok(cpu.run(|level| {
                self.cpu_edges.crests(level, settings, picture.plane.part(rect, row_step), area)
            })),
            Device::Cuda(gpu) => {
                let OnGpu { edges, transfer, .. } = OnGpu::get(&mut self.cuda, gpu)?;
                edges.prepare(gpu)?;
                let spec = TransferSpec {
                    rect,
                    row_step,
                    mask: mask.as_ref(),
                    unrounded: false,
                    copy_around: None,
                    on_card: None,
                    carrier: Carrier::CopyEngine,
                };
                let strip = transfer.upload(gpu, picture, spec)?;
                let crests = edges.crests(strip.stream(), settings, strip.plane, area)?;
                strip.wait().map(|()| crests)
            }
        }
    }

    /// The crests of `rows`, found with a halo of all the rows that can affect them.
    pub fn crests(
        &mut self,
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

        let found = self.all_crests(
            settings,
            &strip_area,
            &mut Picture::new(strip.bytes_mut(), format.row_bytes(), format)?,
        )?;
        let moved = found
            .into_iter()
            .map(|(point, strong)| (Point { y: point.y + (top * area.row_step) as u16, ..point }, strong));
        Ok(moved.filter(|(point, _)| rows.contains(&point.place(area.row_step)[1])).collect())
    }
}
