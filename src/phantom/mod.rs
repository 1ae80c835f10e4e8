//! Simulated ultrasound with exact ground truth, and a breast to look at.

mod anatomy;
mod bmode;
mod echo;
pub(crate) mod octree;
mod screen;
mod sections;
mod shape;
mod sweep;
mod tissue;

pub(crate) use anatomy::{Anatomy, Recipe};
pub(crate) use bmode::Scanner;
pub(crate) use screen::Screen;
pub(crate) use sections::Sections;
pub(crate) use shape::Label;
pub(crate) use sweep::Track;
