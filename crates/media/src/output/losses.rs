//! What an output's format cannot keep of the frames, in words for the user.

use gst_video::prelude::*;

use crate::formats::stack;
use crate::frame::rate::Pace;
use crate::frame::{ClipFrame, MappedFrame, PlaneShape};

#[derive(Default)]
pub(super) struct Losses {
    pub warnings: Vec<String>,
    pace: Pace,
}

impl Losses {
    /// Says each thing once.
    pub fn add(&mut self, warning: &str) {
        if !self.has_said(warning) {
            self.warnings.push(warning.to_owned());
        }
    }

    fn has_said(&self, warning: &str) -> bool {
        self.warnings.iter().any(|known| known == warning)
    }

    /// For a format with 8 bits.
    pub fn check_depth(&mut self, pixels: &MappedFrame) {
        if pixels.format_info().depth()[0] > 8 {
            self.add("this format has 8 bits a sample, so the input's depth is lost; .mkv and .png keep it");
        }
    }

    /// For a format without it.
    pub fn check_alpha(&mut self, pixels: &MappedFrame) {
        const LOST: &str = "this format has no alpha, so the input's is lost; .mkv and .png keep it";
        if !self.has_said(LOST) && is_translucent(pixels) {
            self.add(LOST);
        }
    }

    /// For a video or a still that is made from a sweep, a volume or TIFF of wide samples.
    pub fn check_origin(&mut self, origin: &stack::Origin, is_tiff: bool) {
        if origin.has_transforms() {
            self.add(
                "this format holds no transforms, so the probe's poses are lost; .mha and .nrrd keep them",
            );
        }
        if origin.window.is_wide() && !(is_tiff && origin.is_tiff()) {
            self.add(
                "this format has at most 16 bits, so the samples' depth and scale are lost; .nrrd keeps them",
            );
        }
    }

    /// For stills.
    pub fn check_time(&mut self, frame: &ClipFrame) {
        self.pace.add(frame);
        if self.pace.is_uneven {
            self.add("stills have no times, so the uneven timestamps are lost; --results lists them");
        }
    }
}

fn is_translucent(pixels: &MappedFrame) -> bool {
    const ALPHA: u32 = 3;
    if !pixels.format_info().has_alpha() {
        return false;
    }
    let shape = PlaneShape::all(pixels)[pixels.comp_plane(ALPHA) as usize];
    let bytes = pixels.comp_poffset(ALPHA) as usize..;
    let len = pixels.comp_depth(ALPHA).div_ceil(8) as usize;
    let mut all = shape.rows(pixels).into_iter().flatten().flat_map(|row| row.chunks(shape.pixel_bytes));
    all.any(|pixel| pixel[bytes.clone()][..len].iter().any(|&byte| byte != u8::MAX))
}
