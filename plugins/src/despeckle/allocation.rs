//! The element's part in deciding where upstream's buffers come from.

use despeckle::Lanes;
use gst::query::Allocation;

use super::cuda_memory;
use super::pool::PinnedPool;

/// Amends what downstream answered. Buffers go on downstream as they are, so only the metas that
/// it understands stay on offer.
pub(super) fn amend(query: &mut Allocation, lanes: &Lanes, frames_in_flight: u32) {
    // A region is meant within the visible picture, so upstream has to do its own cropping.
    if let Some(index) = query.find_allocation_meta::<gst_video::VideoCropMeta>() {
        query.remove_nth_allocation_meta(index);
    }
    let (caps, wants_pool) = query.get();
    let Some(info) = caps.and_then(|caps| gst_video::VideoInfo::from_caps(caps).ok()) else { return };
    let is_on_card = caps.is_some_and(cuda_memory::is_in);

    let mut pools: Vec<_> = query.allocation_pools().collect();
    (0..pools.len() as u32).rev().for_each(|index| query.remove_nth_allocation_pool(index));
    let held_downstream = pools.first().map_or(0, |&(_, _, min, _)| min);
    if lanes.has_gpu() && wants_pool && !is_on_card {
        pools.insert(0, (Some(PinnedPool::new(lanes).into()), info.size() as u32, held_downstream, 0));
    } else if pools.is_empty() && frames_in_flight > 1 {
        pools.push((None, info.size() as u32, 0, 0));
    }
    // A source with a fixed number of buffers would starve unless it allows for those held here.
    let held = frames_in_flight - 1;
    for (pool, size, min, max) in pools {
        if max == 0 || min + held <= max {
            query.add_allocation_pool(pool.as_ref(), size, min + held, max);
        } else {
            query.add_allocation_pool(None::<&gst::BufferPool>, size, min + held, 0);
        }
    }
}
