//! The differential test: every stage through the whole engine, against its plain reference.

mod case;

use std::rc::Rc;

use anyhow::{Context, Result, ensure};

pub(crate) use case::{Mismatch, reference};

use self::case::{Case, Content, References, Shape};
use crate::device::cpu::Cpu;
use crate::device::cuda::Gpu;
use crate::device::{Device, simd};
use crate::frame::{Format, Layout, Plane, Range, Sample};
use crate::media::interrupt;
use crate::phantom::Scanner;
use crate::stage::{STAGES, Stage};
use crate::{Engine, Lanes, Settings};

/// One line of the self-test. Running it tells what was measured.
pub(crate) struct Check {
    pub name: String,
    pub run: Box<dyn FnOnce() -> Result<String>>,
}

/// The checks for each device of `lanes`. The CPU counts once for each of its instruction sets.
pub(crate) fn checks(lanes: &Lanes, quick: bool) -> Result<Vec<Check>> {
    // Each device, whether it gets the large frames, and other ways to divide it into lanes.
    let mut subjects: Vec<(Lanes, bool, Vec<Lanes>)> = Vec::new();
    for ordinal in itertools::Itertools::unique(lanes.gpus().map(|gpu| gpu.ordinal())) {
        let lanes = |count, open: fn(usize) -> crate::error::Result<_>| {
            (0..count).map(|_| open(ordinal).map(Device::Cuda)).collect::<Result<_, _>>().map(Lanes::of)
        };
        subjects.push((lanes(1, Gpu::open)?, !quick, vec![lanes(2, Gpu::open)?, lanes(2, Gpu::open_apart)?]));
    }
    for (rank, level) in simd::available().into_iter().enumerate().filter(|_| lanes.has_cpu()) {
        let lanes = |threads: &[usize]| {
            threads
                .iter()
                .map(|&count| Cpu::new(count, level).map(Device::Cpu))
                .collect::<Result<_, _>>()
                .map(Lanes::of)
        };
        subjects.push((
            lanes(&[Cpu::cores()])?,
            !quick && rank == 0,
            vec![lanes(&[1, 1])?, lanes(&[3, 5, 2])?],
        ));
    }

    let mut checks = Vec::new();
    for (lanes, large, others) in subjects {
        for &stage in STAGES {
            let lanes = lanes.clone();
            let name = format!("{} on {lanes}", stage.name);
            checks
                .push(Check { name, run: Box::new(move || against_reference(&lanes, &cases(stage, large))) });
        }
        let others = Rc::new(others);
        for chain in
            [&Vec::from_iter(STAGES.iter().map(|stage| stage.name)).join(","), "speckle:temporal=0.8"]
        {
            let (lanes, others, settings) =
                (lanes.clone(), others.clone(), Settings::new(chain.parse()?, "full".parse()?));
            let which = if settings.chain.remembers() { chain } else { "every stage" };
            checks.push(Check {
                name: format!("a clip through {which} on {lanes}"),
                run: Box::new(move || lanes_agree(&lanes, &others, &settings)),
            });
        }
    }
    Ok(checks)
}

fn cases(stage: &Stage, large: bool) -> Vec<Case> {
    let chains = Vec::from_iter(stage.trials.iter().map(|trial| format!("{}{trial}", stage.name)));
    let mut cases = Vec::from_iter(chains.iter().take(2).flat_map(|chain| shapes(chain, large)));
    for (chain, content, region) in itertools::iproduct!(&chains, Content::ALL, [Shape::Full, Shape::Mask]) {
        cases.push(Case { content, region, ..Case::new(chain) });
    }
    cases
}

/// One chain at every size, and in every format.
fn shapes(chain: &str, large: bool) -> Vec<Case> {
    let plain = Case::new(chain);
    let mut cases = Vec::new();
    // Around every width of vector and tile, and each height of tile.
    let small = [
        (1, 1),
        (1, 37),
        (37, 1),
        (2, 2),
        (3, 5),
        (8, 9),
        (16, 17),
        (17, 16),
        (119, 3),
        (120, 19),
        (121, 70),
        (243, 131),
        (641, 479),
    ];
    // On a large card, these reach each of the kernels.
    let big = [(1308, 726), (1440, 1000), (1920, 1080), (2083, 1455)];
    for size in small.into_iter().chain(big.into_iter().filter(|_| large)) {
        cases.extend([Shape::Full, Shape::Mask].map(|region| Case { size, region, ..plain.clone() }));
    }
    let formats = [
        (Layout::GRAY8, Range::Limited),
        (Layout::GRAY16, Range::Between(100, 4095)),
        (Layout::luma(Sample::U16Be, 1, 0), Range::Full),
        (Layout::YUY2, Range::Limited),
        (Layout::UYVY, Range::Full),
        (Layout::BGR, Range::Full),
        (Layout::RGBA, Range::Full),
        (Layout::rgb(Sample::U8, 4, [3, 2, 1]), Range::Full),
        (Layout::rgb(Sample::U16Le, 4, [0, 1, 2]), Range::Full),
    ];
    for ((layout, range), region, pinned) in
        itertools::iproduct!(formats, [Shape::Full, Shape::Rect, Shape::Mask], [false, true])
    {
        cases.push(Case {
            layout,
            range,
            region,
            pinned,
            interlaced: pinned && region != Shape::Full,
            ..plain.clone()
        });
    }
    cases.push(Case { chain: format!("{chain},{chain}"), region: Shape::Mask, ..plain });
    cases
}

/// One engine runs them all, so that whatever a case leaves behind in it shows in the next.
fn against_reference(lanes: &Lanes, cases: &[Case]) -> Result<String> {
    let mut engine = Engine::new(lanes, Settings::default());
    let mut worst = 0.0_f64;
    for (seed, case) in (0..).zip(cases) {
        interrupt::check()?;
        let mismatch = case.run(&mut engine, lanes, seed).and_then(Mismatch::tolerated);
        worst = worst.max(mismatch.with_context(|| format!("seed {seed}, {case:?}"))?);
    }
    Ok(format!(
        "{} cases; at worst {:.3}% of a frame's pixels differ, by one level",
        cases.len(),
        100.0 * worst
    ))
}

/// A clip with a cut and a repeated frame in it must come out the same one frame at a time and on
/// each of `others`. If the chain remembers the past, the references must agree too.
fn lanes_agree(lanes: &Lanes, others: &[Lanes], settings: &Settings) -> Result<String> {
    let format = Format::new(322, 243, Layout::GRAY8, Range::Full)?;
    let mut scanner = Scanner::new(format.width, format.height, 1);
    let frame = |index| {
        if index != 5 {
            scanner.advance();
        }
        scanner.speckled().into_iter().map(|grey| if index < 12 { grey } else { grey / 4 + 100 }).collect()
    };
    let clip: Vec<Vec<u8>> = (0..24).map(frame).collect();

    let (mut engine, mut expected) = (Engine::new(lanes, settings.clone()), clip.clone());
    let mut references = settings.chain.remembers().then(|| References::new(settings));
    for (index, pixels) in expected.iter_mut().enumerate() {
        let mut defined = Plane::new(pixels.clone(), format.width, format)?;
        let report = engine.process(crate::Picture::new(pixels, format.width, format)?)?;
        if let Some(references) = &mut references {
            references.run(&report, defined.view_mut())?;
            let mismatch =
                Mismatch::between(defined.view(), Plane::new(pixels.as_slice(), format.width, format)?);
            mismatch.tolerated().with_context(|| format!("frame {index}"))?;
        }
    }
    ensure!(expected != clip, "the chain changed nothing");
    for lanes in others {
        let (mut engine, mut found) =
            (Engine::with_depth(lanes, settings.clone(), lanes.depth()), Vec::new());
        for pixels in &clip {
            engine.push(HeldFrame { pixels: pixels.clone(), format })?;
            found.extend(std::iter::from_fn(|| engine.pop_due()));
        }
        found.extend(std::iter::from_fn(|| engine.pop()));
        let found: Vec<_> =
            found.into_iter().map(|done| done.map(|(frame, _)| frame.pixels)).collect::<Result<_, _>>()?;
        ensure!(found == expected, "the output differs on {lanes}");
    }
    Ok(format!("{} frames are the same in {} arrangements", clip.len(), others.len() + 1))
}

struct HeldFrame {
    pixels: Vec<u8>,
    format: Format,
}

impl crate::Frame for HeldFrame {
    fn picture(&mut self) -> Result<crate::Picture<'_>, crate::Error> {
        crate::Picture::new(&mut self.pixels, self.format.width, self.format)
    }
}
