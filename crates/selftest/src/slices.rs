//! Many slices at once, against the engine that the other checks hold to the references.

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::{Plane, PlaneRef, Rect};
use despeckle_engine::stage::Slices;
use despeckle_engine::stages::STAGES;
use despeckle_engine::{
    Batching, Chain, Engine, Format, Lanes, Layout, Picture, Range, Region, Report, Settings, tall,
};
use rand::prelude::*;

/// `output` and `reports` must be what each slice of `input` gives alone, or in a whole volume what the
/// pooled stages make of all as one picture.
pub fn check_slices(
    lanes: &Lanes,
    chain: &Chain,
    batching: Batching,
    mut input: Plane<Vec<u8>>,
    output: PlaneRef<'_>,
    reports: &[Report],
) -> Result<()> {
    let (bounds, height) = (input.format().bounds(), input.height() / reports.len());
    let is_pooled = |step: &despeckle_engine::chain::Step| {
        matches!(batching, Batching::Volume(_)) && step.stage.slices == Slices::Pooled
    };
    let mut findings = vec![serde_json::Map::new(); reports.len()];
    for steps in chain.steps().chunk_by(|a, b| is_pooled(a) == is_pooled(b)) {
        let mut engine = Engine::new(lanes, Settings::new(Chain::of(steps), Region::full()));
        let span = if is_pooled(&steps[0]) { reports.len() } else { 1 };
        for (index, findings) in findings.chunks_mut(span).enumerate() {
            let part = input.part_mut(Rect { y: index * height, height: span * height, ..bounds }, 1);
            if batching == Batching::Unrelated {
                engine.forget();
            }
            let Report { findings: found, sigma, .. } = engine.process(Picture::of(part))?;
            ensure!(
                sigma.is_none() || steps.len() < chain.steps().len() || sigma == reports[index].sigma,
                "the noise of slice {index} differs"
            );
            findings.iter_mut().for_each(|findings| findings.extend(found.clone()));
        }
    }
    ensure!(input.rows().eq(output.rows()), "the voxels differ");
    ensure!(reports.iter().map(|report| &report.findings).eq(&findings), "the findings differ");
    Ok(())
}

pub(super) fn check(lanes: &Lanes) -> Result<String> {
    let alone = STAGES.iter().filter(|stage| stage.slices != Slices::Apart).map(|stage| match stage.name {
        "nlm" => "nlm:h=60:search=5",
        name => name,
    });
    let more = [
        "wiener,kmeans,features",
        "tv:sigma=9,kmeans,gaussian",
        "tv:grain=auto:texture=0.3:sharpen=0.5,speckle",
    ];
    let chains: Vec<_> = alone.chain(more).collect();
    let shapes = [
        (37, 41, 5, Layout::GRAY8),
        (130, 9, 3, Layout::GRAY16),
        (1, 1, 1100, Layout::GRAY8),
        (97, 70, 131, Layout::GRAY8),
    ];
    let (mut random, mut cases) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0);
    for (text, (width, height, slices, layout), kind) in itertools::iproduct!(chains, shapes, 0..3) {
        // More slices than one launch takes are slow to check one by one.
        if slices > 1000 && text != "features"
            || slices == 131 && !(text.contains("grain") && lanes.has_gpu())
        {
            continue;
        }
        let slice = Format::new(width, height, layout, Range::Full)?;
        let format = tall(slice, slices)?;
        // Each slice has a contrast of its own, and a grain.
        let (row, levels) = (
            format.row_bytes(),
            Vec::from_iter((0..format.row_bytes() * format.height()).map(|_| random.random::<u8>())),
        );
        let sample = |at: usize| {
            let (slice, grain) = (at / (row * height), 1 + at / (row * height) % 3);
            levels[at / row / grain * grain * row + at % row / grain * grain] / (1 + slice % 4) as u8
        };
        let input = Plane::new(
            Vec::from_iter((0..format.row_bytes() * format.height()).map(sample)),
            format.row_bytes(),
            format,
        )?;
        let (chain, mut output) = (text.parse::<Chain>()?, input.clone());
        let batching = [Batching::Slices, Batching::Volume(slices), Batching::Unrelated][kind];
        let settings = Settings::new(chain.clone(), Region::full()).with_batching(batching);
        let reports = Engine::new(lanes, settings).process_volume(output.bytes_mut(), slice)?;
        check_slices(lanes, &chain, batching, input, output.view(), &reports)
            .with_context(|| format!("{text} on {width}x{height}x{slices}, as {batching:?}"))?;
        cases += 1;
    }
    Ok(format!("{cases} volumes come out as their slices do"))
}
