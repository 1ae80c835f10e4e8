//! Which pixels and which channels are compared with a reference.

use anyhow::{Result, ensure};
use despeckle_engine::frame::Frame;
use despeckle_engine::scene::Area;
use despeckle_engine::{Chain, DeviceChoice, Engine, Lanes, Region, Settings};
use despeckle_lab::measure::Similarity;
use despeckle_media::{ClipFrame, Reader, still};

#[derive(clap::Args)]
pub(super) struct Scope {
    /// Where to compare: full, auto (the reference's scan area), X,Y,W,H, or the path of a mask image
    #[arg(long, default_value = "full", requires = "reference")]
    region: String,
    /// Compare red, green and blue, and not luma alone
    #[arg(long, requires = "reference")]
    chroma: bool,
}

/// Compares frames within a scope.
pub(super) struct Comparison {
    /// It has no stage, and only finds the region.
    engine: Engine,
    chroma: bool,
    similarity: Similarity,
}

impl Comparison {
    pub fn new(scope: &Scope, reference: &Reader) -> Result<Self> {
        let (region, metadata) = (scope.region.parse::<Region>()?, &reference.metadata);
        let is_no_screen = metadata.volume_slices.is_some() || metadata.is_no_ultrasound;
        let region = if region.is_auto() && is_no_screen {
            Region::full()
        } else {
            region.guided_by(&metadata.scan_areas)
        };
        let engine = Engine::new(
            &Lanes::open(&"cpu".parse::<DeviceChoice>()?)?,
            Settings::new(Chain::empty(), region),
        );
        Ok(Self { engine, chroma: scope.chroma, similarity: Similarity::default() })
    }

    /// The frames are of one size.
    pub fn add(&mut self, mut reference: ClipFrame, mut test: ClipFrame) -> Result<()> {
        let (width, height) = (test.info().width() as usize, test.info().height() as usize);
        let channels = [channels(&mut reference, self.chroma)?, channels(&mut test, self.chroma)?];
        let report = self.engine.process(reference.picture()?)?;
        let mut flags = vec![0; width * height];
        flags.chunks_mut(width).enumerate().for_each(|(y, row)| Area::flag_row(report.areas(), y, row));
        let counted = Vec::from_iter(flags.into_iter().map(|flag| flag != 0));
        for (reference, test) in channels[0].iter().zip(&channels[1]) {
            self.similarity.add(reference, test, width, &counted);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Similarity> {
        ensure!(!self.similarity.is_empty(), "no frame shows a scan, so there is nothing to compare");
        Ok(self.similarity)
    }
}

/// Luma, or with `chroma` red, green and blue, as levels from 0 to 255.
fn channels(frame: &mut ClipFrame, chroma: bool) -> Result<Vec<Vec<f32>>> {
    if !chroma || frame.info().is_gray() {
        return Ok(vec![frame.picture()?.plane.to_grey(); if chroma { 3 } else { 1 }]);
    }
    let scale = frame.range.is_some().then_some(frame.picture()?.plane.format().scale());
    let level =
        |&sample: &u16| scale.as_ref().map_or(f32::from(sample) / 257.0, |scale| scale.grey(sample.into()));
    let rgb = still::to_image(frame.duplicate()?.pixels)?.into_rgb16();
    Ok((0..3).map(|channel| rgb.as_raw()[channel..].iter().step_by(3).map(level).collect()).collect())
}
