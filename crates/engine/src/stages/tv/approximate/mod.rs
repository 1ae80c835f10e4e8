//! An approximation of the flow, for samples whose noise is alike everywhere. `reference` defines it.
//!
//! It has no λ, which does little in a few iterations, and so needs no sum over the picture: each part of it
//! goes through all steps in one pass. The flux is a clamped difference in 16 bits, which takes no root. Long
//! steps take turns with short ones, which damp the ripple that the long ones leave, so that six steps stand
//! for fifteen iterations.

pub(super) mod cpu;
pub(super) mod cuda;
pub(super) mod reference;

use super::MID_GREY;
use super::flow::{self, Scheme};

/// One grey level. The difference between any two samples then fits, with room for the ripple.
const ONE: f32 = 64.0;

const CYCLE_ITERATIONS: usize = 15;
/// With more, λ matters.
const MOST_CYCLES: usize = 2;
/// For each step: the share of a small difference that flows; the most that flows, as a multiple of the exact
/// flow's most; and what the slope loses for each √δ of difference across the flux, without which borders
/// would turn towards the axes. They are a least-squares fit to the exact flow on simulated speckle, held to
/// leave under a third of any fine ripple.
const CYCLE: [[f64; 3]; 6] = [
    [0.144, 2.561, 0.0],
    [0.282, 2.152, 0.0],
    [0.795, 2.955, 0.0],
    [0.216, 1.783, 0.136],
    [0.661, 1.982, 0.136],
    [0.136, 0.991, 0.0],
];
/// The share of the slope that is left beside the steepest border.
const LEAST_SLOPE: f64 = 0.2;

/// The flux through one side of a sample, in fixed point. Mirrors `Flux` in `kernels/tv_approximate.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Flux {
    /// In 2⁻¹⁵.
    slope: i16,
    /// What the slope loses for each unit of the difference across, and the most units that count.
    loss: i16,
    most_across: i16,
    limit: i16,
}

/// The steps that stand for the flow's iterations.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Steps {
    cycle: [Flux; CYCLE.len()],
    cycles: u32,
}

impl Steps {
    /// `None` if there are too many iterations.
    pub fn standing_for(flow::Settings { iterations, sigma }: flow::Settings) -> Option<Self> {
        let cycles = iterations.div_ceil(CYCLE_ITERATIONS);
        // The first iterations do the most, so a part of a cycle is more than its share.
        let part = (iterations as f64 / (cycles * CYCLE_ITERATIONS) as f64).powf(0.9);
        let (Scheme { dt, delta, .. }, one) = (Scheme::new(sigma, 1.0, MID_GREY.into())?, f64::from(ONE));
        let cycle = CYCLE.map(|[slope, limit, loss]| {
            let slope = slope * part * 32768.0;
            let loss = (slope * loss / (delta.sqrt() * one)).round();
            let [slope, loss, most_across, limit] =
                [slope, loss, slope * (1.0 - LEAST_SLOPE) / loss, (limit * part * dt * one).round()]
                    .map(|x| x as i16);
            Flux { slope, loss, most_across, limit }
        });
        (cycles <= MOST_CYCLES).then_some(Self { cycle, cycles: cycles as u32 })
    }

    fn len(self) -> usize {
        self.cycles as usize * CYCLE.len()
    }

    fn iter(self) -> impl Iterator<Item = Flux> {
        self.cycle.into_iter().cycle().take(self.len())
    }
}
