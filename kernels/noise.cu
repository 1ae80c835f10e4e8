// The noise in each of many pictures, for one size of box at a time. crates/engine/src/scene/noise/mod.rs
// defines it. Counts are whole, and no operation on doubles is fused, so the host finds the same bits.
// options: --fmad=false
#define MANY_SLICES
#include "plane.cuh"

// These mirror crates/engine/src/scene/noise/.
constexpr int BLACK = 4, WHITE = 250, LEAST_BOXES = 64, MOST_BOXES = 160000, THREADS = 256, BINS = 512;
constexpr double LEAST_SHARE = .02;

struct Reading {
    double spread, sigma;
};

struct Job {
    Plane plane;
    const int2* lags;  // down and across, for each picture and each block of its row
    Reading* readings;
};

__device__ double spread_of(const u32 (&differences)[BINS], u32 usable, u32 boxes) {
    if (usable < fmax((double)LEAST_BOXES, LEAST_SHARE * boxes)) return 0;
    u32 below = 0;
    for (int bin = 0; bin < BINS; bin++) {
        below += differences[bin];
        if (2 * below >= usable) return fmax(bin + .5 - (below - usable / 2.) / differences[bin], 0.) / (2 * .6745);
    }
    return 0;
}

// A block for each picture and size of box.
extern "C" __global__ void __launch_bounds__(THREADS) noise_measure(const Job job) {
    __shared__ u32 differences[BINS], levels[THREADS], usable, lit;
    __shared__ double roots[THREADS];
    const Plane& plane = job.plane;
    const int own = threadIdx.x, at = blockIdx.z * gridDim.x + blockIdx.x, down = job.lags[at].x, across = job.lags[at].y;
    differences[own] = differences[own + THREADS] = levels[own] = usable = lit = 0;
    __syncthreads();

    const int width = max(plane.width - across, 0), height = max(plane.height - down, 0);
    const int step = max((width * height + MOST_BOXES - 1) / MOST_BOXES, 2), rows = (height + step - 1) / step;
    auto level = [&](int x, int y) { return __float2int_rn(plane.grey(x, y)); };
    u32 own_usable = 0;
    for (int y = own / 32 * step; y < height; y += THREADS / 32 * step) {
#pragma unroll 4
        for (int x = own % 32; x < width; x += 32) {
            const int a = level(x, y), b = level(x + across, y), c = level(x, y + down), d = level(x + across, y + down);
            const bool is_lit = min(min(a, b), min(c, d)) > BLACK && max(max(a, b), max(c, d)) < WHITE;
            const bool is_drawn = (a == b && c == d) || (a == c && b == d);
            if (is_lit && !is_drawn) atomicAdd(&differences[abs(a - b - c + d)], 1), own_usable++;
            atomicAdd(&levels[a], 1);
        }
    }
    atomicAdd(&usable, own_usable);
    __syncthreads();

    const u32 count = own > BLACK && own < WHITE ? levels[own] : 0;
    roots[own] = count * sqrt((double)own);
    atomicAdd(&lit, count);
    __syncthreads();
    if (own > 0) return;
    double sum = 0;
    for (int level = BLACK + 1; level < WHITE; level++) sum += roots[level];
    const double spread = spread_of(differences, usable, width * rows);
    job.readings[at] = {spread, sum == 0 ? 0 : spread * lit / sum};
}
