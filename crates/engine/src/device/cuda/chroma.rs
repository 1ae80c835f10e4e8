//! Presents a frame's chroma to the kernels that read it. None changes it.

use super::copy::{PlaneCopy, Rows};
use super::luma::pitch;
use super::transfer::Uploaded;
use super::{Buffer, Gpu, Staging, TransferSpec};
use crate::error::Result;
use crate::frame::{Format, Rect, Sample};

/// Where the chroma of a plane's pixels is. Mirrors `Chroma` in `kernels/marks.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct DeviceChroma {
    /// Both are 0 in a grey format.
    components: [u64; 2],
    /// 0 but in RGB, where the components are red and blue.
    green: u64,
    /// Bytes from row to row, and from column to column.
    pitch: u32,
    step: u32,
    /// How far the plane's first pixel is into its chroma sample.
    offset: [u32; 2],
    row_step: u32,
    shift: [u32; 2],
}

/// The memory for chroma that does not travel with the luma.
#[derive(Default)]
pub(crate) struct Chroma {
    staging: Staging,
    planes: Buffer,
}

impl Chroma {
    /// For the part that `frame` has on the card. `on_card` has the chroma planes, if they are on a card. The
    /// stream must be waited for before the next call.
    pub fn present(&mut self, gpu: &Gpu, frame: &Uploaded<'_, '_>, on_card: &[Rows]) -> Result<DeviceChroma> {
        let (stream, picture, samples) = (frame.stream(), frame.picture(), frame.samples());
        let TransferSpec { rect, row_step, carrier, .. } = frame.spec;
        let Some(shift @ [across, down]) = picture.chroma_shift() else { return Ok(DeviceChroma::default()) };
        let format = picture.plane.part(rect, row_step).format();
        let has_whole_samples = (rect.x | rect.width).is_multiple_of(1 << across);
        if let Some((components, green, step)) = format.layout.chroma_in_pixels()
            && format.layout.sample == Sample::U8
            && has_whole_samples
        {
            return Ok(DeviceChroma {
                components: components.map(|at| samples + at as u64),
                green: green.map_or(0, |at| samples + at as u64),
                pitch: pitch(format) as u32,
                step: step as u32,
                offset: [0, 0],
                row_step: 1,
                shift,
            });
        }

        let offset = [rect.x % (1 << across), rect.y % (1 << down)];
        let width = (offset[0] + rect.width).div_ceil(1 << across);
        let height = (offset[1] + (rect.height - 1) * row_step + 1).div_ceil(1 << down);
        let placed = |components, pitch: usize, step: usize| DeviceChroma {
            components,
            green: 0,
            pitch: pitch as u32,
            step: step as u32,
            offset: offset.map(|offset| offset as u32),
            row_step: row_step as u32,
            shift,
        };
        let len = 2 * width * height;
        if let Some(planes) = picture.view().chroma.filter(|_| format.layout.sample == Sample::U8) {
            let pinned = planes.planes().map(|plane| Rows::if_pinned(&plane));
            let direct: Option<Vec<_>> =
                if on_card.is_empty() { pinned.collect::<Result<_>>()? } else { Some(on_card.to_vec()) };
            if let Some(direct) = direct {
                let (whole, start) = (planes.first.format(), self.planes.reserve(stream, len)?);
                let (part, corner) = (
                    Format { width, height, ..whole },
                    Rect { x: rect.x >> across, y: rect.y >> down, width, height },
                );
                let stride = part.row_bytes();
                let copies =
                    direct.into_iter().zip((start..).step_by(stride * height)).map(|(plane, start)| {
                        PlaneCopy::new(plane.part(corner, 1, whole), Rows { start, stride }, part)
                    });
                // SAFETY: the picture is borrowed until the stream has been waited for, and the buffer has room.
                unsafe { carrier.queue(gpu, stream, &Vec::from_iter(copies)) }?;
                let second = if planes.second.is_some() { stride * height } else { 1 };
                return Ok(placed([start, start + second as u64], stride, whole.layout.per_pixel));
            }
        }
        let staged = &mut self.staging.reserve(len, |len| gpu.host_memory(len))?.as_mut()[..len];
        for (y, row) in (rect.y >> down..).zip(staged.chunks_mut(2 * width)) {
            picture.read_chroma(rect.x >> across, y, row.split_at_mut(width).into());
        }
        let start = self.planes.upload(stream, staged)?;
        Ok(placed([start, start + width as u64], 2 * width, 1))
    }
}
