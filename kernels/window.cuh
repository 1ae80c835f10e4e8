// What the filters over a window share. crates/engine/src/ops/window says how they treat borders.
#pragma once
#include "plane.cuh"

// These mirror crates/engine/src/ops/window.
constexpr int MOST_REACH = 30, SPARE = 5, ROWS = 4, WARPS = 8;

// Mirrors `Swap` in crates/engine/src/device/cuda/plane.rs. Every pixel of `to` must be written.
struct Swap {
    Plane from, to;
    const u8* base;

    // Pixels outside the region keep their levels.
    __device__ void store(int quad, int y, Quad grey) const {
        if (from.mask) {
            Quad old[1];
            from.load(quad, y, old);
            const u32 inside = from.inside(quad, y);
#pragma unroll
            for (int i = 0; i < 4; i++) grey[i] = inside >> i & 1 ? grey[i] : old[0][i];
        }
        to.store(quad, y, grey, base);
    }

    // As `store`, for one pixel.
    __device__ void put(int x, int y, float grey) const {
        if (x >= to.width || y >= to.height) return;
        const int at = 4 * to.stacked(y) * to.quads() + x;
        if (!from.covers(x, y)) grey = from.grey(x, y);
        if (to.is_float) ((float*)to.data)[at] = grey;
        else to.data[at] = to.scale.moved(base[at], grey - to.scale.grey(base[at]));
    }
};

struct Taps {
    int reach;
    float weights[2 * (MOST_REACH + SPARE) + 1];

    __device__ float operator[](int offset) const { return weights[offset + MOST_REACH + SPARE]; }
};

// A thread's quads, in a warp whose outer lanes hold `reach` pixels of the neighbouring warps'.
struct Column {
    int quad, y, halo;
    bool owner;

    __device__ explicit Column(int reach) : y(thread_y() * ROWS), halo((reach + 3) / 4) {
        quad = blockIdx.x * (32 - 2 * halo) + threadIdx.x - halo;
        owner = threadIdx.x >= halo && threadIdx.x < 32 - halo;
    }

    // Whether all that the warp reads is inside the region.
    __device__ bool is_interior(const Plane& plane, int reach) const {
        const int first = quad - threadIdx.x;
        return !plane.mask && first >= 0 && 4 * (first + 32) <= plane.width && y >= reach && y + ROWS + reach <= plane.height;
    }
};

// Weighs N channels down the columns and then along the rows. `read(y, values)` gives a row's.
template <int N, class Read>
__device__ void separable(const Taps& taps, const Column& at, Read read, Quad (&sums)[ROWS][N]) {
    Quad down[ROWS][N] = {};
#pragma unroll 2
    for (int dy = -taps.reach; dy < ROWS + taps.reach; dy++) {
        Quad values[N];
        read(at.y + dy, values);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
#pragma unroll
            for (int k = 0; k < 4 * N; k++) down[row][k / 4][k % 4] += taps[dy - row] * values[k / 4][k % 4];
    }
#pragma unroll
    for (int k = 0; k < ROWS * N; k++) sums[k / N][k % N] = {};
    for (int side = -at.halo; side <= at.halo; side++) {
        float weights[7];
#pragma unroll
        for (int i = 0; i < 7; i++) weights[i] = taps[4 * side + i - 3];
#pragma unroll
        for (int k = 0; k < ROWS * N; k++) {
#pragma unroll
            for (int from = 0; from < 4; from++) {
                const float value = __shfl_sync(WHOLE_WARP, down[k / N][k % N][from], threadIdx.x + side);
#pragma unroll
                for (int i = 0; i < 4; i++) sums[k / N][k % N][i] += weights[from - i + 3] * value;
            }
        }
    }
}

// Fills `tile`, of `width` by `height` from (left, top), with `outside` where the region is not.
template <class Level>
__device__ void load_tile(const Plane& plane, float* tile, int left, int top, int width, int height, float outside, Level level) {
#pragma unroll 4
    for (int i = threadIdx.y * 32 + threadIdx.x; i < width * height; i += 32 * blockDim.y) {
        const int x = left + i % width, y = top + i / width;
        const int column = min(max(x, 0), plane.width - 1), row = min(max(y, 0), plane.height - 1);
        const float grey = level(plane.grey(column, row));
        tile[i] = x == column && y == row && plane.covers(column, row) ? grey : outside;
    }
    __syncthreads();
}
