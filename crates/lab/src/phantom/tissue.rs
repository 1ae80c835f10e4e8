//! The scene that the simulated scanner looks at.

/// Centre, radius, and contrast with the surroundings in dB: three cysts and three lesions.
const INCLUSIONS: [(f32, f32, f32, f32); 6] = [
    (0.22, 0.38, 0.11, -20.0),
    (0.52, 0.38, 0.09, -6.0),
    (0.80, 0.38, 0.09, 9.0),
    (0.15, 0.65, 0.05, -20.0),
    (0.33, 0.65, 0.025, -20.0),
    (0.50, 0.65, 0.05, 6.0),
];
const POINT_TARGETS: [f32; 3] = [0.68, 0.78, 0.88];

/// Echogenicity in dB below white, at a place given as shares of the width and the height.
/// `aspect` is width over height, and keeps round things round.
pub(super) fn echogenicity(x: f32, y: f32, aspect: f32) -> f32 {
    let distance = |cx: f32, cy: f32| ((x - cx) * aspect.max(1.0)).hypot((y - cy) / aspect.min(1.0));
    if POINT_TARGETS.iter().any(|&cx| distance(cx, 0.65) < 0.008) {
        return -4.0;
    }
    let background = match (y - 0.90 + 0.10 * x).abs() {
        ..0.04 => -46.0,  // a vessel
        ..0.055 => -13.0, // its wall
        _ if (y - 0.17 - 0.03 * (5.0 * x + 1.0).sin()).abs() < 0.006 => -14.0,
        _ if (y - 0.10 - 0.02 * (9.0 * x).sin()).abs() < 0.012 => -11.0,
        _ => -25.0 - 4.0 * y,
    };
    let inclusion = INCLUSIONS.iter().find(|&&(cx, cy, radius, _)| distance(cx, cy) < radius);
    background + inclusion.map_or(0.0, |inclusion| inclusion.3)
}
