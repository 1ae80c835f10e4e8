//! A clip gives the same bytes wherever its frames are: in ordinary memory, pinned, or on the card.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::{CudaContext, DevicePtr};
use despeckle_engine::frame::SharedFrame;
use despeckle_engine::{DeviceFrame, Engine, Format, Frame, Lanes, Marks, Report, Settings, Subsampling};
use despeckle_media as media;
use despeckle_system::interrupt;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoFrame, VideoInfo};

use super::screen::screen_at;

const SIZE: (usize, usize) = (322, 242);
/// Enough for the tint to be measured again, and for a cut.
const FRAMES: u64 = 14;

pub(super) fn check(lanes: &Lanes) -> Result<String> {
    use VideoFormat::*;
    gst::init()?;
    let settings = |chain: &str, region: &str| anyhow::Ok(Settings::new(chain.parse()?, region.parse()?));
    let usual = settings("tv:iterations=3:grain=auto", "auto")?;
    let mut cases = Vec::from([Nv12, I420, Yuy2, Bgra, I42010le].map(|format| (format, usual.clone())));
    cases.push((Nv12, usual.with_draw_region(true)));
    cases.push((I420, settings("tv:iterations=3", "101,51,99,77")?));
    cases.push((Y42b, settings("tv:iterations=3", "1,1,319,239")?.with_marks(Some(Marks::Keep))));
    cases.push((Nv12, settings("dct", "131,71,60,70")?));
    for (format, settings) in &cases {
        compare(lanes, *format, settings).with_context(|| format!("{format}, {settings:?}"))?;
    }
    Ok(format!("{} clips of {FRAMES} frames are the same in every kind of memory", cases.len()))
}

fn compare(lanes: &Lanes, format: VideoFormat, settings: &Settings) -> Result<()> {
    let [mut plain, mut pinned, mut resident] = [(); 3].map(|()| Engine::new(lanes, settings.clone()));
    let ordinal = lanes.gpus().next().map(|gpu| gpu.ordinal());
    // As a decoder's is, this context is not the engine's.
    let context = ordinal.map(|ordinal| CudaContext::new_non_primary(ordinal, 0)).transpose()?;
    let (mut beside, mut unchanged) = (None, 0);
    for index in 0..FRAMES {
        interrupt::check()?;
        let mut frame = screen_at(SIZE, format, false, index)?;
        let (info, input) = (frame.info().clone(), bytes_of(&frame));
        plain.process(frame.picture()?)?;
        let expected = pixels_of(&frame)?;
        unchanged += usize::from(bytes_of(&frame) == input);
        ensure!(
            from_pinned(&mut pinned, lanes, &info, &input)? == expected,
            "frame {index} differs when it is pinned"
        );
        let Some(context) = &context else { continue };
        // SAFETY: the memory holds the frame, nothing else uses it, and the context is dropped after the engines.
        let found = on_card(context, &info, &input, |frame| unsafe { resident.process_on_device(frame) })?;
        ensure!(found == expected, "frame {index} differs on the card");
        // SAFETY: as above.
        let found = on_card(context, &info, &input, |frame| unsafe {
            let engine = match &mut beside {
                Some(engine) => engine,
                none => none.insert(Engine::new(&Lanes::open_beside(frame)?, settings.clone())),
            };
            engine.process_on_device(frame)
        })?;
        ensure!(found == expected, "frame {index} differs in its own context");
    }
    ensure!(unchanged == 0, "{unchanged} frames were not filtered");
    Ok(())
}

/// With the padding.
fn bytes_of(frame: &media::MappedFrame) -> Vec<u8> {
    frame.planes_data().concat()
}

fn pixels_of(frame: &media::MappedFrame) -> Result<Vec<u8>> {
    let mut pixels = Vec::new();
    media::write_packed(frame, &mut pixels).map(|()| pixels)
}

/// From another owner's memory, pinned where it is, to the lanes' own.
fn from_pinned(engine: &mut Engine, lanes: &Lanes, info: &VideoInfo, input: &[u8]) -> Result<Vec<u8>> {
    let bytes: Arc<[u8]> = input.into();
    // SAFETY: the guard is dropped before `bytes`.
    let guard = unsafe { lanes.pin(&bytes) };
    ensure!(guard.is_some() == lanes.has_gpu(), "memory cannot be pinned");
    let source = VideoFrame::from_buffer_readable(gst::Buffer::from_slice(bytes.clone()), info);
    let source: Arc<dyn SharedFrame> = Arc::new(source.map_err(|_| anyhow!("the frame is too short"))?);
    let mut target = media::map(gst::Buffer::from_mut_slice(lanes.allocate(info.size())?), info)?;
    engine.process(target.picture()?.reading_shared(&source)?)?;
    pixels_of(&target)
}

fn on_card(
    context: &Arc<CudaContext>,
    info: &VideoInfo,
    input: &[u8],
    filter: impl FnOnce(&DeviceFrame) -> despeckle_engine::Result<Report>,
) -> Result<Vec<u8>> {
    let stream = context.default_stream();
    let memory = stream.clone_htod(input)?;
    let start = memory.device_ptr(&stream).0;
    let plane = |index: usize| (start + info.offset()[index] as u64, info.stride()[index] as usize);
    let subsampling =
        if info.format() == VideoFormat::Y42b { Subsampling::Yuv422 } else { Subsampling::Yuv420 };
    let frame = DeviceFrame::new(start, plane(0).1, Format::try_from(info)?)?;
    let frame = match info.n_planes() {
        1 => frame,
        2 => frame.with_interleaved_chroma(subsampling, plane(1))?,
        _ => frame.with_chroma_planes(subsampling, plane(1), plane(2))?,
    };
    stream.synchronize()?;
    filter(&frame)?;
    pixels_of(&media::map(gst::Buffer::from_mut_slice(stream.clone_dtoh(&memory)?), info)?)
}
