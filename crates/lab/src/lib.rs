//! Work beside the filters: image metrics, hip landmarks, region growing, surfaces, and the phantom
//! with its simulated scanner.

pub mod measure;
pub mod phantom;
pub mod vector;
pub mod volume;
