//! A scanner's screen to put simulated tissue on, with the truth about which pixels are tissue.

use std::ops::Range;

use itertools::iproduct;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

/// The segments of each digit: top, middle, bottom, upper and lower left, upper and lower right.
const DIGITS: [u8; 10] = [0x7D, 0x60, 0x37, 0x67, 0x6A, 0x4F, 0x5F, 0x61, 0x7F, 0x6F];
const SEGMENTS: [(Range<usize>, Range<usize>); 7] =
    [(0..5, 0..1), (0..5, 4..5), (0..5, 8..9), (0..1, 0..5), (0..1, 4..9), (4..5, 0..5), (4..5, 4..9)];

#[derive(Clone, Copy)]
enum Probe {
    Sector,
    Curved,
    Linear,
    UpsideDown,
    TwoPanes,
}

impl Probe {
    /// Whether it sees a place: `x` from -1 to 1 across its part of the screen, `y` from 0 to 1.
    fn sees(self, x: f32, y: f32) -> bool {
        // A fan whose centre is this far above the top, and whose corners touch the sides.
        let fan = |behind: f32| {
            let (x, y) = (0.64 * x * (1.0 + behind), y + behind);
            (1.25 * behind..1.0 + behind).contains(&x.hypot(y)) && x.atan2(y).abs() < 0.68
        };
        match self {
            Self::Sector => fan(0.0),
            Self::Curved => fan(0.3),
            Self::Linear => x.abs() < 0.8 && (0.0..1.0).contains(&y),
            Self::UpsideDown => Self::Curved.sees(x, 1.0 - y),
            Self::TwoPanes => (0.03..1.0).contains(&x.abs()) && (0.0..1.0).contains(&y),
        }
    }
}

/// A banner, menus, a grey bar, a scan area with a label and calipers in it, and below that an
/// ECG or a Doppler spectrum. Ten seeds in a row give each probe with each of the two.
pub struct Screen {
    width: usize,
    height: usize,
    /// What is drawn at each pixel, or `None` where the tissue shows.
    pixels: Vec<Option<u8>>,
    random: ChaCha8Rng,
}

impl Screen {
    pub fn new(width: usize, height: usize, seed: u64) -> Self {
        use Probe::*;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let background = if random.random_bool(0.6) { 0 } else { random.random_range(8..28) };
        let mut screen = Self { width, height, pixels: vec![Some(background); width * height], random };
        let (probe, spectrum) =
            ([Sector, Curved, Linear, UpsideDown, TwoPanes][seed as usize % 5], seed % 10 >= 5);
        let depth = if spectrum { 0.52 } else { 0.76 } * screen.random.random_range(0.9..1.0);
        let half_width = (0.7 * depth * height as f32 / width as f32).min(0.35);
        for (y, x) in iproduct!(0..height, 0..width) {
            if probe
                .sees((x as f32 / width as f32 - 0.5) / half_width, (y as f32 / height as f32 - 0.1) / depth)
            {
                screen.pixels[y * width + x] = None;
            }
        }
        screen.furnish();
        screen.annotate([0.5 - 0.3 * half_width, 0.1 + 0.5 * depth]);
        if spectrum {
            screen.spectrum();
        } else {
            screen.ecg();
        }
        screen
    }

    /// The screen with `tissue`, a frame of its size, in the scan area.
    pub fn show(&self, mut tissue: Vec<u8>) -> Vec<u8> {
        tissue.iter_mut().zip(&self.pixels).for_each(|(level, drawn)| *level = drawn.unwrap_or(*level));
        tissue
    }

    /// White where the tissue shows, and black elsewhere.
    pub fn mask(&self) -> Vec<u8> {
        self.pixels.iter().map(|drawn| if drawn.is_none() { 255 } else { 0 }).collect()
    }

    /// The pixel at these shares of the width and the height.
    fn place(&self, [x, y]: [f32; 2]) -> [usize; 2] {
        [(x * self.width as f32) as usize, (y * self.height as f32) as usize]
    }

    /// The width of a stroke.
    fn pen(&self) -> usize {
        (self.height / 480).max(1)
    }

    fn fill(&mut self, columns: Range<usize>, rows: Range<usize>, level: u8) {
        for (y, x) in
            iproduct!(rows.start..rows.end.min(self.height), columns.start..columns.end.min(self.width))
        {
            self.pixels[y * self.width + x] = Some(level);
        }
    }

    /// Fills a rectangle that is measured in pens from `origin`.
    fn stroke(&mut self, [x, y]: [usize; 2], (across, down): (Range<usize>, Range<usize>), level: u8) {
        let pen = self.pen();
        self.fill(
            x + across.start * pen..x + across.end * pen,
            y + down.start * pen..y + down.end * pen,
            level,
        );
    }

    fn write(&mut self, at: [f32; 2], digits: usize, level: u8) {
        let [x, y] = self.place(at);
        for index in 0..digits {
            let digit = DIGITS[self.random.random_range(0..DIGITS.len())];
            for (_, segment) in SEGMENTS.into_iter().enumerate().filter(|(bit, _)| digit >> bit & 1 == 1) {
                self.stroke([x + 7 * index * self.pen(), y], segment, level);
            }
        }
    }

    fn furnish(&mut self) {
        let panel = self.random.random_range(30..120);
        self.fill(0..self.width, 0..self.height / 16, panel);
        self.write([0.02, 0.02], 40, 255);
        for line in 0..9 {
            let level = self.random.random_range(70..=255);
            self.write([0.01, 0.12 + 0.035 * line as f32], 7, level);
        }
        let ([left, top], [right, bottom]) = (self.place([0.94, 0.15]), self.place([0.965, 0.5]));
        for y in top..bottom {
            self.fill(left..right, y..y + 1, (255 * (bottom - y) / (bottom - top)) as u8);
        }
    }

    /// Two calipers with dots between them, and a label below.
    fn annotate(&mut self, [x, y]: [f32; 2]) {
        let origin = self.place([x, y]);
        for offset in [0, 60] {
            self.stroke(origin, (offset..offset + 11, 5..6), 255);
            self.stroke(origin, (offset + 5..offset + 6, 0..11), 255);
        }
        (2..7).for_each(|dot| self.stroke(origin, (8 * dot + 2..8 * dot + 4, 5..7), 255));
        let level = self.random.random_range(190..=255);
        self.write([x, y + 0.06], 8, level);
    }

    /// How far the heart's beat has come at a column: a sharp rise, and a slow fall from 1 to 0.
    fn pulse(&self, x: usize) -> f32 {
        let phase = (5.0 * x as f32 / self.width as f32).fract();
        (10.0 * phase).min((-5.0 * (phase - 0.1)).exp())
    }

    fn ecg(&mut self) {
        let trace = |screen: &Self, x| screen.place([0.0, 0.97 - 0.06 * screen.pulse(x)])[1];
        for x in self.width / 10..9 * self.width / 10 {
            let (here, next) = (trace(self, x), trace(self, x + 1));
            self.fill(x..x + 1, here.min(next)..here.max(next) + self.pen(), 200);
        }
    }

    fn spectrum(&mut self) {
        for x in self.width / 12..11 * self.width / 12 {
            for y in self.place([0.0, 0.88 - 0.2 * self.pulse(x)])[1]..self.place([0.0, 0.96])[1] {
                self.pixels[y * self.width + x] = Some(self.random.random_range(60..180));
            }
        }
    }
}
