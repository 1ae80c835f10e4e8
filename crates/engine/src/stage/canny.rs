//! Canny's edge detector. `edges` does the work, and keeps the result for `lines` and `circles`.

use super::edges::{DRAW, Settings, reference};
use super::{Call, CpuStage, CpuWork, CudaStage, CudaWork, Instance, Param, Role, Slices, Stage};
use crate::error::Result;

pub(crate) static STAGE: Stage = Stage {
    name: "canny",
    help: "Finds edges, one pixel wide, and reports how many pixels they have.",
    params: &[
        Param::number(
            "low",
            0.0..=1500.0,
            Settings::USUAL[0],
            "An edge goes on while the 3x3 Sobel's magnitude is above this. A step of one level gives 4.",
        ),
        Param::number(
            "high",
            0.0..=1500.0,
            Settings::USUAL[1],
            "An edge needs one pixel above this. The lower of the two is taken for low.",
        ),
        Param::number(
            "sigma",
            0.0..=10.0,
            Settings::USUAL[2],
            "The blur that comes first, in pixels. More ignores finer detail, and costs time.",
        ),
        DRAW,
    ],
    role: Role::Finder(None),
    slices: Slices::Apart,
    needs_noise: |_| false,
    bytes_per_pixel: |_| 2,
    reference: || {
        Box::new(|call, work| {
            work.edges = Some(reference::Edges::find(Settings::of(call), call.area, &work.grey));
            None
        })
    },
    trials: &[
        ":low=20:high=90",
        ":sigma=0:draw=mask",
        ":low=50:high=50:sigma=0.6",
        ":low=0:high=900:sigma=0",
        ":low=9:high=3:sigma=4",
    ],
    cpu: || Box::new(Canny),
    cuda: |_| Ok(Box::new(Canny)),
};

struct Canny;

impl Instance for Canny {}

impl CpuStage for Canny {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        work.edges.find(work.level, Settings::of(call), work.plane.view(), call.area);
    }
}

impl CudaStage for Canny {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        work.edges.find(work.stream, Settings::of(call), *work.plane)
    }
}
