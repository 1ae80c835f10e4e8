//! One frame through the engine and through the references, and how the two compare.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Result, ensure};
use despeckle_engine::chain::{Results, Step};
use despeckle_engine::frame::{Bitmap, Components, Format, Layout, Plane, PlaneMut, PlaneRef, Range};
use despeckle_engine::scene::{Area, Scene, Spectrum};
use despeckle_engine::stage::{Reference, ReferenceWork, Role};
use despeckle_engine::{Chain, Engine, Lanes, Marks, Picture, Region, Report, Settings};
use despeckle_lab::phantom::Scanner;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::json;

#[derive(Clone, Copy, Debug)]
pub(super) enum Content {
    Speckle,
    /// Every level at random.
    Noise,
    /// Black and white at random.
    Extremes,
    /// The darkest levels, where the model's divisions are at their worst.
    Dark,
    Flat(u8),
}

impl Content {
    pub const ALL: [Self; 7] = [
        Self::Speckle,
        Self::Noise,
        Self::Extremes,
        Self::Dark,
        Self::Flat(0),
        Self::Flat(77),
        Self::Flat(255),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Full,
    Rect,
    /// A sector with holes in it.
    Mask,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub chain: String,
    pub size: (usize, usize),
    pub layout: Layout,
    pub range: Range,
    pub interlaced: bool,
    pub content: Content,
    pub region: Shape,
    /// From one buffer of the lanes' own memory to another, and not in place in ordinary memory.
    pub pinned: bool,
    pub split_strips: bool,
}

/// What the references made of each case and report, so that they need not run again for another device.
pub(super) type Expectations = RefCell<HashMap<String, Plane<Vec<u8>>>>;

impl Case {
    pub fn new(chain: &str) -> Self {
        Self {
            chain: chain.to_owned(),
            size: (253, 187),
            layout: Layout::GRAY8,
            range: Range::Full,
            interlaced: false,
            content: Content::Speckle,
            region: Shape::Full,
            pinned: false,
            split_strips: false,
        }
    }

    /// Returns the share of the pixels that differ from the reference.
    pub fn run(&self, engine: &mut Engine, lanes: &Lanes, known: &Expectations) -> Result<f64> {
        let name = format!("{self:?}");
        let mut random =
            ChaCha8Rng::seed_from_u64(BuildHasherDefault::<DefaultHasher>::new().hash_one(&name));
        let format =
            Format::new(self.size.0, self.size.1, self.layout, self.range)?.interlaced(self.interlaced);
        let stride = format.row_bytes() + random.random_range(0..9);
        // Chroma, alpha and the gaps between rows are random, and must come out as they went in.
        let mut input =
            Plane::new(vec![0; stride * (format.height() - 1) + format.row_bytes()], stride, format)?;
        random.fill_bytes(input.bytes_mut());
        if let Range::Between(..) = self.range {
            // Most random samples lie far above such a range, and stay white whatever level they are given.
            (1..format.height()).for_each(|y| input.row_mut(y).fill(0));
        }
        let grey = self.grey(&mut random);
        // A second go reaches the levels that clipping at a random sample's limit kept from the first.
        (0..2).for_each(|_| input.set_grey(&grey));

        let settings = Settings::new(self.chain.parse()?, self.region(&mut random)?)
            .with_split_strips(self.split_strips)
            .with_marks(Some(Marks::Filter));
        engine.set(settings.clone());
        engine.forget();
        let mut output = input.clone();
        let report = if self.pinned {
            let [mut source, mut target] =
                [lanes.allocate(input.bytes().len())?, lanes.allocate(input.bytes().len())?];
            source.as_mut().copy_from_slice(input.bytes());
            target.as_mut().copy_from_slice(input.bytes());
            Plane::new(target.as_mut(), stride, format)?.set_grey(&vec![0.0; grey.len()]);
            let report =
                engine.process(Picture::new(target.as_mut(), stride, format)?.reading(source.as_ref())?)?;
            ensure!(source.as_ref() == input.bytes(), "the source was written to");
            output.bytes_mut().copy_from_slice(target.as_ref());
            report
        } else {
            engine.process(Picture::new(output.bytes_mut(), stride, format)?)?
        };

        let mut known = known.borrow_mut();
        let expected = match known.entry(format!("{name} {:?} {}", report.scene, json!(report.findings))) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut expected = input.clone();
                reference(&settings, &report, expected.view_mut())?;
                entry.insert(expected)
            }
        };
        let mut changeable = Plane::new(vec![0_u8; input.bytes().len()], stride, format)?;
        mark_changeable(&settings, changeable.view_mut())?;
        let kept = itertools::izip!(changeable.bytes(), input.bytes(), output.bytes())
            .all(|(&may, a, b)| may == 1 || a == b);
        // What is drawn has a colour.
        let draws_on_chroma =
            settings.chain.steps().iter().any(Step::is_detector) && self.layout.per_pixel == 2;
        ensure!(
            if draws_on_chroma { output.bytes() == expected.bytes() } else { kept },
            "a byte changed that is not to be filtered"
        );
        Mismatch::between(expected.view(), output.view()).tolerated()
    }

    fn grey(&self, random: &mut ChaCha8Rng) -> Vec<f32> {
        let (width, height) = self.size;
        let seed = random.random();
        let each = |level: &mut dyn FnMut() -> u8| (0..width * height).map(|_| level()).collect();
        let levels: Vec<u8> = match self.content {
            Content::Speckle => Scanner::new(width, height, seed).speckled(),
            Content::Noise => each(&mut || random.random()),
            Content::Extremes => each(&mut || 255 * random.random_range(0..2)),
            Content::Dark => each(&mut || random.random_range(0..8)),
            Content::Flat(level) => each(&mut || level),
        };
        levels.into_iter().map(f32::from).collect()
    }

    pub fn region(&self, random: &mut ChaCha8Rng) -> Result<Region> {
        let (width, height) = self.size;
        let in_sector =
            |at: usize| (2 * (at % width)).abs_diff(width - 1) * height <= (2 * (at / width) + 2) * width;
        // Edges keep off the holes, so some masks must have few.
        let solid = if random.random() { 0.97 } else { 0.9995 };
        Ok(match self.region {
            Shape::Full => "full".parse()?,
            Shape::Rect => format!("7,5,{},{}", width - 18, height - 12).parse()?,
            Shape::Mask => Region::from_mask(
                width,
                height,
                Vec::from_iter((0..width * height).map(|at| in_sector(at) && random.random_bool(solid))),
            )?,
        })
    }
}

/// Sets to 1 the bytes that a stage may change.
fn mark_changeable(settings: &Settings, mut plane: PlaneMut<'_>) -> Result<()> {
    let layout = plane.format().layout();
    // In packed YUV, every sample that is not luma is chroma.
    let with_chroma = settings.chain.is_for_video() && layout.per_pixel == 2;
    for area in settings.region.areas(plane.format())? {
        let mut part = plane.part_mut(area.rect, area.row_step);
        for y in 0..part.height() {
            for (at, byte) in part.row_mut(y).iter_mut().enumerate() {
                let inside = area.mask_row(y).is_none_or(|mask| mask[at / layout.pixel_bytes()] == 1);
                let is_luma = layout.weights[at % layout.pixel_bytes() / layout.sample.bytes()] > 0.0;
                *byte = (inside && (is_luma || with_chroma)).into();
            }
        }
    }
    Ok(())
}

/// Does to `plane` by the stages' references what the engine did when it gave `report`.
pub fn reference(settings: &Settings, report: &Report, plane: PlaneMut<'_>) -> Result<()> {
    References::new(settings).run(report, plane)
}

/// A chain's references, for the frames of one clip in order.
pub(crate) struct References<'a> {
    settings: &'a Settings,
    stages: Vec<Reference>,
    /// For each component, the steps that filter chroma.
    chroma: [Vec<(&'a Step, Reference)>; 2],
}

impl<'a> References<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let (steps, reference) = (settings.chain.steps().iter(), |step: &Step| (step.stage.reference)());
        let for_video = steps.clone().filter(|step| step.is_for_video());
        let chroma = [(); 2].map(|()| for_video.clone().map(|step| (step, reference(step))).collect());
        Self { settings, stages: steps.map(reference).collect(), chroma }
    }

    pub fn run(&mut self, report: &Report, plane: PlaneMut<'_>) -> Result<()> {
        self.run_on(&self.settings.region.areas(plane.format())?, report, Picture::of(plane))
    }

    /// Works in `areas`, whatever the settings' region. Also checks the report's findings.
    pub fn run_on(&mut self, areas: &[Area], report: &Report, picture: Picture<'_>) -> Result<()> {
        let (steps, format) = (self.settings.chain.steps(), picture.plane.format());
        let mut picture = picture.with_range(self.settings.chain.working_range(format.range()));
        let (mut components, mut expected) = (Components::default(), serde_json::Map::new());
        components.split(&picture);
        for area in areas {
            let mut part = picture.plane.part_mut(area.rect, area.row_step);
            let mut work = ReferenceWork { grey: part.to_grey(), edges: None };
            let stages = self.stages.iter_mut().zip(steps);
            let findings =
                stages.map(|(stage, step)| stage(&step.args(report.scene, area), &mut work)).collect();
            part.set_grey(&work.grey);
            if self.settings.chain.is_for_video() {
                self.filter_chroma(report.scene.follows, area, &mut components, &mut picture);
            }
            let found = Results {
                findings,
                edges: work.edges.as_ref().map(|edges| &edges.bitmap),
                edges_are_drawn: false,
            };
            let found = found.publish(steps, area, &mut picture, &mut Bitmap::default());
            expected.extend(found.iter().map(|(name, finding)| ((*name).to_owned(), finding.to_json())));
        }
        let (found, exact) = (&report.findings, is_repeatable(&self.settings.chain));
        ensure!(
            !exact || *found == expected,
            "found {}, but the reference found {}",
            json!(found),
            json!(expected)
        );
        Ok(())
    }

    fn filter_chroma(
        &mut self,
        follows: bool,
        area: &Area,
        components: &mut Components,
        picture: &mut Picture<'_>,
    ) {
        let (luma, shift) = (picture.plane.format(), picture.chroma_shift().unwrap_or_default());
        for (index, stages) in self.chroma.iter_mut().enumerate() {
            let Some(mut plane) = components.plane(picture, index) else { return };
            let Some(area) = area.of_chroma(shift, luma, plane.format()) else { return };
            let scene =
                Scene { spectrum: Spectrum::measure(plane.view(), &area), follows, ..Scene::default() };
            let mut part = plane.part_mut(area.rect, area.row_step);
            let mut work = ReferenceWork { grey: part.to_grey(), edges: None };
            for (step, stage) in stages {
                stage(&step.args(scene, &area), &mut work);
            }
            part.set_grey(&work.grey);
        }
        components.merge(picture, area.rect, area.row_step);
    }
}

/// Whether no stage decides anything on levels that a filter made, which each device rounds in its own way.
pub fn is_repeatable(chain: &Chain) -> bool {
    let is_filter = |step: &&Step| matches!(step.stage.role, Role::Filter | Role::VideoFilter);
    chain.steps().iter().skip_while(|step| !is_filter(step)).all(|step| is_filter(&step))
}

/// How two results differ, in grey levels.
pub struct Mismatch {
    largest: f32,
    /// Pixels that differ. In deep formats, one counts by the share of a level that it is off.
    count: f64,
    pixels: usize,
}

impl Mismatch {
    pub fn between(expected: PlaneRef<'_>, found: PlaneRef<'_>) -> Self {
        let format = expected.format();
        // One step of limited range is a little more than one level.
        let level = if format.range() == Range::Limited { 255.0 / 219.0 } else { 1.0 };
        let errors: Vec<f32> =
            expected.to_grey().iter().zip(found.to_grey()).map(|(a, b)| (a - b).abs() / level).collect();
        let largest = errors.iter().copied().fold(0.0, f32::max);
        Self { largest, count: errors.iter().copied().map(f64::from).sum(), pixels: errors.len() }
    }

    /// The mean difference in grey levels.
    pub fn mean(&self) -> f64 {
        self.count / self.pixels as f64
    }

    /// The share of pixels that differ, if none is off by more than one level and at most 0.2%
    /// differ at all. In a frame of under 500 pixels, one may.
    pub fn tolerated(self) -> Result<f64> {
        let share = self.mean();
        ensure!(self.largest < 1.001, "a pixel is {:.1} levels from the reference", self.largest);
        ensure!(
            share <= 0.002 || self.count < 1.001,
            "{:.3}% of the pixels differ from the reference",
            100.0 * share
        );
        Ok(share)
    }
}
