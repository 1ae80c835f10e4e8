//! What a derived image keeps of its source.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use despeckle_engine::frame::Rect;

use super::data_set::DataSet;
use super::layout::Layout;
use crate::samples::Window;

pub struct Origin {
    /// Every element but the pixel data.
    pub(super) data: DataSet,
    pub(super) layout: Layout,
    /// Whether the transfer syntax, or any frame that has been read, is one that loses detail.
    pub(super) lossy: Arc<AtomicBool>,
    pub(super) original_file: Option<OriginalFile>,
    /// What could not be read into `data`, as warnings for whoever writes it out.
    pub(super) losses: Vec<String>,
}

/// A file whose frames lack something that a derived image takes from it again.
#[derive(Clone)]
pub(super) struct OriginalFile {
    pub path: PathBuf,
    pub window: Window,
    /// The part that the frames show, if not all.
    pub crop: Option<Rect>,
}
