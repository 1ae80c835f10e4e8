//! Measures of a frame before and after, cheap enough to take on every frame.

use despeckle_engine::frame::PlaneRef;
use serde_json::{Value, json};

/// About how many rows of a large frame are measured.
const ROWS: usize = 128;

/// In grey levels, over the frame's whole width. Pairs are before and after.
pub(super) fn measure(before: PlaneRef<'_>, after: PlaneRef<'_>) -> Value {
    let width = before.width();
    // An odd step meets both fields of an interlaced frame.
    let rows = (0..before.height()).step_by((before.height() / ROWS) | 1);
    let pixels = (rows.len() * width) as f64;
    let (mut old, mut new) = (vec![0.0; width], vec![0.0; width]);
    let (mut levels, mut steps, mut squares) = ([0.0; 2], [0.0; 2], 0.0);
    for y in rows {
        before.read_row(y, &mut old, 0.0);
        after.read_row(y, &mut new, 0.0);
        for (side, row) in [&old, &new].into_iter().enumerate() {
            levels[side] += f64::from(row.iter().sum::<f32>());
            steps[side] += f64::from(row.windows(2).map(|pair| (pair[0] - pair[1]).abs()).sum::<f32>());
        }
        squares += f64::from(old.iter().zip(&new).map(|(old, new)| (old - new).powi(2)).sum::<f32>());
    }
    let means = |sums: [f64; 2]| sums.map(|sum| brief(sum / pixels));
    json!({ "brightness": means(levels), "roughness": means(steps), "removed": brief((squares / pixels).sqrt()) })
}

/// Drops the digits that would only make the page longer.
pub(super) fn brief(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
