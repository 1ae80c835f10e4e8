//! Frames in `memory:CUDAMemory`. Only a map flag is needed, so the plugin links no CUDA library of GStreamer's.

use despeckle::{DeviceFrame, Engine, Error, Format, Lanes, Report, Settings, Subsampling};
use gst::glib::translate::ToGlibPtr;
use gst_video::{VideoFormat, VideoFormatInfo, VideoInfo, VideoInterlaceMode, ffi};

pub(super) const FEATURE: &str = "memory:CUDAMemory";
const MEMORY_TYPE: &str = "gst.cuda.memory";
/// `GST_MAP_CUDA`, which asks for addresses on the card.
const MAP_CUDA: gst::ffi::GstMapFlags = gst::ffi::GST_MAP_FLAG_LAST << 1;

pub(super) fn is_in(caps: &gst::CapsRef) -> bool {
    caps.features(0).is_some_and(|features| features.contains(FEATURE))
}

/// Whether the engine can take `buffer` where it is. Any other is mapped as usual, which downloads it.
pub(super) fn suits(buffer: &gst::BufferRef, info: &VideoInfo) -> bool {
    buffer.n_memory() == 1
        && buffer.peek_memory(0).is_type(MEMORY_TYPE)
        && info.interlace_mode() != VideoInterlaceMode::Mixed
        && (info.n_planes() == 1 || subsampling(info.format()).is_some())
}

fn subsampling(format: VideoFormat) -> Option<Subsampling> {
    let info = VideoFormatInfo::from_format(format);
    match [info.w_sub()[1], info.h_sub()[1]] {
        [1, 1] => Some(Subsampling::Yuv420),
        [1, 0] => Some(Subsampling::Yuv422),
        [0, 0] => Some(Subsampling::Yuv444),
        _ => None,
    }
}

/// An engine in the CUDA context of the frames. With a context of its own, the card would have to switch
/// between that and the decoder's several times for each frame.
pub(super) struct DeviceFilter {
    pub engine: Engine,
    /// The GPU's name, until the statistics have it.
    pub unannounced: Option<String>,
    lanes: Lanes,
    /// Keeps the context alive. It is declared last, so that it is dropped last.
    _anchor: Option<gst::Memory>,
}

/// Makes `filter` anew if it is not in the buffer's context.
pub(super) fn process(
    filter: &mut Option<DeviceFilter>,
    settings: &Settings,
    buffer: &mut gst::BufferRef,
    info: &VideoInfo,
) -> Result<Report, Error> {
    let mapping = Mapping::new(buffer, info)?;
    let plane = |index: usize| (mapping.0.data[index] as u64, mapping.0.info.stride[index].max(0) as usize);
    let frame = DeviceFrame::new(plane(0).0, plane(0).1, Format::try_from(info)?)?;
    let frame = match (info.n_planes(), subsampling(info.format())) {
        (2, Some(subsampling)) => frame.with_interleaved_chroma(subsampling, plane(1))?,
        (3.., Some(subsampling)) => frame.with_chroma_planes(subsampling, plane(1), plane(2))?,
        _ => frame,
    };
    let filter = match filter.take().filter(|filter| filter.lanes.are_beside(&frame)) {
        Some(kept) => filter.insert(kept),
        None => {
            // SAFETY: the anchor holds the context.
            let lanes = unsafe { Lanes::open_beside(&frame) }?;
            filter.insert(DeviceFilter {
                engine: Engine::new(&lanes, settings.clone()),
                unannounced: Some(lanes.to_string()),
                lanes,
                _anchor: buffer.memory(0),
            })
        }
    };
    // SAFETY: the planes are mapped for writing until the end of this function.
    unsafe { filter.engine.process_on_device(&frame) }
}

struct Mapping(ffi::GstVideoFrame);

impl Mapping {
    /// The buffer must outlive it. Memory that something else still uses is copied first, on the card.
    fn new(buffer: &mut gst::BufferRef, info: &VideoInfo) -> Result<Self, Error> {
        let flags = gst::ffi::GST_MAP_READ
            | gst::ffi::GST_MAP_WRITE
            | MAP_CUDA
            | ffi::GST_VIDEO_FRAME_MAP_FLAG_NO_REF;
        // SAFETY: the struct is plain data, which the call fills in if it succeeds.
        unsafe {
            let mut frame = std::mem::zeroed();
            match ffi::gst_video_frame_map(&raw mut frame, info.to_glib_none().0, buffer.as_mut_ptr(), flags)
            {
                0 => Err(Error::Frame("cannot map a frame in CUDA memory".into())),
                _ => Ok(Self(frame)),
            }
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it was mapped.
        unsafe { ffi::gst_video_frame_unmap(&raw mut self.0) };
    }
}
