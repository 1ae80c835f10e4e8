//! Work beside the filters.
//!
//! | module | job |
//! | --- | --- |
//! | [`measure`] | Image metrics, and the landmarks of a hip. |
//! | [`phantom`] | The breast phantom, its octree, and the simulated scanner. |
//! | [`volume`] | Region growing, surfaces and mesh files. |
//! | [`vector`] | Arithmetic on points and directions. |

pub mod measure;
pub mod phantom;
pub mod vector;
pub mod volume;
