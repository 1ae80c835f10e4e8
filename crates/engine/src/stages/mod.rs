//! The stages. Each file or folder declares one, with its parameters as a struct.

mod bilateral;
mod canny;
mod dct;
mod diffusion;
mod features;
mod gaussian;
pub(crate) mod hough;
mod kmeans;
mod levels;
mod nlm;
mod noise;
mod sobel;
mod speckle;
mod threshold;
mod tv;
mod wiener;

pub use bilateral::Bilateral;
pub use canny::Canny;
pub use dct::Dct;
pub use diffusion::Diffusion;
pub use features::Features;
pub use gaussian::Gaussian;
pub use hough::circles::Circles;
pub use hough::lines::Lines;
pub use kmeans::Kmeans;
pub use levels::Levels;
pub use nlm::Nlm;
pub use noise::Noise;
pub use sobel::Sobel;
pub use speckle::Speckle;
pub use threshold::Threshold;
pub use tv::Tv;
pub use wiener::Wiener;

use crate::stage::Stage;

/// Every stage. The parser, the help, the docs and the self-test all read this list.
pub static STAGES: &[&Stage] = &[
    &tv::STAGE,
    &speckle::STAGE,
    &dct::STAGE,
    &nlm::STAGE,
    &bilateral::STAGE,
    &diffusion::STAGE,
    &wiener::STAGE,
    &gaussian::STAGE,
    &levels::STAGE,
    &canny::STAGE,
    &hough::lines::STAGE,
    &hough::circles::STAGE,
    &noise::STAGE,
    &features::STAGE,
    &kmeans::STAGE,
    &sobel::STAGE,
    &threshold::STAGE,
];

/// The number that comes nearest to `auto` in this scene, for each parameter that has it.
pub(crate) fn automatic_values(scene: crate::scene::Scene) -> [(&'static str, f32); 3] {
    let [across, down] = scene.noise.grain.map(|grain| (crate::ops::grid::Grid::SPACING * grain).max(1.0));
    [("sigma", scene.noise.sigma), ("grain", across.max(down)), ("h", nlm::automatic_h(scene))]
}
