//! From stored samples to the frame that is displayed.

use anyhow::Result;
use gst_video::VideoFormat;

use super::codec::Samples;
use super::layout::{Layout, Photometric};
use super::origin::{Origin, OriginalFile};
use super::palette::Palette;
use crate::samples::Window;

pub(super) struct DisplayTransform {
    layout: Layout,
    palette: Option<Palette>,
    /// What tells padding, and the darkest grey of the data, which is shown in its place.
    padding: Option<(Window, u16)>,
}

impl DisplayTransform {
    pub fn read(origin: &Origin) -> Result<Self> {
        let Origin { ref data, layout, ref original_file, .. } = *origin;
        let palette =
            (layout.colours == Photometric::Palette).then(|| Palette::read(data, &layout)).transpose()?;
        let padding = original_file.as_ref().and_then(|OriginalFile { window, .. }| {
            let [a, b] =
                window.stand_ins()?.map(|value| layout.displayed((value as i32 as u16) << layout.shift));
            Some((*window, a.min(b)))
        });
        Ok(Self { layout, palette, padding })
    }

    pub fn format(&self) -> VideoFormat {
        let is_deep = self.palette.as_ref().map_or(self.layout.sample_bytes > 1, |palette| palette.is_deep);
        match (self.layout.colours, is_deep) {
            (Photometric::Grey { .. }, false) => VideoFormat::Gray8,
            (Photometric::Grey { .. }, true) => VideoFormat::Gray16Le,
            (_, false) => VideoFormat::Rgb,
            // GStreamer has no 16-bit RGB without alpha.
            (_, true) => VideoFormat::Rgba64Le,
        }
    }

    /// Rows of [`DisplayTransform::format`], with no padding.
    pub fn display(&self, Samples { mut values, colours, .. }: Samples) -> Vec<u8> {
        let layout = self.layout;
        if let Some(Palette { colours, .. }) = &self.palette {
            let colour = |&value: &u16| colours[usize::from(value >> layout.shift & layout.mask())];
            values = values.iter().map(colour).collect::<Vec<_>>().into_flattened();
        } else if let Some((window, black)) = self.padding {
            let is_padding = |value: u16| window.is_padding(layout.value(value >> layout.shift).into());
            values
                .iter_mut()
                .for_each(|value| *value = if is_padding(*value) { black } else { layout.displayed(*value) });
        } else {
            values.iter_mut().for_each(|value| *value = layout.displayed(*value));
        }
        if let Photometric::Ybr { limited } = colours {
            ybr_to_rgb(values.as_chunks_mut().0, layout.bits, limited);
        }
        match self.format() {
            VideoFormat::Gray16Le => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            VideoFormat::Rgba64Le => {
                let opaque = |&[r, g, b]: &[u16; 3]| [r, g, b, u16::MAX].map(u16::to_le_bytes);
                values.as_chunks().0.iter().map(opaque).collect::<Vec<_>>().into_flattened().into_flattened()
            }
            _ => values.iter().map(|&value| value as u8).collect(),
        }
    }
}

/// By the BT.601 matrix (PS3.3 C.7.6.3.1.2).
fn ybr_to_rgb(pixels: &mut [[u16; 3]], bits: u32, limited: bool) {
    let neutral = (1 << (bits - 1)) as f32;
    let white = 2.0 * neutral - 1.0;
    let (black, luma_gain, chroma_gain) =
        if limited { (neutral / 8.0, 255.0 / 219.0, 255.0 / 224.0) } else { (0.0, 1.0, 1.0) };
    for pixel in pixels {
        let luma = (f32::from(pixel[0]) - black) * luma_gain;
        let [blue, red] = [pixel[1], pixel[2]].map(|chroma| (f32::from(chroma) - neutral) * chroma_gain);
        let green = -0.114 * 1.772 / 0.587 * blue - 0.299 * 1.402 / 0.587 * red;
        *pixel = [1.402 * red, green, 1.772 * blue].map(|change| (luma + change + 0.5).min(white) as u16);
    }
}
