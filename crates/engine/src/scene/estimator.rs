//! Makes a frame's estimates when they are first needed, so that on a GPU the upload hides their time.

use super::{Area, NoiseTracker, Scene, Spectrum};
use crate::frame::PlaneRef;

#[derive(Default)]
pub(crate) struct SceneEstimator<'a> {
    scene: Scene,
    /// What is still to be measured, and where.
    noise: Option<(&'a mut NoiseTracker, &'a Area)>,
    spectrum: Option<&'a Area>,
}

impl<'a> SceneEstimator<'a> {
    /// For a scene that is known as far as it is given.
    pub fn new(scene: Scene) -> Self {
        Self { scene, ..Self::default() }
    }

    pub fn measuring_noise(self, tracker: Option<&'a mut NoiseTracker>, area: Option<&'a Area>) -> Self {
        Self { noise: tracker.zip(area), ..self }
    }

    pub fn measuring_spectrum(self, area: Option<&'a Area>) -> Self {
        Self { spectrum: area, ..self }
    }

    /// Whether the noise is to be measured with no earlier frame to go by.
    pub fn starts_afresh(&self) -> bool {
        self.noise.as_ref().is_some_and(|(tracker, _)| tracker.is_new())
    }

    /// The first call measures `input`, so it must come before a pixel changes.
    pub fn scene(&mut self, input: PlaneRef<'_>) -> Scene {
        if let Some((tracker, area)) = self.noise.take() {
            self.scene.noise = tracker.observe(input.part(area.rect, area.row_step), area);
        }
        if let Some(area) = self.spectrum.take() {
            self.scene.spectrum = Spectrum::measure(input, area);
        }
        self.scene
    }
}
