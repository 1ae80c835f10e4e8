//! Canny's edge detector. `edges` does the work, and keeps the result for `lines` and `circles`.

use crate::error::Result;
use crate::ops::edges::{Settings, reference};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Draw, Instance, Needs, Param, Params, Role, Slices, Stage,
    StageArgs, params,
};

params! {
    /// Finds edges, one pixel wide, and reports how many pixels they have.
    Canny {
        /// The lower hysteresis threshold on the magnitude of the 3x3 Sobel gradient. A step of one grey
        /// level gives 4.
        low: f32 = Param::number(0.0..=1500.0, Settings::USUAL[0]),
        /// The upper hysteresis threshold. If it is below low, the two are swapped.
        high: f32 = Param::number(0.0..=1500.0, Settings::USUAL[1]),
        /// The blur that comes first, in pixels. More ignores finer detail, and costs time.
        sigma: f32 = Param::number(0.0..=10.0, Settings::USUAL[2]),
        /// Draws the results over the image (overlay), as white on black (mask), or not at all (none).
        draw: Draw = Param::DRAW,
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "canny",
    help: Canny::HELP,
    params: Canny::PARAMS,
    role: Role::EdgeDetector,
    slices: Slices::Apart,
    needs: |values| Needs::new(3.0 + 2.0 * Canny::from_values(values).sigma, 2),
    reference: || {
        Box::new(|args, work| {
            work.edges =
                Some(reference::Edges::find(args.params::<Canny>().settings(), args.area, &work.grey));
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
    cpu: || Box::new(EdgeFinder),
    cuda: |_| Ok(Box::new(EdgeFinder)),
};

impl Canny {
    pub(crate) fn settings(&self) -> Settings {
        Settings::new([self.low, self.high, self.sigma])
    }
}

struct EdgeFinder;

impl Instance for EdgeFinder {}

impl CpuStage for EdgeFinder {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        work.edges.find(work.level, args.params::<Canny>().settings(), work.plane.view(), args.area);
    }
}

impl CudaStage for EdgeFinder {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        work.edges.find(work.stream, args.params::<Canny>().settings(), *work.plane)
    }
}
