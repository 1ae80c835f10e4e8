// Copies some of a frame on the card to the same places in pinned host memory.
#include "basics.cuh"

// Mirrors `Job` in crates/engine/src/device/cuda/mirror.rs.
struct Job {
    const uint4* from;
    uint4* to;
    const u32* sectors;  // of 32 bytes
    u32 count;
};

// Two threads for each sector.
extern "C" __global__ void mirror_sectors(const Job job) {
    const u32 thread = thread_x();
    if (thread / 2 >= job.count) return;
    const u64 at = 2 * (u64)job.sectors[thread / 2] + thread % 2;
    job.to[at] = job.from[at];
}
