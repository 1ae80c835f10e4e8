//! The magnitude of Sobel's gradient.

use despeckle_kernels as kernels;
use fearless_simd::Simd;
use fearless_simd::prelude::*;

use crate::device::cuda::{Buffer, Kernel};
use crate::device::padded::PaddedPlane;
use crate::device::simd::{Each, load, store};
use crate::error::Result;
use crate::ops::window::cpu::{RowAt, RowFilter, raise, write_rows};
use crate::ops::window::cuda::overlapping;
use crate::ops::window::reference::{filter, square};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Instance, Needs, Role, Slices, Stage, StageArgs,
    filter_reference, params,
};

params! {
    /// Shows the magnitude of the 3x3 Sobel gradient, up to 255.
    Sobel {}
}

pub(crate) static STAGE: Stage = Stage {
    name: "sobel",
    help: Sobel::HELP,
    params: Sobel::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |_| Needs::new(2.0, 4),
    reference: || filter_reference(reference),
    trials: &[""],
    cpu: || Box::<Cpu>::default(),
    cuda: |gpu| Ok(Box::new(Cuda(gpu.function(&kernels::WINDOW, "sobel")?, Buffer::default()))),
};

/// A neighbour outside the region counts as the pixel itself.
fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    filter(args.area, grey, |pixels, x, y, own| {
        let slope = |weight: fn(isize, isize) -> isize| -> f32 {
            square(1).map(|(dx, dy)| weight(dx, dy) as f32 * pixels.at(x + dx, y + dy).unwrap_or(own)).sum()
        };
        slope(|dx, dy| dx * (2 - dy.abs())).hypot(slope(|dx, dy| dy * (2 - dx.abs()))).min(255.0)
    });
}

#[derive(Default)]
struct Cpu(PaddedPlane);

impl Instance for Cpu {}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        raise(work.level, work.plane.view(), args.area, 1, &mut self.0);
        write_rows(work.level, work.plane.view_mut(), args.area, self);
    }
}

impl RowFilter for Cpu {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        let len = line.len();
        let lines =
            [0, 1, 2, 3, 4, 5, 6, 7, 8].each(|i| &self.0.moved(at.y, 0, [i % 3 - 1, i / 3 - 1])[..len]);
        for i in 0..len / S::f32s::LEN {
            let own = load(simd, lines[4], i);
            let mut p = [own; 9];
            for (p, line) in p.iter_mut().zip(lines) {
                *p = load(simd, line, i).simd_gt(0.0).select(load(simd, line, i), own);
            }
            let (falling, rising) = (p[8] - p[0], p[2] - p[6]);
            let (across, down) =
                ((p[5] - p[3]).mul_add(2.0, falling + rising), (p[7] - p[1]).mul_add(2.0, falling - rising));
            store::<S>(across.mul_add(across, down * down).sqrt().min(255.0), line, i);
        }
    }
}

struct Cuda(Kernel, Buffer);

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, _: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let swap = work.plane.swap(work.stream, &mut self.1)?;
        // SAFETY: `Swap` is the kernel's argument.
        unsafe { overlapping(swap.from, 1).queue(work.stream, &self.0, swap) }
    }
}
