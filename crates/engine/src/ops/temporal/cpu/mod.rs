//! `temporal` on the CPU.
//!
//! The compiler makes vectors of its loops over rows. Their arithmetic is written as wrapping, since
//! checks for overflow would prevent that in tests.

mod blend;
mod compare;
mod picture;
mod warp;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::compare::Template;
use self::picture::{Padded, Picture};
use super::layout::Layout;
use super::motion::{BLOCK, Match, Vector, Window};
use super::trust::Limits;
use super::{Fields, Settings, motion};
use crate::frame::PlaneMut;
use crate::scene::Area;

#[derive(Default)]
pub(crate) struct Temporal(Fields<Memory>);

#[derive(Default)]
struct Memory {
    layout: Layout,
    input: Picture,
    past: Past,
    tiles: Vec<Vector>,
    matches: Vec<Match>,
    /// From the input to the warped past, and the weight which that has earned.
    differences: Padded<i16>,
    warped_earned: Padded<u8>,
}

#[derive(Default)]
struct Past {
    input: Picture,
    result: Picture,
    earned: Padded<u8>,
    usual_cost: u32,
}

impl Temporal {
    /// Call it for every frame, inside the lane's thread pool.
    pub fn run(&mut self, area: &Area, settings: Settings, level: Level, plane: PlaneMut<'_>) {
        let Some((memory, follows)) = self.0.recall(area, settings) else { return };
        if !follows {
            memory.reset(Layout::new([plane.width(), plane.height()]));
        }
        let limits = Limits::new(settings);
        rayon::join(|| memory.input.read(level, plane.view(), area), || memory.past.result.shrink(level));
        memory.search_tiles(level);
        memory.follow_blocks(level);
        let weight = limits.weight(&memory.matches, &mut memory.past.usual_cost);
        blend::plane(level, limits, weight, memory, plane);
        std::mem::swap(&mut memory.input, &mut memory.past.input);
    }
}

impl Memory {
    fn reset(&mut self, layout: Layout) {
        self.layout = layout;
        for picture in [&mut self.input, &mut self.past.input, &mut self.past.result] {
            picture.reset(layout);
        }
        self.differences.reset(layout);
        self.warped_earned.reset(layout);
        self.past.earned.reset(layout);
        self.past.usual_cost = 0;
        self.tiles.resize(layout.tiles().iter().product(), [0, 0]);
        self.matches.resize(layout.blocks().iter().product(), Match::default());
    }

    fn search_tiles(&mut self, level: Level) {
        let (across, past) = (self.layout.tiles()[0], &self.past.result.coarse);
        self.tiles.par_iter_mut().enumerate().for_each(|(index, vector)| {
            *vector = dispatch!(level, simd => {
                let template = Template::new(&self.input.coarse, Window::of_tile([index % across, index / across]));
                motion::search_tile(#[inline(always)] |vector| template.cost(simd, past, vector))
            });
        });
    }

    /// Finds each block's match, and warps the past by it.
    fn follow_blocks(&mut self, level: Level) {
        let Self { layout, input, past, tiles, .. } = self;
        let matches = self.matches.par_chunks_mut(layout.blocks()[0]);
        let rows = (matches, self.differences.par_bands(BLOCK), self.warped_earned.par_bands(BLOCK));
        rows.into_par_iter().enumerate().for_each(|(y, (matches, differences, earned))| {
            dispatch!(level, simd => for (x, found) in matches.iter_mut().enumerate() {
                let template = Template::new(&input.bytes, Window::of_block([x, y]));
                *found = if template.cost(simd, &past.input.bytes, [0, 0]) <= motion::REPEAT {
                    Match::REPEAT
                } else {
                    motion::search_block(
                        motion::candidates([x, y], layout.tiles(), tiles),
                        #[inline(always)]
                        |vector| template.cost(simd, &past.result.bytes, vector),
                    )
                };
                warp::block(simd, &input.samples, past, [x, y], *found, differences, earned);
            });
        });
    }
}
