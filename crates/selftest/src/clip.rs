//! A whole clip through the engine, on several arrangements of lanes.

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::Plane;
use despeckle_engine::{Engine, Format, Lanes, Layout, Picture, Range, Settings, View};
use despeckle_lab::phantom::{Scanner, Screen};

use super::case::{Mismatch, References, reference};

/// It has a repeated frame and a cut. On a screen, a label comes and goes too.
fn clip(format: Format, on_screen: bool) -> Vec<Vec<u8>> {
    let (width, height) = (format.width(), format.height());
    let (mut scanner, screen) = (Scanner::new(width, height, 1), Screen::new(width, height, 0));
    let frame = |index| {
        if index != 5 {
            scanner.advance();
        }
        let tissue =
            scanner.speckled().into_iter().map(|grey| if index < 12 { grey } else { grey / 4 + 100 });
        let mut frame = if on_screen { screen.show(tissue.collect()) } else { tissue.collect() };
        for y in (height / 2..height / 2 + 12).filter(|_| on_screen && index % 8 >= 6) {
            frame[y * width + width / 2] = 255;
        }
        frame
    };
    (0..24).map(frame).collect()
}

/// The clip must come out the same one frame at a time and on each of `others`. A lone stage must
/// also agree with its reference.
pub(super) fn check(lanes: &Lanes, others: &[Lanes], settings: &Settings) -> Result<String> {
    let format = Format::new(322, 243, Layout::GRAY8, Range::Full)?;
    let clip = clip(format, settings.region.is_auto());
    let (mut engine, mut expected) = (Engine::new(lanes, settings.clone()), clip.clone());
    let (mut source, mut target) = (lanes.allocate(clip[0].len())?, lanes.allocate(clip[0].len())?);
    let (mut references, mut findings) = (References::new(settings), Vec::new());
    for (index, pixels) in expected.iter_mut().enumerate() {
        source.as_mut().copy_from_slice(pixels);
        let report = engine
            .process(Picture::new(target.as_mut(), format.width(), format)?.reading(source.as_ref())?)?;
        if settings.chain.steps().len() == 1 {
            let mut defined = Plane::new(&mut pixels[..], format.width(), format)?;
            if settings.region.is_auto() {
                ensure!(report.region.view == View::Scan, "no scan area was found");
                let region = report.filtered_region();
                reference(&settings.clone().with_region(region), &report, defined.view_mut())?;
            } else {
                references.run(&report, defined.view_mut())?;
            }
            let mismatch =
                Mismatch::between(defined.view(), Plane::new(target.as_ref(), format.width(), format)?);
            mismatch.tolerated().with_context(|| format!("frame {index}"))?;
        }
        pixels.copy_from_slice(target.as_ref());
        findings.push(report.findings);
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
        let found: Result<Vec<_>, _> = found.into_iter().collect();
        let found = found?.into_iter().map(|(frame, report)| (frame.pixels, report.findings)).unzip();
        ensure!((expected.clone(), findings.clone()) == found, "the output differs on {lanes}");
    }
    Ok(format!("{} frames are the same in {} arrangements", clip.len(), others.len() + 1))
}

struct HeldFrame {
    pixels: Vec<u8>,
    format: Format,
}

impl despeckle_engine::Frame for HeldFrame {
    fn picture(&mut self) -> Result<Picture<'_>, despeckle_engine::Error> {
        Picture::new(&mut self.pixels, self.format.width(), self.format)
    }
}
