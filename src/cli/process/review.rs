//! `--review`: feeds one clip's page.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Result;
use despeckle_engine::frame::Rect;
use despeckle_engine::stage::{Draw, Value};
use despeckle_engine::{Chain, Engine, Error, Frame, Lanes, Region, Report, Settings};
use despeckle_media::{ClipFrame, Destination, Reader};
use despeckle_review::{Audit, ClipDescription, Comparison, Page};
use despeckle_system::{OverwriteGuard, Staging};

use super::summary::Summary;

/// Where a clip's page goes.
#[derive(Clone, Copy)]
pub(super) struct PagePlace<'a> {
    pub page: &'a Path,
    /// The batch's index, which the page links to.
    pub index: Option<&'a Path>,
}

/// What is being reviewed.
pub(super) struct Subject<'a> {
    pub summary: &'a Summary,
    pub reader: &'a Reader,
    pub destination: &'a Destination,
    /// As they apply to this input.
    pub settings: &'a Settings,
    pub lanes: &'a Lanes,
}

pub(super) struct ClipReview {
    page: Page,
    crop: Option<Rect>,
    is_blanked: bool,
    is_auto: bool,
    /// If the output is drawn on, this filters each frame again and draws nothing.
    undrawn: Option<Engine<ClipFrame>>,
    /// The original, the drawn result and the report of each frame that `undrawn` holds.
    waiting: VecDeque<(ClipFrame, ClipFrame, Report)>,
}

impl ClipReview {
    pub fn create(place: PagePlace<'_>, guard: &OverwriteGuard, subject: &Subject<'_>) -> Result<Self> {
        let Subject { summary, reader, destination, settings, lanes } = *subject;
        let is_lossy = destination.is_lossy(&reader.metadata);
        let about = ClipDescription {
            input: summary.input.display().to_string(),
            output: summary.output.display().to_string(),
            settings: vec![
                ("chain", summary.chain.clone()),
                ("region", summary.region.clone()),
                ("device", summary.device.clone()),
            ],
            index: place.index.map(Path::to_owned),
            crop: summary.crop,
            is_lossy,
            units: reader.origin.units(),
        };
        let plain = without_drawing(settings);
        Ok(Self {
            page: Page::create(place.page, guard, about)?,
            crop: summary.crop,
            is_blanked: settings.blank_outside,
            // The option counts, and not what became of it for this input: an X-ray among scans is worth a look.
            is_auto: summary.region == Region::auto().to_string() && !settings.chain.is_for_video(),
            undrawn: (plain != *settings).then(|| Engine::with_depth(lanes, plain, 1)),
            waiting: VecDeque::new(),
        })
    }

    /// Both frames are upright and not yet cropped, and `original` is not yet blanked.
    pub fn add(&mut self, original: &ClipFrame, result: &ClipFrame, report: &Report) -> Result<()> {
        let (before, result) = (original.duplicate()?, result.duplicate()?);
        let Some(engine) = &mut self.undrawn else {
            return self.compare(Comparison { before, after: result, drawn: None }, report);
        };
        engine.push(original.duplicate()?).map_err(Error::from)?;
        self.waiting.push_back((before, result, report.clone()));
        self.compare_waiting(Engine::pop_due)
    }

    /// For as long as `pop` gives their undrawn results.
    fn compare_waiting(&mut self, pop: impl Fn(&mut Engine<ClipFrame>) -> Option<Finished>) -> Result<()> {
        while let Some(finished) = self.undrawn.as_mut().and_then(&pop)
            && let Some((before, drawn, report)) = self.waiting.pop_front()
        {
            self.compare(Comparison { before, after: finished?.0, drawn: Some(drawn) }, &report)?;
        }
        Ok(())
    }

    fn compare(
        &mut self,
        Comparison { mut before, after, drawn }: Comparison,
        report: &Report,
    ) -> Result<()> {
        if self.is_blanked {
            report.blank_outside(&mut before.picture()?);
        }
        let cropped = |frame: ClipFrame| frame.cropped(self.crop);
        let drawn = drawn.map(cropped).transpose()?;
        self.page.add(Comparison { before: cropped(before)?, after: cropped(after)?, drawn }, report)
    }

    /// `summary` is complete but for its time.
    pub fn close(mut self, summary: &Summary) -> Result<Staging> {
        self.compare_waiting(Engine::pop)?;
        self.page.close(&Audit {
            region: summary.reported_region(),
            is_auto: self.is_auto,
            is_salvaged: summary.diagnostics.salvaged,
            counts: summary.totals.counts(),
            warnings: file_warnings(summary),
        })
    }
}

type Finished = despeckle_engine::Result<(ClipFrame, Report)>;

/// The detectors stay in the chain, since the other stages' rounding can depend on what is beside them.
fn without_drawing(settings: &Settings) -> Settings {
    let mut steps = settings.chain.steps().to_vec();
    for value in steps.iter_mut().flat_map(|step| &mut step.values) {
        if let Value::Draw(draw) = value {
            *draw = Draw::None;
        }
    }
    settings.clone().with_chain(Chain::of(&steps)).with_draw_region(false)
}

/// The warnings of reading and writing, without the paths that the page gives already.
fn file_warnings(summary: &Summary) -> Vec<String> {
    let of_region: Vec<_> = summary.totals.warnings().collect();
    let [input, output] = [&summary.input, &summary.output].map(|path| format!("{}: ", path.display()));
    let reworded = |warning: &String| match (warning.strip_prefix(&input), warning.strip_prefix(&output)) {
        (Some(text), _) => text.to_owned(),
        (_, Some(text)) => format!("the output: {text}"),
        _ => warning.clone(),
    };
    summary.diagnostics.warnings.iter().map(reworded).filter(|text| !of_region.contains(text)).collect()
}
