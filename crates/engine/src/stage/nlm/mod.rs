//! Non-local means (Buades, Coll and Morel, 2005).

mod cpu;
mod cuda;

use super::window::reference::{Samples, filter, square};
use super::{Call, Kind, Param, Role, Slices, Stage, Value, filter_reference};

/// The widest patch's reach.
const MOST_PATCH: usize = 5;

pub(crate) static STAGE: Stage = Stage {
    name: "nlm",
    help: "Non-local means: the mean of the pixels nearby whose patches look alike.",
    params: &[
        Param::new(
            "h",
            Kind::Number,
            0.0..=255.0,
            Value::Auto,
            "Patches that differ by about this many grey levels count as alike. More removes more.",
        ),
        Param::number(
            "patch",
            1.0..=(2 * MOST_PATCH + 1) as f64,
            7.0,
            "The patch's width in pixels. It costs little time.",
        )
        .odd(),
        Param::number(
            "search",
            1.0..=41.0,
            21.0,
            "The width of the square that is searched. The time grows with its square.",
        )
        .odd(),
    ],
    role: Role::Filter,
    slices: Slices::Together,
    needs_noise: |values| values[0] == Value::Auto,
    bytes_per_pixel: |_| 12,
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
    fn of(call: &Call<'_>) -> Option<Self> {
        const PER_SPREAD: f32 = 1.15;
        let (h, [_, patch, search]) =
            (call.values[0].or((PER_SPREAD * call.scene.noise.spread).into()) as f32, call.numbers());
        // That is near exp(-mean / h²), and takes three operations in place of twelve.
        let falloff = (4.0 * (patch * h).powi(2)).recip();
        (h >= 1e-3).then_some(Self { patch: patch as usize / 2, search: search as usize / 2, falloff })
    }
}

/// Neighbours count at whole levels, which makes sums over a patch exact in any order. Pairs with a
/// pixel outside the region add nothing to a patch's sum.
fn reference(call: &Call<'_>, grey: &mut [f32]) {
    let Some(Settings { patch, search, falloff }) = Settings::of(call) else { return };
    let whole = Samples::of(call.area, &Vec::from_iter(grey.iter().map(|grey| (grey + 0.5).floor())));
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
    filter(call.area, grey, |_, x, y, _| {
        let [total, weight] = sums[(y * width + x) as usize];
        (total / weight) as f32
    });
}
