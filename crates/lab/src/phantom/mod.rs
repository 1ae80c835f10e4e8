//! Simulated ultrasound with exact ground truth, and a breast to look at.

mod anatomy;
mod bmode;
mod echo;
pub mod octree;
mod screen;
mod sections;
mod shape;
mod sweep;
mod tissue;

pub use anatomy::{Anatomy, AnatomyParams};
pub use bmode::Scanner;
pub use screen::Screen;
pub use sections::Sections;
pub use shape::Label;
pub use sweep::Track;
