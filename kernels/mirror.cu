// Copies some of a frame on the card to the same places in pinned host memory.
#include "basics.cuh"

// Mirrors `Job` in crates/engine/src/device/cuda/mirror.rs. Rows start on multiples of 16.
struct Job {
    const u8* from;
    u8* to;
    const ushort2* sectors;  // of 32 bytes, by column and row
    u32 count, from_stride, to_stride, row_bytes;
};

// Two threads for each sector.
extern "C" __global__ void mirror_sectors(const Job job) {
    const u32 thread = thread_x();
    if (thread / 2 >= job.count) return;
    const ushort2 sector = job.sectors[thread / 2];
    const u64 x = 32 * sector.x + thread % 2 * 16, y = sector.y;
    if (x < job.row_bytes) *(uint4*)(job.to + y * job.to_stride + x) = *(const uint4*)(job.from + y * job.from_stride + x);
}
