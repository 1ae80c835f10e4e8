//! Sorts the grey levels into classes by Lloyd's iterations on their histogram.

use despeckle_kernels as kernels;
use fearless_simd::Simd;

use crate::device::cuda::{Kernel, Launch};
use crate::error::Result;
use crate::ops::histogram::{Counter, Histogram, bin};
use crate::ops::window::cpu::{RowAt, RowFilter, write_rows};
use crate::ops::{histogram, window};
use crate::stage::{
    Class, CpuStage, CpuWork, CudaStage, CudaWork, Finding, Instance, Needs, Param, Role, Slices, Stage,
    StageArgs, params,
};

const MOST_CLASSES: usize = 32;
/// Mirrors `kernels/pixelwise.cu`.
const MOST_ROUNDS: usize = 256;

params! {
    /// Sorts the grey levels into classes, gives each pixel its class's mean, and reports the classes.
    Kmeans {
        /// The most classes. One that stays empty is not reported.
        classes: u32 = Param::whole(1.0..=MOST_CLASSES as f64, 4.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "kmeans",
    help: Kmeans::HELP,
    params: Kmeans::PARAMS,
    role: Role::Classifier,
    slices: Slices::Pooled,
    needs: |_| Needs::new(2.0, 0),
    reference: || {
        Box::new(|args, work| {
            let classes = Classes::of(args, &histogram::reference(args.area, &work.grey));
            window::reference::filter(args.area, &mut work.grey, |_, _, _, level| {
                classes.centres[bin(level)]
            });
            classes.finding()
        })
    },
    trials: &["", ":classes=1", ":classes=2", ":classes=32"],
    cpu: || Box::new(Cpu(None)),
    cuda: |gpu| {
        let kernels = [
            gpu.function(&kernels::PIXELWISE, "kmeans_classes")?,
            gpu.function(&kernels::PIXELWISE, "kmeans")?,
        ];
        Ok(Box::new(Cuda { counter: Counter::new(gpu)?, kernels }))
    },
};

struct Classes {
    /// Each class's mean, and its number of pixels.
    classes: [(f64, u64); MOST_CLASSES],
    /// The mean of each level's class.
    centres: [f32; 256],
}

impl Classes {
    /// The seeds are spread evenly from the lowest level to the highest.
    fn of(args: &StageArgs<'_>, counts: &Histogram) -> Self {
        let count = args.params::<Kmeans>().classes as usize;
        let (low, high) = (
            counts.iter().position(|&n| n > 0).unwrap_or(0),
            counts.iter().rposition(|&n| n > 0).unwrap_or(0),
        );
        let seed =
            |class: usize| (2 * count * low + (2 * class + 1) * (high - low)) as f64 / (2 * count) as f64;
        let mut found = Self { classes: std::array::from_fn(|class| (seed(class), 0)), centres: [0.0; 256] };
        // The pixels below each level, and the sum of their levels.
        let mut below = [[0_u64; 2]; 257];
        for (level, &count) in counts.iter().enumerate() {
            below[level + 1] =
                [below[level][0] + u64::from(count), below[level][1] + u64::from(count) * level as u64];
        }
        let mut ends = [0; MOST_CLASSES];
        for _ in 0..MOST_ROUNDS {
            // A level halfway between two centres goes to the darker.
            let end = |class: usize| match class + 1 < count {
                true => found.classes[class].0.midpoint(found.classes[class + 1].0) as usize + 1,
                false => 256,
            };
            if std::mem::replace(&mut ends, std::array::from_fn(end)) == ends {
                break;
            }
            let mut start = 0;
            for ((centre, pixels), end) in found.classes.iter_mut().zip(ends) {
                let levels = std::mem::replace(&mut start, end)..end;
                let [count, total] =
                    [0, 1].map(|power| below[levels.end][power] - below[levels.start][power]);
                *pixels = count;
                *centre = if count > 0 { total as f64 / count as f64 } else { *centre };
                found.centres[levels].fill(*centre as f32);
            }
        }
        found
    }

    fn finding(&self) -> Option<Finding> {
        let filled = self.classes.iter().filter(|(_, pixels)| *pixels > 0);
        Some(Finding::Classes(filled.map(|&(mean, pixels)| Class { mean, pixels }).collect()))
    }
}

impl RowFilter for Classes {
    #[inline(always)]
    fn fill<S: Simd>(&self, _: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        at.read(line);
        for level in line {
            *level = self.centres[bin(*level)];
        }
    }
}

struct Cpu(Option<Classes>);

impl Instance for Cpu {
    fn finding(&mut self, _: &StageArgs<'_>) -> Option<Finding> {
        self.0.as_ref()?.finding()
    }
}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let classes =
            self.0.insert(Classes::of(args, &histogram::on_cpu(work.level, work.plane.view(), args.area)));
        write_rows(work.level, work.plane.view_mut(), args.area, classes);
    }
}

struct Cuda {
    counter: Counter,
    kernels: [Kernel; 2],
}

impl Instance for Cuda {
    fn finding(&mut self, args: &StageArgs<'_>) -> Option<Finding> {
        Classes::of(args, self.counter.counts(args.slice)?).finding()
    }
}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let mut job = self.counter.queue(work.stream, *work.plane)?;
        job.classes = args.params::<Kmeans>().classes;
        // SAFETY: the job matches the kernels' argument.
        unsafe {
            Launch::new([1, 1], [MOST_CLASSES, 1]).through(*work.plane).queue(
                work.stream,
                &self.kernels[0],
                job,
            )?;
            Launch::over(work.plane.quads()).through(*work.plane).queue(work.stream, &self.kernels[1], job)
        }
    }
}
