//! Non-local means (Buades, Coll and Morel, 2005).

mod cpu;
mod cuda;

use crate::ops::window::reference::{Samples, filter, square};
use crate::stage::{Needs, Param, Params, Role, Slices, Stage, StageArgs, filter_reference, params};

/// The widest patch's reach.
const MOST_PATCH: usize = 5;

params! {
    /// Non-local means: the mean of the pixels nearby whose patches look alike.
    Nlm {
        /// Patches that differ by about this many grey levels count as alike. More removes more.
        h: Option<f32> = Param::auto(0.0..=255.0),
        /// The patch's width in pixels. It costs little time.
        patch: u32 = Param::odd(1.0..=(2 * MOST_PATCH + 1) as f64, 7.0),
        /// The width of the square that is searched. The time grows with its square.
        search: u32 = Param::odd(1.0..=41.0, 21.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "nlm",
    help: Nlm::HELP,
    params: Nlm::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |values| {
        let Nlm { h, search, .. } = Nlm::from_values(values);
        Needs { noise: h.is_none(), ..Needs::new(Needs::cost_of_window(search as f32), 12) }
    },
    reference: || filter_reference(reference),
    trials: &[
        ":h=25:patch=3:search=3",
        ":search=7",
        ":h=0",
        ":h=255:patch=1:search=5",
        ":h=3:patch=5:search=3",
        ":patch=9:search=3",
        ":patch=11:search=3",
    ],
    cpu: || Box::<cpu::Nlm>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Nlm::new(gpu)?)),
};

#[derive(Clone, Copy)]
struct Settings {
    /// The reaches.
    patch: usize,
    search: usize,
    /// A weight is (1 - `falloff` times the sum of a patch's squared differences)⁴, or 0.
    falloff: f32,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(args: &StageArgs<'_>) -> Option<Self> {
        let Nlm { h, patch, search } = args.params();
        let h = h.unwrap_or(automatic_h(args.scene));
        // That is near exp(-mean / h²), and takes three operations in place of twelve.
        let falloff = (4.0 * (patch as f32 * h).powi(2)).recip();
        (h >= 1e-3).then_some(Self { patch: patch as usize / 2, search: search as usize / 2, falloff })
    }
}

/// Neighbours count at whole levels, which makes sums over a patch exact in any order. Pairs with a
/// pixel outside the region add nothing to a patch's sum.
fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    let Some(Settings { patch, search, falloff }) = Settings::of(args) else { return };
    let whole = Samples::of(args.area, &Vec::from_iter(grey.iter().map(|grey| (grey + 0.5).floor())));
    let (reach, width) = (patch as isize, whole.size[0] as isize);
    // Each pixel's weighted sum and its weight, starting with its own.
    let mut sums = Vec::from_iter(grey.iter().map(|&own| [f64::from(own), 1.0]));
    for (dx, dy) in square(search).filter(|&offset| offset != (0, 0)) {
        let squares =
            Samples::from_fn(whole.size, |x, y| Some((whole.at(x + dx, y + dy)? - whole.at(x, y)?).powi(2)));
        let across = Samples::from_fn(whole.size, |x, y| {
            Some((x - reach..=x + reach).filter_map(|x| squares.at(x, y)).sum())
        });
        for (at, sums) in (0..).zip(&mut sums) {
            let (x, y) = (at % width, at / width);
            let Some(other) = whole.at(x + dx, y + dy) else { continue };
            let distance: f32 = (y - reach..=y + reach).filter_map(|y| across.at(x, y)).sum();
            let weight = f64::from(1.0 - falloff * distance).max(0.0).powi(4);
            *sums = [sums[0] + weight * f64::from(other), sums[1] + weight];
        }
    }
    filter(args.area, grey, |_, x, y, _| {
        let [total, weight] = sums[(y * width + x) as usize];
        (total / weight) as f32
    });
}

pub(super) fn automatic_h(scene: crate::scene::Scene) -> f32 {
    const PER_SPREAD: f32 = 1.15;
    PER_SPREAD * scene.noise.spread
}
