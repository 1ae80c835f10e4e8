//! A buffer pool of the lanes' own memory, which is pinned when they have a GPU.

use std::sync::OnceLock;

use despeckle::Lanes;
use gst::glib;
use gst::subclass::prelude::*;
use gst_video::VideoInfo;
use parking_lot::Mutex;

glib::wrapper! {
    pub struct PinnedPool(ObjectSubclass<Imp>) @extends gst::BufferPool, gst::Object;
}

impl PinnedPool {
    pub fn new(lanes: &Lanes) -> Self {
        let pool: Self = glib::Object::new();
        pool.imp().lanes.get_or_init(|| lanes.clone());
        pool
    }
}

#[derive(Default)]
pub struct Imp {
    lanes: OnceLock<Lanes>,
    /// The size of a buffer, and the format to describe in its `VideoMeta` if one was asked for.
    layout: Mutex<(usize, Option<VideoInfo>)>,
}

#[glib::object_subclass]
impl ObjectSubclass for Imp {
    const NAME: &str = "GstDespecklePinnedPool";
    type Type = PinnedPool;
    type ParentType = gst::BufferPool;
}

impl ObjectImpl for Imp {}

impl GstObjectImpl for Imp {}

impl BufferPoolImpl for Imp {
    /// Alignment is not offered. A decoder then copies each picture here, and keeps no hold on
    /// it as a reference frame, so the element can work in place.
    fn options() -> &'static [&'static str] {
        &["GstBufferPoolOptionVideoMeta"]
    }

    fn set_config(&self, config: &mut gst::BufferPoolConfigRef) -> bool {
        let Some((Some(caps), size, min, max)) = config.params() else { return false };
        let Ok(info) = VideoInfo::from_caps(&caps) else { return false };
        let size = size.max(info.size() as u32);
        config.set_params(Some(&caps), size, min, max);
        *self.layout.lock() = (size as usize, config.has_option(Self::options()[0]).then_some(info));
        self.parent_set_config(config)
    }

    fn alloc_buffer(&self, _: Option<&gst::BufferPoolAcquireParams>) -> Result<gst::Buffer, gst::FlowError> {
        let (size, described) = self.layout.lock().clone();
        let memory = self.lanes.get().and_then(|lanes| lanes.allocate(size).ok());
        let mut buffer = gst::Buffer::from_mut_slice(memory.ok_or(gst::FlowError::Error)?);
        if let Some(info) = described {
            let flags = gst_video::VideoFrameFlags::empty();
            let (format, width, height) = (info.format(), info.width(), info.height());
            gst_video::VideoMeta::add_full(
                buffer.make_mut(),
                flags,
                format,
                width,
                height,
                info.offset(),
                info.stride(),
            )
            .map_err(|_| gst::FlowError::Error)?;
        }
        Ok(buffer)
    }
}

#[cfg(test)]
mod tests {
    use gst::prelude::*;

    use super::*;

    #[test]
    fn buffers_hold_a_frame_and_are_used_again() {
        gst::init().unwrap();
        let pool = PinnedPool::new(&Lanes::open(&"auto".parse().unwrap()).unwrap());
        let info = VideoInfo::builder(gst_video::VideoFormat::Gray8, 641, 3).build().unwrap();
        let mut config = pool.config();
        config.set_params(Some(&info.to_caps().unwrap()), 0, 0, 1);
        config.add_option(Imp::options()[0]);
        pool.set_config(config).unwrap();
        pool.set_active(true).unwrap();
        let [first, second] = [(); 2].map(|()| {
            let mut buffer = pool.acquire_buffer(None).unwrap();
            assert_eq!(
                (buffer.size(), buffer.meta::<gst_video::VideoMeta>().unwrap().stride()),
                (1932, &[644][..])
            );
            let mut bytes = buffer.get_mut().unwrap().map_writable().unwrap();
            bytes[0] += 1;
            bytes[0]
        });
        assert_eq!((first, second), (1, 2));
        pool.set_active(false).unwrap();
    }
}
