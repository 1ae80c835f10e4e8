// Copies planes between any two places that a kernel can reach, in host memory too.
#include "basics.cuh"

// Mirrors `PlaneJob` in crates/engine/src/device/cuda/copy.rs.
struct PlaneJob {
    const u8* from;
    u8* to;
    u32 from_stride, to_stride, row_bytes, height;
    u32 left, right, top, bottom;  // of a hole that is left out, in bytes and rows
};

struct Job {
    PlaneJob planes[3];
};

// A read may cross the bus, so each thread has several under way.
constexpr int AT_ONCE = 8;

// A whole warp copies `len` bytes. It reads and writes nothing beyond them.
__device__ void copy_run(const u8* from, u8* to, int len) {
    // The words of `to` from `first` up to `last` are each made of two of `from`, unless the two are aligned alike.
    const int lane = threadIdx.x, skew = (from - to) & 3;
    const int first = min((int)(-(u64)from & 3) + skew, len), last = first + (max(len - first - (-skew & 3), 0) & ~3);
    const int odd = lane < 8 ? lane : last + lane - 8;
    const bool has_odd = odd < (lane < 8 ? first : len);
    const u8 byte = has_odd ? from[odd] : 0;
    // Each of the warp's writes keeps within one line of the cache.
    for (int base = first - ((u64)to + first) % 128; max(base, first) < last; base += 128 * AT_ONCE) {
        auto place = [&](int n) { return base + 128 * n + 4 * lane; };
        u32 words[AT_ONCE + 1];
#pragma unroll
        for (int n = 0; n <= AT_ONCE; n++) {
            const bool is_wanted = place(n) >= first && place(n) - skew < last && (n < AT_ONCE || lane < 1 && skew);
            words[n] = is_wanted ? *(const u32*)(from + place(n) - skew) : 0;
        }
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            const u32 next = __shfl_sync(WHOLE_WARP, lane ? words[n] : words[n + 1], lane + 1);
            if (place(n) >= first && place(n) < last) *(u32*)(to + place(n)) = __funnelshift_r(words[n], next, 8 * skew);
        }
    }
    if (has_odd) to[odd] = byte;
}

// Blocks are one warp wide, and each warp takes whole rows.
extern "C" __global__ void copy(const Job job) {
#pragma unroll
    for (const PlaneJob& plane : job.planes) {
        for (u32 y = thread_y(); y < plane.height; y += gridDim.y * blockDim.y) {
            const u8* from = plane.from + (u64)y * plane.from_stride;
            u8* to = plane.to + (u64)y * plane.to_stride;
            const bool has_hole = y >= plane.top && y < plane.bottom;
            copy_run(from, to, has_hole ? plane.left : plane.row_bytes);
            if (has_hole) copy_run(from + plane.right, to + plane.right, plane.row_bytes - plane.right);
        }
    }
}
