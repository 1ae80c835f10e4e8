// Between a frame's own samples and a plane of grey levels, a quad to a thread. Mirrors crates/engine/src/frame/luma.rs.
#include "plane.cuh"

// Mirrors `Job` in crates/engine/src/device/cuda/luma.rs.
struct Job {
    Plane floats;
    u32* samples;  // in rows padded to whole quads
    int per_pixel, bytes_each, big_endian;
    float weights[4];  // each sample's share of luma; 0 for chroma and alpha
};

// Four pixels of N samples of BYTES bytes each. The shape is constant so that they stay in registers.
template <int BYTES, int N> struct Pixels {
    const Job& job;
    u32* place;
    u32 words[BYTES * N];

    __device__ Pixels(const Job& job, int at) : job(job), place(job.samples + (u64)at * BYTES * N) {
#pragma unroll
        for (int i = 0; i < BYTES * N; i++) words[i] = ordered(place[i]);
    }

    __device__ u32 ordered(u32 word) const { return BYTES == 2 && job.big_endian ? __byte_perm(word, 0, 0x2301) : word; }
    __device__ float sample(int index) const {
        const u32 word = words[index * BYTES / 4];
        return BYTES == 1 ? Plane::byte(word, index % 4) : word >> index % 2 * 16 & 0xFFFF;
    }
    __device__ float grey(int pixel) const {
        float luma = 0;
#pragma unroll
        for (int i = 0; i < N; i++) luma += __fmul_rn(job.weights[i], sample(pixel * N + i));  // unfused, as on the CPU
        return job.floats.scale.grey(luma);
    }

    __device__ void write(const Quad& to) const {
        u32 moved[BYTES * N] = {};
#pragma unroll
        for (int index = 0; index < 4 * N; index++) {
            const float change = job.weights[index % N] > 0 ? to[index / N] - grey(index / N) : 0;
            moved[index * BYTES / 4] |= (u32)job.floats.scale.moved(sample(index), change) << index * BYTES % 4 * 8;
        }
#pragma unroll
        for (int i = 0; i < BYTES * N; i++) place[i] = ordered(moved[i]);
    }
};

// Calls `work` with this thread's pixels, and their quad of grey levels.
template <class Work> __device__ void with_pixels(const Job& job, Work work) {
    if (!job.floats.holds(thread_x(), thread_y())) return;
    const int at = thread_y() * job.floats.quads() + thread_x();
    Quad& quad = ((Quad*)job.floats.data)[at];
    switch (10 * job.bytes_each + job.per_pixel) {
        case 11: return work(Pixels<1, 1>(job, at), quad);
        case 12: return work(Pixels<1, 2>(job, at), quad);
        case 13: return work(Pixels<1, 3>(job, at), quad);
        case 14: return work(Pixels<1, 4>(job, at), quad);
        case 21: return work(Pixels<2, 1>(job, at), quad);
        case 24: return work(Pixels<2, 4>(job, at), quad);
        default: __trap();
    }
}

extern "C" __global__ void luma_unpack(const Job job) {
    with_pixels(job, [](const auto& pixels, Quad& quad) { quad = {pixels.grey(0), pixels.grey(1), pixels.grey(2), pixels.grey(3)}; });
}

extern "C" __global__ void luma_pack(const Job job) {
    with_pixels(job, [](const auto& pixels, const Quad quad) { pixels.write(quad); });
}
