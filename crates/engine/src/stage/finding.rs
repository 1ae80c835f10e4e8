//! What the measuring stages find.

use serde_json::{Value, json};

/// One stage's result for one frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The estimate of sigma.
    Noise(f32),
    /// The number of edge pixels.
    Edges(u64),
    Lines(Vec<Line>),
    Circles(Vec<Circle>),
    Statistics(Statistics),
    Classes(Vec<Class>),
}

/// A straight line, whose points have `x cos θ + y sin θ = ρ`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Line {
    /// ρ, in pixels from the frame's top left corner.
    pub rho: f64,
    /// θ, in degrees.
    pub theta: f64,
    /// The number of edge pixels that voted for it.
    pub votes: u32,
}

/// A circle, in pixels from the frame's top left corner.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Circle {
    /// The centre's column.
    pub x: f64,
    /// The centre's row.
    pub y: f64,
    /// In pixels.
    pub radius: f64,
    /// The number of edge pixels on it.
    pub votes: u32,
}

/// First-order statistics of the region's grey levels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The darkest level.
    pub minimum: u8,
    /// The brightest level.
    pub maximum: u8,
    /// In grey levels.
    pub mean: f64,
    /// In grey levels squared.
    pub variance: f64,
    /// NaN for a flat region.
    pub skewness: f64,
    /// The excess over a normal distribution's. NaN for a flat region.
    pub kurtosis: f64,
    /// The sum of the squares of the levels' shares.
    pub energy: f64,
    /// In bits.
    pub entropy: f64,
}

/// One class of grey levels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Class {
    /// The grey level that its pixels are given.
    pub mean: f64,
    /// How many pixels it has.
    pub pixels: u64,
}

impl Finding {
    /// As results give it. NaN becomes null.
    pub fn to_json(&self) -> Value {
        let line = |line: &Line| json!({ "rho": line.rho, "theta": line.theta, "votes": line.votes });
        let circle = |it: &Circle| json!({ "x": it.x, "y": it.y, "r": it.radius, "votes": it.votes });
        let class = |class: &Class| json!({ "mean": class.mean, "pixels": class.pixels });
        match self {
            Self::Noise(sigma) => json!({ "sigma": sigma }),
            Self::Edges(pixels) => json!({ "pixels": pixels }),
            Self::Lines(lines) => lines.iter().map(line).collect(),
            Self::Circles(circles) => circles.iter().map(circle).collect(),
            Self::Classes(classes) => classes.iter().map(class).collect(),
            Self::Statistics(it) => json!({
                "minimum": it.minimum, "maximum": it.maximum, "mean": it.mean, "variance": it.variance,
                "skewness": it.skewness, "kurtosis": it.kurtosis, "energy": it.energy, "entropy": it.entropy,
            }),
        }
    }
}

/// To two decimals, and never -0.
pub fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0 + 0.0
}
