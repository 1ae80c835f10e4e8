//! Pins the buffers that a pipeline uses again and again, so that a GPU reads them where they are.
//!
//! That serves every source alike, and spares the copy that a decoder or a grabber would make into a pool
//! of ours.

use despeckle_engine::{Lanes, PinGuard};
use gst::glib::translate::IntoGlib;

/// Allocators whose memory stays mapped at one address for as long as it exists.
const STABLE_ALLOCATORS: [&str; 2] = ["SystemMemory", "V4l2Memory"];

/// It is kept with a block of memory, and GStreamer drops it before it frees the block.
enum Note {
    SeenOnce,
    /// `None` if it cannot be pinned.
    Tried(#[expect(dead_code, reason = "it is held until the memory goes")] Option<PinGuard>),
}

/// Pins each block of `buffer` the second time that it comes. One thread at a time may call this for a block.
pub(super) fn pin_if_reused(buffer: &gst::BufferRef, lanes: &Lanes) {
    unsafe extern "C" fn drop_note(note: gst::glib::ffi::gpointer) {
        // SAFETY: it is the box that was stored below.
        drop(unsafe { Box::from_raw(note.cast::<Note>()) });
    }
    let key = gst::glib::Quark::from_str("despeckle-pin").into_glib();
    let is_stable = |memory: &&gst::MemoryRef| STABLE_ALLOCATORS.iter().any(|&kind| memory.is_type(kind));
    for memory in buffer.iter_memories().filter(is_stable) {
        let object = memory.as_mut_ptr().cast();
        // SAFETY: only this function stores anything under the key. The note, and so the guard, is dropped
        // before the memory is unmapped.
        unsafe {
            match gst::ffi::gst_mini_object_get_qdata(object, key).cast::<Note>().as_mut() {
                None => {
                    let note = Box::into_raw(Box::new(Note::SeenOnce));
                    gst::ffi::gst_mini_object_set_qdata(object, key, note.cast(), Some(drop_note));
                }
                Some(note @ Note::SeenOnce) => {
                    *note = Note::Tried(memory.map_readable().ok().and_then(|bytes| lanes.pin(&bytes)));
                }
                Some(Note::Tried(_)) => {}
            }
        }
    }
}
