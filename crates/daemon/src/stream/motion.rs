//! Tells a moving picture from a frozen one.
//!
//! A frozen picture is rarely the same bit for bit: a grabber adds noise, a codec refines it, and
//! the scanner's clock ticks on.

use std::time::{Duration, Instant};

use despeckle_engine::frame::{PlaneRef, Range};

const INTERVAL: Duration = Duration::from_millis(100);
const GRID: usize = 64;
/// The picture has moved when more than this many of the samples differ by more than so many levels.
const SAMPLES: usize = 4;
const LEVELS: f32 = 8.0;

#[derive(Default)]
pub(super) struct MotionDetector {
    /// From the last frame that had moved, so that a slow drift adds up.
    reference: Vec<f32>,
    last_check: Option<Instant>,
}

impl MotionDetector {
    pub fn has_moved(&mut self, plane: PlaneRef<'_>, now: Instant) -> bool {
        if self.last_check.is_some_and(|last| now - last < INTERVAL) {
            return false;
        }
        self.last_check = Some(now);
        let plane =
            if plane.format().range() == Range::Used { plane.with_range(plane.used_range()) } else { plane };
        // Each row of the grid is shifted along, so that no column of the picture goes unseen.
        let place = |n: usize| {
            (
                (n % GRID * GRID + n / GRID * 27 % GRID) * plane.width() / (GRID * GRID),
                n * plane.height() / (GRID * GRID),
            )
        };
        let places = (0..GRID * GRID).map(place);
        let levels: Vec<f32> = places.map(|(x, y)| plane.grey(x, y)).collect();
        let changed = levels.iter().zip(&self.reference).filter(|(a, b)| (*a - *b).abs() > LEVELS).count();
        let moved = self.reference.is_empty() || changed > SAMPLES;
        if moved {
            self.reference = levels;
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use despeckle_engine::frame::{Format, Layout, Plane, Range};

    use super::*;

    #[test]
    fn noise_and_a_ticking_clock_are_no_motion_but_a_small_moving_patch_is() {
        let format = Format::new(640, 480, Layout::GRAY8, Range::Full).unwrap();
        let (mut motion, mut now) = (MotionDetector::default(), Instant::now());
        let mut look = |level: &dyn Fn(usize, usize) -> u8| {
            let pixels: Vec<u8> = (0..640 * 480).map(|at| level(at % 640, at / 640)).collect();
            now += INTERVAL;
            motion.has_moved(Plane::new(&pixels[..], 640, format).unwrap(), now)
        };
        assert!(look(&|_, _| 100));
        assert!(!look(&|x, y| 96 + ((x * 7 + y * 3) % 9) as u8));
        assert!(!look(&|x, y| if (600..610).contains(&x) && (10..24).contains(&y) { 255 } else { 100 }));
        assert!(look(&|x, y| if (300..340).contains(&x) && (200..240).contains(&y) { 140 } else { 100 }));
    }
}
