//! The differential test: every stage through the whole engine, against its plain reference.

mod case;
mod chroma;
mod clip;
mod memory;
mod phantom;
mod screen;
mod slices;
mod temporal;
mod volume;

use std::rc::Rc;

use anyhow::{Context, Result};
pub use case::{Mismatch, is_repeatable, reference};
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::device::cuda::Gpu;
use despeckle_engine::device::{Device, simd};
use despeckle_engine::frame::{Layout, Range, Sample};
use despeckle_engine::stage::Stage;
use despeckle_engine::stages::STAGES;
use despeckle_engine::{Engine, Lanes, Settings};
use despeckle_system::interrupt;
use itertools::Itertools;
pub use slices::check_slices;

use self::case::{Case, Content, Expectations, Shape};

/// One line of the self-test. Running it tells what was measured.
pub struct Check {
    pub name: String,
    pub run: Box<dyn FnOnce() -> Result<String>>,
}

impl Check {
    fn on(lanes: &Lanes, name: &str, run: impl FnOnce(&Lanes) -> Result<String> + 'static) -> Self {
        let lanes = lanes.clone();
        Self { name: format!("{name} on {lanes}"), run: Box::new(move || run(&lanes)) }
    }
}

/// On a large card, these reach each of the kernels. The CPU has the same path for all of them.
const LARGE: [Size; 4] = [(1308, 726), (1440, 1000), (1920, 1080), (2083, 1455)];

type Size = (usize, usize);

/// The checks for each device of `lanes`. The CPU counts once for each of its instruction sets.
pub fn checks(lanes: &Lanes, quick: bool) -> Result<Vec<Check>> {
    // Each device, the large frames that it gets, and other ways to divide it into lanes.
    let mut subjects: Vec<(Lanes, &[Size], Vec<Lanes>)> = Vec::new();
    for ordinal in lanes.gpus().map(Gpu::ordinal).unique() {
        let lanes = |count, open: fn(usize) -> despeckle_engine::Result<_>| {
            (0..count).map(|_| open(ordinal).map(Device::Cuda)).collect::<Result<_, _>>().map(Lanes::of)
        };
        subjects.push((
            lanes(1, Gpu::open)?,
            &LARGE[..if quick { 0 } else { LARGE.len() }],
            vec![lanes(2, Gpu::open)?, lanes(2, Gpu::open_apart)?],
        ));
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
            &LARGE[..usize::from(!quick && rank == 0)],
            vec![lanes(&[1, 1])?, lanes(&[3, 5, 2])?],
        ));
    }

    let mut checks = Vec::new();
    let best_cpu = subjects.iter().position(|(lanes, ..)| lanes.has_cpu());
    // The references take most of the time, and small frames reach all of the vector code.
    let is_brief = |index: usize| quick && best_cpu.is_some_and(|best| index > best);
    for &stage in STAGES {
        let known = Rc::new(Expectations::default());
        for (index, (lanes, large, _)) in subjects.iter().enumerate() {
            let (mut cases, known) = (cases(stage, large), known.clone());
            cases.retain(|case| !is_brief(index) || case.size.0 * case.size.1 < 100_000);
            checks.push(Check::on(lanes, stage.name, move |lanes| against_reference(lanes, &cases, &known)));
        }
    }
    for (index, (lanes, large, others)) in subjects.into_iter().enumerate() {
        if lanes.has_gpu() {
            checks.push(Check::on(&lanes, "tv as on small cards", small_cards));
            checks.push(Check::on(&lanes, "marks in motion", screen::marks_in_motion));
        }
        checks.push(Check::on(&lanes, "the area's network", |lanes| screen::area(lanes.first())));
        checks.push(Check::on(&lanes, "marks", |lanes| screen::marks(lanes, large)));
        checks.push(Check::on(&lanes, "temporal", temporal::check));
        checks.push(Check::on(&lanes, "slices", slices::check));
        for lanes in &others {
            checks.push(Check::on(lanes, "strips", |lanes| {
                against_reference(lanes, &split_cases(), &Expectations::default())
            }));
        }
        checks.push(Check::on(&lanes, "grow", |lanes| volume::growing(lanes.first())));
        checks.push(Check::on(&lanes, "surface", |lanes| volume::surfaces(lanes.first())));
        checks.push(Check::on(&lanes, "phantom", phantom::check));
        if is_brief(index) {
            continue;
        }
        checks.push(Check::on(&lanes, "kinds of memory", memory::check));
        checks.push(Check::on(&lanes, "dct on chroma", chroma::check));
        let every_stage = Vec::from_iter(STAGES.iter().map(|stage| stage.name)).join(",");
        for (name, chain, region) in [
            ("a clip through every stage", every_stage.as_str(), "full"),
            ("speckle with a past", "speckle:temporal=0.8", "full"),
            ("tv with a past", "tv:grain=auto:texture=0.3:temporal=0.8", "full"),
            ("dct on a clip", "dct:temporal=0.8", "full"),
            ("a scanner's screen", "tv:grain=auto", "auto"),
        ] {
            let (others, settings) = (others.clone(), Settings::new(chain.parse()?, region.parse()?));
            checks.push(Check::on(&lanes, name, move |lanes| clip::check(lanes, &others, &settings)));
        }
    }
    Ok(checks)
}

fn cases(stage: &Stage, large: &[Size]) -> Vec<Case> {
    let chain = |trial: &str| format!("{}{}", stage.name, trial.trim_start_matches('!'));
    let thorough =
        stage.trials.iter().enumerate().filter(|(index, trial)| *index == 0 || trial.starts_with('!'));
    let mut cases = Vec::from_iter(thorough.flat_map(|(_, trial)| shapes(&chain(trial), large)));
    for (trial, content, region) in
        itertools::iproduct!(stage.trials, Content::ALL, [Shape::Full, Shape::Mask])
    {
        cases.push(Case { content, region, size: (149, 101), ..Case::new(&chain(trial)) });
    }
    cases
}

/// With few multiprocessors, small frames in every format reach the kernels that are for large ones.
fn small_cards(lanes: &Lanes) -> Result<String> {
    let (mut outcomes, known) = (Vec::new(), Expectations::default());
    for (gpu, most) in itertools::iproduct!(lanes.gpus().collect_vec(), [1, 3, 5, 7, 10]) {
        let mut part = Gpu::open(gpu.ordinal())?;
        part.multiprocessors = part.multiprocessors.min(most);
        let outcome =
            against_reference(&Lanes::of(vec![Device::Cuda(part)]), &shapes("tv", &[(2083, 75)]), &known);
        outcomes.push(outcome.with_context(|| format!("on {most} multiprocessors"))?);
    }
    Ok(format!("{} cards of {}", outcomes.len(), outcomes.iter().max().context("there is no GPU")?))
}

fn split_cases() -> Vec<Case> {
    let plain = Case {
        split_strips: true,
        ..Case::new("threshold:level=90,lines:votes=20,canny:low=5:high=300,circles:radius=5..30:share=0.2")
    };
    let cases =
        itertools::iproduct!([(1, 1), (70, 3), (253, 187)], [Shape::Full, Shape::Mask], [false, true]);
    cases.map(|(size, region, interlaced)| Case { size, region, interlaced, ..plain.clone() }).collect()
}

/// One chain at every size, and in every format.
fn shapes(chain: &str, large: &[Size]) -> Vec<Case> {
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
    for size in small.into_iter().chain(large.iter().copied()) {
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
fn against_reference(lanes: &Lanes, cases: &[Case], known: &Expectations) -> Result<String> {
    let mut engine = Engine::new(lanes, Settings::default());
    let mut worst = 0.0_f64;
    for case in cases {
        interrupt::check()?;
        let error = case.run(&mut engine, lanes, known);
        worst = worst.max(error.with_context(|| format!("{case:?}"))?);
    }
    Ok(format!(
        "{} cases; at worst {:.3}% of a frame's pixels differ, by one level",
        cases.len(),
        100.0 * worst
    ))
}
