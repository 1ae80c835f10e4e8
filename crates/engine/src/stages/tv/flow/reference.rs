//! The definition of the flow, in double precision and with no thought for speed.

use super::{OFFSET, Scheme, Settings};

/// The smaller of the two in magnitude, or 0 when their signs differ.
fn minmod(a: f64, b: f64) -> f64 {
    a.min(b).max(a.max(b).min(0.0))
}

/// div(∇u / |∇u|) by the differences of Rudin, Osher and Fatemi. No flux leaves the region.
fn curvature(u: &[f64], inside: &[bool], width: usize, delta: f64) -> Vec<f64> {
    let difference = |from: usize, to: usize| if inside[from] && inside[to] { u[to] - u[from] } else { 0.0 };
    let flux = |along: f64, across: f64| along / (along * along + across * across + delta).sqrt();
    let mut k = vec![0.0; u.len()];
    for i in 0..u.len() {
        let (has_right, has_down) = (i % width + 1 < width, i + width < u.len());
        let right = if has_right { difference(i, i + 1) } else { 0.0 };
        let down = if has_down { difference(i, i + width) } else { 0.0 };
        let left = if i % width > 0 { difference(i - 1, i) } else { 0.0 };
        let up = if i >= width { difference(i - width, i) } else { 0.0 };
        let (flux_right, flux_down) = (flux(right, minmod(down, up)), flux(down, minmod(right, left)));
        k[i] += flux_right + flux_down;
        if has_right {
            k[i + 1] -= flux_right;
        }
        if has_down {
            k[i + width] -= flux_down;
        }
    }
    k
}

pub(in crate::stages::tv) fn run(
    Settings { iterations, sigma }: Settings,
    width: usize,
    inside: &[bool],
    grey: &mut [f32],
) {
    let offset = f64::from(OFFSET);
    let lit = || (0..grey.len()).filter(|&i| inside[i] && grey[i] > 0.0).map(|i| f64::from(grey[i]));
    let Some(scheme) = Scheme::new(sigma, lit().count() as f64, lit().sum()) else { return };

    let f: Vec<f64> = grey.iter().map(|&level| f64::from(level) + offset).collect();
    let mut u = f.clone();
    for _ in 0..iterations {
        let k = curvature(&u, inside, width, scheme.delta);
        let lambda = scheme.lambda((0..u.len()).map(|i| k[i] * (u[i] - f[i]) * u[i] / (u[i] + f[i])).sum());
        for ((u, f), k) in u.iter_mut().zip(&f).zip(k) {
            // u += dt (k + λ (f²/u² - 1)), damped so that dark pixels cannot overshoot.
            let (w, square) = (lambda * (f + *u), *u * *u);
            let step = scheme.dt * (k * square + w * (f - *u)) / (square + scheme.dt * w);
            *u = (*u + step).clamp(offset, 255.0 + offset);
        }
    }
    for (level, u) in grey.iter_mut().zip(u) {
        *level = (u - offset) as f32;
    }
}
