//! Simulated ultrasound with exact ground truth.

mod bmode;
mod screen;
mod tissue;

pub(crate) use bmode::Scanner;
pub(crate) use screen::Screen;
