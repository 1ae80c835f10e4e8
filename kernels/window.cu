// The filters over a window: gaussian, wiener, sobel, bilateral and diffusion. The references in
// crates/engine/src/stage define them.
#define MANY_SLICES
#include "window.cuh"

#define WINDOW_KERNEL extern "C" __global__ void __launch_bounds__(32 * WARPS)

// A row's levels and, if there is room, 1s; both 0 outside the region.
template <int N> __device__ void read_inside(const Plane& plane, int quad, int y, Quad (&values)[N]) {
    Quad grey[1];
    plane.load(quad, y, grey);
    const u32 inside = plane.inside(quad, y);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        values[1][i] = inside >> i & 1;
        values[0][i] = grey[0][i] * values[1][i];
    }
}

struct Separable {
    Swap swap;
    Taps taps;
    u64* sums;  // for wiener, in each slice: of the local variances in fixed point, and their number
};

WINDOW_KERNEL gaussian(const __grid_constant__ Separable job) {
    const Plane& plane = job.swap.from;
    const Column at(job.taps.reach);
    Quad means[ROWS][1];
    if (at.is_interior(plane, job.taps.reach)) {
        separable(job.taps, at, [&](int y, Quad (&grey)[1]) { plane.load(at.quad, y, grey); }, means);
    } else {
        Quad sums[ROWS][2];
        separable(job.taps, at, [&](int y, Quad (&values)[2]) { read_inside(plane, at.quad, y, values); }, sums);
#pragma unroll
        for (int k = 0; k < 4 * ROWS; k++) means[k / 4][0][k % 4] = __fdividef(sums[k / 4][0][k % 4], sums[k / 4][1][k % 4]);
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (at.owner) job.swap.store(at.quad, at.y + row, means[row][0]);
}

// The mean and the variance in each pixel's window. The taps are all 1.
__device__ void moments(const Separable& job, const Column& at, Quad (&found)[ROWS][2]) {
    const Plane& plane = job.swap.from;
    auto square = [](const Quad& grey) { return Quad{grey[0] * grey[0], grey[1] * grey[1], grey[2] * grey[2], grey[3] * grey[3]}; };
    auto finish = [&](int k, float total, float squares, float per_count) {
        const float mean = found[k / 4][0][k % 4] = total * per_count;
        found[k / 4][1][k % 4] = fmaxf(squares * per_count - mean * mean, 0.f);
    };
    if (at.is_interior(plane, job.taps.reach)) {
        separable(job.taps, at, [&](int y, Quad (&values)[2]) {
            Quad grey[1];
            plane.load(at.quad, y, grey);
            values[0] = grey[0], values[1] = square(grey[0]);
        }, found);
        const float per_count = 1.f / ((2 * job.taps.reach + 1) * (2 * job.taps.reach + 1));
#pragma unroll
        for (int k = 0; k < 4 * ROWS; k++) finish(k, found[k / 4][0][k % 4], found[k / 4][1][k % 4], per_count);
        return;
    }
    Quad sums[ROWS][3];
    separable(job.taps, at, [&](int y, Quad (&values)[3]) {
        read_inside(plane, at.quad, y, values);
        values[2] = square(values[0]);
    }, sums);
#pragma unroll
    for (int k = 0; k < 4 * ROWS; k++)
        finish(k, sums[k / 4][0][k % 4], sums[k / 4][2][k % 4], __fdividef(1.f, fmaxf(sums[k / 4][1][k % 4], 1.f)));
}

WINDOW_KERNEL wiener_noise(const __grid_constant__ Separable job) {
    const Column at(job.taps.reach);
    Quad found[ROWS][2];
    moments(job, at, found);
    float variance = 0, count = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const u32 inside = at.owner ? job.swap.from.inside(at.quad, at.y + row) : 0;
        count += __popc(inside);
#pragma unroll
        for (int i = 0; i < 4; i++) variance += inside >> i & 1 ? found[row][1][i] : 0.f;
    }
    __shared__ float shares[2][WARPS];
    variance = warp_sum(variance), count = warp_sum(count);
    if (threadIdx.x < 2) shares[threadIdx.x][threadIdx.y] = threadIdx.x ? count : variance;
    __syncthreads();
    if (threadIdx.y || threadIdx.x >= 2) return;
    float sum = 0;
    for (int warp = 0; warp < WARPS; warp++) sum += shares[threadIdx.x][warp];
    atomicAdd(job.sums + 2 * blockIdx.z + threadIdx.x, (u64)(sum * FIXED_ONE));
}

WINDOW_KERNEL wiener(const __grid_constant__ Separable job) {
    constexpr float TIE = 1.f / 1024;  // mirrors crates/engine/src/stages/wiener.rs
    const Column at(job.taps.reach);
    const float noise = (float)job.sums[2 * blockIdx.z] / job.sums[2 * blockIdx.z + 1];
    Quad found[ROWS][2], grey[ROWS];
    moments(job, at, found);
    job.swap.from.load(at.quad, at.y, grey);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float mean = found[row][0][i], kept = __saturatef(1 - __fdividef(noise, found[row][1][i]));
            grey[row][i] = mean + TIE + kept * (grey[row][i] - mean);
        }
        if (at.owner) job.swap.store(at.quad, at.y + row, grey[row]);
    }
}

WINDOW_KERNEL sobel(const Swap swap) {
    const Column at(1);
    Quad grey[ROWS + 2];
    swap.from.load(at.quad, at.y - 1, grey);
    // Each row with a pixel more on either side, and a bit for each that is inside the region.
    float rows[ROWS + 2][6];
    u32 inside[ROWS + 2];
    const bool interior = at.is_interior(swap.from, 1);
#pragma unroll
    for (int row = 0; row < ROWS + 2; row++) {
        rows[row][0] = __shfl_up_sync(WHOLE_WARP, grey[row][3], 1);
        rows[row][5] = __shfl_down_sync(WHOLE_WARP, grey[row][0], 1);
#pragma unroll
        for (int i = 0; i < 4; i++) rows[row][i + 1] = grey[row][i];
        if (interior) continue;
        const u32 own = swap.from.inside(at.quad, at.y + row - 1);
        inside[row] = __shfl_up_sync(WHOLE_WARP, own, 1) >> 3 | own << 1 | __shfl_down_sync(WHOLE_WARP, own, 1) << 5;
    }
    auto finish = [&](auto level) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            Quad magnitude;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                auto p = [&](int dx, int dy) { return level(row + dy, i + dx, rows[row + 1][i + 1]); };
                const float falling = p(2, 2) - p(0, 0), rising = p(2, 0) - p(0, 2);
                const float across = 2 * (p(2, 1) - p(0, 1)) + falling + rising, down = 2 * (p(1, 2) - p(1, 0)) + falling - rising;
                const float square = across * across + down * down;
                magnitude[i] = fminf(square * rsqrtf(fmaxf(square, 1e-12f)), 255.f);
            }
            if (at.owner) swap.store(at.quad, at.y + row, magnitude);
        }
    };
    if (interior) finish([&](int row, int i, float) { return rows[row][i]; });
    else finish([&](int row, int i, float own) { return inside[row] >> i & 1 ? rows[row][i] : own; });
}

// Weights fall by a factor of 2 for every 1 / falloff of the square of a distance, or of a difference.
struct Likeness {
    Swap swap;
    int reach, reach_squared;
    float spatial_falloff, range_falloff;
    float step;  // of diffusion; 0 for the weighted mean
};

WINDOW_KERNEL likeness(const Likeness job) {
    // So far from any level that its weight is 0.
    constexpr float OUTSIDE = 1e15f;
    extern __shared__ float tile[];
    const int reach = job.reach, pitch = 32 + 2 * reach, top = blockIdx.y * WARPS * ROWS;
    load_tile(job.swap.from, tile, blockIdx.x * 32 - reach, top - reach, pitch, WARPS * ROWS + 2 * reach, OUTSIDE, [](float grey) { return grey; });
    const float* own = tile + (threadIdx.y * ROWS + reach) * pitch + threadIdx.x + reach;
    float centre[ROWS], total[ROWS] = {}, weight[ROWS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; row++) centre[row] = own[row * pitch];
    for (int dy = -reach; dy <= reach; dy++) {
        const int side = min((int)sqrtf(job.reach_squared - dy * dy + .5f), reach);
        for (int dx = -side; dx <= side; dx++) {
            const float nearness = -job.spatial_falloff * (dx * dx + dy * dy);
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                const float difference = own[(row + dy) * pitch + dx] - centre[row];
                const float share = exp2f(nearness - job.range_falloff * difference * difference);
                total[row] += share * difference;
                weight[row] += share;
            }
        }
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        job.swap.put(thread_x(), top + threadIdx.y * ROWS + row, centre[row] + total[row] * (job.step ? job.step : 1 / weight[row]));
}
