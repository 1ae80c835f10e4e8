//! A coloured clip through a stage that filters chroma, in every way that formats store it.

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::{Components, Plane, Sample};
use despeckle_engine::{Chain, Engine, Format, Lanes, Layout, Picture, Range, Region, Settings};
use despeckle_system::interrupt;
use itertools::{iproduct, izip};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::case::{Mismatch, References};

const SIZE: [usize; 2] = [133, 90];
const FRAMES: usize = 4;

/// The planes after the first: how many there are, and the shifts from luma's size to theirs.
type Planes = (usize, [u32; 2]);

const NO_PLANES: Planes = (0, [0, 0]);
const FORMATS: [(&str, Layout, Range, Planes); 11] = [
    ("I420", Layout::GRAY8, Range::Limited, (2, [1, 1])),
    ("NV12", Layout::GRAY8, Range::Full, (1, [1, 1])),
    ("Y444", Layout::GRAY8, Range::Limited, (2, [0, 0])),
    ("Y41B", Layout::GRAY8, Range::Limited, (2, [2, 0])),
    ("I422_10LE", Layout { bits: 10, ..Layout::GRAY16 }, Range::Limited, (2, [1, 0])),
    ("YUY2", Layout::YUY2, Range::Limited, NO_PLANES),
    ("UYVY", Layout::UYVY, Range::Full, NO_PLANES),
    ("AYUV", Layout::luma(Sample::U8, 4, 1), Range::Limited, NO_PLANES),
    ("RGB", Layout::RGB, Range::Full, NO_PLANES),
    ("ABGR", Layout::rgb(Sample::U8, 4, [3, 2, 1]), Range::Full, NO_PLANES),
    ("RGBA64", Layout::rgb(Sample::U16Le, 4, [0, 1, 2]), Range::Full, NO_PLANES),
];

#[derive(Clone)]
struct ColourFrame {
    format: Format,
    planes: Planes,
    /// All have the stride of the first.
    data: [Vec<u8>; 3],
}

impl ColourFrame {
    /// Noisy waves that drift, and differ from sample to sample of a pixel and from plane to plane.
    fn new(format: Format, planes: Planes, time: usize, random: &mut ChaCha8Rng) -> Self {
        let (layout, stride) = (format.layout(), format.row_bytes() + 2);
        let (bytes, group) = (layout.sample.bytes(), if layout.per_pixel == 3 { 3 } else { 4 });
        let data = [0, 1, 2].map(|plane| {
            let samples = iproduct!(0..format.height(), 0..stride / bytes).map(|(y, at)| {
                let (x, kind) =
                    (at / layout.per_pixel + time, plane + at % group.min(layout.per_pixel.pow(2)));
                let wave = (x as f32 / 9.0 + kind as f32).sin() * (y as f32 / 11.0).cos();
                (0.5 + 0.3 * wave + random.random_range(-0.07..0.07)) * (1 << layout.bits) as f32
            });
            samples.flat_map(|sample| (sample as u16).to_le_bytes().into_iter().take(bytes)).collect()
        });
        Self { format, planes, data }
    }

    fn picture(&mut self) -> Result<Picture<'_>> {
        let ([luma, first, second], (count, shift)) = (&mut self.data, self.planes);
        let stride = self.format.row_bytes() + 2;
        let picture = Picture::new(luma, stride, self.format)?;
        if count == 0 {
            return Ok(picture);
        }
        Ok(picture.with_planes(shift, (first, stride), (count == 2).then_some((second, stride)))?)
    }

    /// Copies of the luma and the two components.
    fn components(&mut self) -> Result<Vec<Plane<Vec<u8>>>> {
        let copy =
            |plane: &Plane<&mut [u8]>| Plane::new(plane.bytes().to_vec(), plane.stride(), plane.format());
        let (mut picture, mut components) = (self.picture()?, Components::default());
        components.split(&picture);
        let mut planes = vec![copy(&picture.plane)?];
        for index in 0..2 {
            planes.push(copy(&components.plane(&mut picture, index).context("it has no chroma")?)?);
        }
        Ok(planes)
    }
}

/// One engine runs them all, so that whatever a case leaves behind in it shows in the next.
pub(super) fn check(lanes: &Lanes) -> Result<String> {
    let [width, height] = SIZE;
    let disc = (0..width * height)
        .map(|at| (at % width).abs_diff(70).pow(2) + (at / width).abs_diff(44).pow(2) < 1800);
    let regions =
        [Region::full(), "7,5,115,79".parse()?, Region::from_mask(width, height, Vec::from_iter(disc))?];
    let (mut engine, mut random) = (Engine::new(lanes, Settings::default()), ChaCha8Rng::seed_from_u64(0));
    let (mut cases, mut worst) = (0, 0.0_f64);
    for ((name, layout, range, planes), region, interlaced) in iproduct!(FORMATS, regions, [false, true]) {
        interrupt::check()?;
        let format = Format::new(width, height, layout, range)?.interlaced(interlaced);
        let settings = Settings::new(Chain::preset("video")?, region);
        engine.set(settings.clone());
        engine.forget();
        let mut references = References::new(&settings);
        for time in 0..FRAMES {
            let frame = ColourFrame::new(format, planes, time, &mut random);
            let share = compare(&mut engine, &mut references, frame, time % 2 == 1);
            let about =
                || format!("{name}, region {}, interlaced {interlaced}, frame {time}", settings.region);
            worst = worst.max(share.with_context(about)?);
        }
        cases += 1;
    }
    Ok(format!("{cases} clips; at worst {:.3}% of a plane's samples differ, by one level", 100.0 * worst))
}

/// The largest share of a component that differs. `apart` has the engine read from another buffer.
fn compare(
    engine: &mut Engine,
    references: &mut References<'_>,
    mut input: ColourFrame,
    apart: bool,
) -> Result<f64> {
    let (mut found, mut expected) = (input.clone(), input.clone());
    let report = if apart {
        let mut picture = found.picture()?;
        picture.plane.set_grey(&vec![0.0; SIZE[0] * SIZE[1]]);
        engine.process(picture.reading(&input.data[0])?)?
    } else {
        engine.process(found.picture()?)?
    };
    references.run_on(report.areas(), &report, expected.picture()?)?;
    let mut worst = 0.0_f64;
    for (index, input, expected, found) in
        izip!(0.., input.components()?, expected.components()?, found.components()?)
    {
        ensure!(
            Mismatch::between(input.view(), found.view()).mean() > 1.0,
            "component {index} keeps its noise"
        );
        let share = Mismatch::between(expected.view(), found.view()).tolerated();
        worst = worst.max(share.with_context(|| format!("component {index}"))?);
    }
    Ok(worst)
}
