//! GStreamer's raw video, in the engine's terms.

use gst_video::prelude::*;
use gst_video::video_frame::{Readable, Writable};
use gst_video::{VideoColorRange, VideoColorimetry, VideoFormat, VideoFrame, VideoFrameRef, VideoInfo};

use super::colour::ChromaPlanes;
use super::{Format, Frame, Layout, Picture, PictureRef, Plane, Range, Sample, SharedFrame};
use crate::error::{Error, Result};

/// The GStreamer formats that the engine filters without conversion.
pub fn native_formats() -> &'static [VideoFormat] {
    use VideoFormat::*;
    &[
        Gray8, I420, Nv12, Yuy2, Uyvy, Yv12, Nv21, Yvyu, Y42b, Nv16, Y444, Nv24, Y41b, A420, Ayuv, Rgb, Bgr,
        Rgba, Bgra, Argb, Abgr, Rgbx, Bgrx, Xrgb, Xbgr, Gray16Le, Gray16Be, I42010le, I42210le, Y44410le,
        I42012le, I42212le, Y44412le, Rgba64Le,
    ]
}

/// Reads raw video caps, and keeps their range.
///
/// Decoders often state a full range and no matrix. GStreamer's own parser drops such a
/// colorimetry altogether, and falls back on limited range.
pub fn video_info(caps: &gst::CapsRef) -> Result<VideoInfo> {
    let parse =
        |caps| VideoInfo::from_caps(caps).map_err(|_| Error::Frame(format!("{caps} is not raw video")));
    let info = parse(caps)?;
    let stated = caps.structure(0).and_then(|fields| fields.get::<&str>("colorimetry").ok()?.parse().ok());
    let (range, usual) = (stated.as_ref().map(VideoColorimetry::range), info.colorimetry());
    let Some(range) = range.filter(|&range| range != VideoColorRange::Unknown && range != usual.range())
    else {
        return Ok(info);
    };
    let mut mended = caps.to_owned();
    let colours = VideoColorimetry::new(range, usual.matrix(), usual.transfer(), usual.primaries());
    mended.make_mut().set("colorimetry", colours.to_string());
    parse(&mended)
}

impl TryFrom<&VideoInfo> for Format {
    type Error = Error;

    fn try_from(video: &VideoInfo) -> Result<Self> {
        if !native_formats().contains(&video.format()) {
            return Err(Error::Frame(format!("the pixel format {} is not supported", video.format())));
        }
        if video.interlace_mode() == gst_video::VideoInterlaceMode::Fields {
            return Err(Error::Frame("two fields stored apart in one frame need deinterlace first".into()));
        }
        let info = video.format_info();
        let bits = info.depth()[0];
        let sample = match (bits, info.is_le()) {
            (8, _) => Sample::U8,
            (_, true) => Sample::U16Le,
            (_, false) => Sample::U16Be,
        };
        let per_pixel = info.pixel_stride()[0] as usize / sample.bytes();
        let place = |component: usize| info.poffset()[component] as usize / sample.bytes();
        let layout = if info.is_rgb() {
            Layout::rgb(sample, per_pixel, [0, 1, 2].map(place))
        } else {
            Layout::luma(sample, per_pixel, place(0))
        };
        let range = match video.colorimetry().range() {
            _ if bits == 16 => Range::Used,
            VideoColorRange::Range16_235 => Range::Limited,
            VideoColorRange::Unknown if info.is_yuv() => Range::Limited,
            _ => Range::Full,
        };
        let (width, height) = (video.width() as usize, video.field_height() as usize);
        let woven = video.interlace_mode() == gst_video::VideoInterlaceMode::Interleaved;
        Ok(Self::new(width, height, Layout { bits, ..layout }, range)?.interlaced(woven))
    }
}

/// The stride and format of a mapped frame's first plane.
pub fn describe(frame: &impl VideoFrameExt) -> Result<(usize, Format)> {
    let stride = usize::try_from(frame.plane_stride()[0])
        .map_err(|_| Error::Frame("frames stored bottom row first are not supported".into()))?;
    let format = Format::try_from(frame.info())?;
    let mixed = frame.info().interlace_mode() == gst_video::VideoInterlaceMode::Mixed;
    Ok((stride, format.interlaced(format.interlaced || mixed && frame.is_interlaced())))
}

impl<'a> TryFrom<&'a mut VideoFrameRef<&mut gst::BufferRef>> for Picture<'a> {
    type Error = Error;

    fn try_from(frame: &'a mut VideoFrameRef<&mut gst::BufferRef>) -> Result<Self> {
        let ((stride, format), info) = (describe(frame)?, frame.info().clone());
        let [luma, first, second, _] = frame.planes_data_mut();
        Self::new(luma, stride, format)?.with_chroma(&info, [first, second])
    }
}

impl Frame for VideoFrame<Writable> {
    fn picture(&mut self) -> Result<Picture<'_>> {
        let ((stride, format), info) = (describe(self)?, self.info().clone());
        let [luma, first, second, _] = self.planes_data_mut();
        Picture::new(luma, stride, format)?.with_chroma(&info, [first, second])
    }
}

impl<'a> Picture<'a> {
    /// Adds the second and third plane of a frame, if its format keeps chroma there.
    #[doc(hidden)]
    pub fn with_chroma(self, video: &VideoInfo, [first, second]: [&'a mut [u8]; 2]) -> Result<Self> {
        Ok(Self { chroma: chroma_planes(self.plane.format(), video, [first, second])?, ..self })
    }
}

impl<'a> TryFrom<&'a VideoFrame<Readable>> for PictureRef<'a> {
    type Error = Error;

    fn try_from(frame: &'a VideoFrame<Readable>) -> Result<Self> {
        let ((stride, format), [luma, first, second, _]) = (describe(frame)?, frame.planes_data());
        Ok(Self {
            plane: Plane::new(luma, stride, format)?,
            chroma: chroma_planes(format, frame.info(), [first, second])?,
        })
    }
}

impl SharedFrame for VideoFrame<Readable> {
    fn view(&self) -> Result<PictureRef<'_>> {
        self.try_into()
    }
}

fn chroma_planes<D: AsRef<[u8]>>(
    luma: Format,
    video: &VideoInfo,
    [first, second]: [D; 2],
) -> Result<Option<ChromaPlanes<D>>> {
    let (info, stride) = (video.format_info(), |index: usize| video.stride()[index].max(0) as usize);
    let second = (info.n_planes() > 2).then(|| (second, stride(2)));
    let planes = || ChromaPlanes::new(luma, [info.w_sub()[1], info.h_sub()[1]], (first, stride(1)), second);
    (info.n_planes() > 1).then(planes).transpose()
}
