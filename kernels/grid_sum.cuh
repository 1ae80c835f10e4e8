// A sum over the whole grid that is also its barrier. It needs a cooperative launch.
//
// Each sum has one 64-bit tally, zero at the launch. A block adds its share in fixed point to the
// upper bits and counts itself in the lower ones with a single atomic, then polls the same word.
// Integer addition gives the same total in any order of arrival.
#pragma once
#include "basics.cuh"

constexpr int ARRIVAL_BITS = 12;  // up to 4,095 blocks, and totals up to 2^31

// What this block adds to tally n, in thread n.
template <int N> __device__ u64 block_word(const float (&values)[N]) {
    __shared__ float shares[N][32];
    const u32 lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
#pragma unroll
    for (int n = 0; n < N; n++) {
        const float share = warp_sum(values[n]);
        if (lane == 0) shares[n][warp] = share;
    }
    __syncthreads();
    if (warp > 0) return 0;
    float share = 0;
#pragma unroll
    for (int n = 0; n < N; n++) {
        const float sum = warp_sum(lane < blockDim.x >> 5 ? shares[n][lane] : 0.f);
        if (lane == n) share = sum;
    }
    return ((u64)__float2ll_rn(share * FIXED_ONE) << ARRIVAL_BITS) + 1;
}

__device__ inline bool all_arrived(u64 word) { return ((u32)word & ((1 << ARRIVAL_BITS) - 1)) == gridDim.x; }

// Gives every thread the total of the tally that thread n has read.
template <int N> __device__ void share_totals(u64 word, float (&values)[N]) {
    __shared__ float totals[N];
    if (threadIdx.x < N) totals[threadIdx.x] = (float)((i64)word >> ARRIVAL_BITS) * (1 / FIXED_ONE);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < N; n++) values[n] = totals[n];
}

// Replaces each of the N values by its sum over all threads, using N tallies. What any thread
// wrote to global memory before the call, every thread can read after it.
template <int N> __device__ void grid_sum(float (&values)[N], u64* tallies) {
    u64 word = block_word(values);
    if (threadIdx.x < N) {
        u64* tally = tallies + threadIdx.x;
        asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(tally), "l"(word) : "memory");
        do asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(tally) : "memory");
        while (!all_arrived(word));
    }
    share_totals(word, values);
}

// A quicker sum that orders no memory. While it waits, each thread calls `receive` until that is true.
template <class Receive> __device__ void unordered_grid_sum(float (&value)[1], u64* tally, Receive receive) {
    u64 word = block_word(value);
    const bool leader = threadIdx.x == 0;
    if (leader) asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(tally), "l"(word) : "memory");
    while (!receive()) {}
    if (leader)
        do asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(tally) : "memory");
        while (!all_arrived(word));
    share_totals(word, value);
}
