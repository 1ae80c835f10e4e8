//! Simulated ultrasound with exact ground truth.

mod bmode;
mod tissue;

pub(crate) use bmode::Scanner;
