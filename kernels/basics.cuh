// What all kernels share: short names for integers, a thread's place, and sums over a warp.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 WHOLE_WARP = 0xFFFFFFFFu;
// Sums across blocks are in fixed point, so that their order does not matter.
constexpr float FIXED_ONE = 1048576.f;

// This thread's place, when a launch has one thread for each.
__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

template <class T> __device__ T warp_sum(T value) {
#pragma unroll
    for (int lanes = 16; lanes; lanes >>= 1) value += __shfl_xor_sync(WHOLE_WARP, value, lanes);
    return value;
}

// The sum over this lane and those before it. Blocks must be whole warps wide.
__device__ inline u32 warp_sum_so_far(u32 value) {
#pragma unroll
    for (u32 step = 1; step < 32; step *= 2) {
        const u32 earlier = __shfl_up_sync(WHOLE_WARP, value, step);
        if (threadIdx.x % 32 >= step) value += earlier;
    }
    return value;
}

// Declares a kernel, whose argument is called `job`. A file that says `// also: MANY_JOBS` is built a second
// time, into kernels that take a job for each layer of the grid.
#ifdef MANY_JOBS
template <class Job> struct Jobs {
    const Job* each;
};
#define KERNEL(NAME, JOB, ...)                                           \
    __device__ __forceinline__ void NAME##_one(const JOB& job);          \
    extern "C" __global__ void __VA_ARGS__ NAME(const Jobs<JOB> jobs) { \
        const JOB job = jobs.each[blockIdx.z];                           \
        NAME##_one(job);                                                 \
    }                                                                    \
    __device__ __forceinline__ void NAME##_one(const JOB& job)
#else
#define KERNEL(NAME, JOB, ...) extern "C" __global__ void __VA_ARGS__ NAME(const JOB job)
#endif
