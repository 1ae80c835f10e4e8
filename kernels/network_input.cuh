// Brings a tile's input and weights into shared memory.
#pragma once
#include "network_layer.cuh"
#include "tensor.cuh"

__device__ inline void hold_weights(const Layer& layer, int group, uint4* weights) {
    constexpr int AT_ONCE = 6;
    const uint4* from = layer.weights + group * layer.weights_size();
    const int size = layer.tile_groups * layer.weights_size();
    for (int first = threadIdx.x; first < size; first += AT_ONCE * WORKERS) {
        uint4 some[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * WORKERS < size) some[i] = __ldg(from + first + i * WORKERS);
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * WORKERS < size) weights[first + i * WORKERS] = some[i];
    }
}

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ inline float4 operator*(float a, float4 b) { return {a * b.x, a * b.y, a * b.z, a * b.w}; }
// a times b, plus c.
__device__ inline float4 fma(float a, float4 b, float4 c) { return {fmaf(a, b.x, c.x), fmaf(a, b.y, c.y), fmaf(a, b.z, c.z), fmaf(a, b.w, c.w)}; }

// Half a group of the input, in 2x2 cells that begin at odd places. Such cells lie between the same four of the
// level below.
template <Source SOURCE> struct Square {
    const float4 *own, *coarse;
    int pitch, coarse_right, coarse_below;
    int channels, plane;  // of the features: those from this half on, and the cells of each
    int place;            // in shared memory, or -1 when the tile has no such square
    bool inside[4];

    Square() = default;
    __device__ Square(const Layer& layer, Tile tile, u32 number) {
        const int width = layer.width, height = layer.height, pairs = layer.tile_rows / 2 + 1, line = number / HELD_X;
        const int group = quotient(line, pairs), half = number % 2, column = number % HELD_X - half, row = 2 * (line - group * pairs);
        const int x = tile.left + column - 1, y = tile.top + row - 1;
        const bool exists = group < layer.in_groups();
        place = exists ? (row * HELD_X + column) * layer.cell_stride() + 2 * group + half : -1;
#pragma unroll
        for (int i = 0; i < 4; i++) inside[i] = exists & (u32)(x + i % 2) < (u32)width & (u32)(y + i / 2) < (u32)height;
        auto pitch_for = [](int width) { return 2 * (width + TILE_X - 1 & -TILE_X); };
        if (SOURCE == FEATURES) {
            const int channel = group * GROUP + 4 * half;
            pitch = width, plane = width * height, channels = layer.inputs - channel;
            own = (const float4*)(layer.last + (channel * plane + y * width + x));
        } else {
            constexpr int SCALE = SOURCE == HALVED ? 2 : 1;
            pitch = pitch_for(SCALE * width);
            own = (const float4*)(SOURCE == DOUBLED ? layer.skip : layer.last) + (SCALE * ((group * height + y) * pitch + 2 * x) + half);
        }
        if (SOURCE == DOUBLED) {
            const int coarse_pitch = pitch_for(width >> 1);
            coarse = (const float4*)layer.last + ((group * height + max(y, 0) >> 1) * coarse_pitch + (max(x, 0) & ~1) + half);
            coarse_right = (u32)x < width - 1 ? 2 : 0, coarse_below = (u32)y < height - 1 ? coarse_pitch : 0;
            asm volatile("" : "+l"(coarse));
        }
        // The compiler would put all this off until after the wait.
        asm volatile("" : "+l"(own), "+r"(place));
    }

    __device__ void read(float4 (&cells)[4]) const {
        auto load = [](const float4* at, bool wanted) { return wanted ? __ldcg(at) : float4{}; };
#pragma unroll
        for (int i = 0; i < 4; i++) {
            if (SOURCE == FEATURES) {
                auto channel = [&](int c) { return inside[i] & c < channels ? __ldg((const float*)own + (c * plane + i / 2 * pitch) + i % 2) : 0.f; };
                cells[i] = {channel(0), channel(1), channel(2), channel(3)};
            } else if (SOURCE == HALVED) {
                const float4 *top = own + i / 2 * 2 * pitch + i % 2 * 4, *bottom = top + pitch;
                cells[i] = .25f * (load(top, inside[i]) + load(top + 2, inside[i]) + load(bottom, inside[i]) + load(bottom + 2, inside[i]));
            } else {
                cells[i] = load(own + i / 2 * pitch + i % 2 * 2, inside[i]);
            }
        }
        if (SOURCE == DOUBLED) {
            float4 near[4], across[4];
#pragma unroll
            for (int i = 0; i < 4; i++) near[i] = load(coarse + i / 2 * coarse_below + i % 2 * coarse_right, inside[0] | inside[1] | inside[2] | inside[3]);
#pragma unroll
            for (int i = 0; i < 4; i++) across[i] = fma(3, near[i], near[i ^ 1]);
#pragma unroll
            for (int i = 0; i < 4; i++) cells[i] = fma(inside[i] ? 1.f / 16 : 0, fma(3, across[i], across[i ^ 2]), cells[i]);
        }
    }
};

// Holds the tile's input and a cell all round it, as terms, by row, column and group. It works out the first
// addresses, and only then waits for the leader to say that the input is there.
template <Source SOURCE> __device__ void hold_input(const Layer& layer, Tile tile, uint4* held) {
    // Each thread has 16 loads on their way at a time, or 32 of the features.
    constexpr int AT_ONCE = SOURCE == HALVED ? 1 : SOURCE == SAME ? 4 : 2;
    const int count = layer.in_groups() * (layer.tile_rows / 2 + 1) * HELD_X, stride = layer.cell_stride();
    for (int first = 0; first < count; first += AT_ONCE * WORKERS) {
        Square<SOURCE> squares[AT_ONCE];
        float4 cells[AT_ONCE][4];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) squares[n] = {layer, tile, first + n * WORKERS + threadIdx.x};
        if (first == 0) sync_block();
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) squares[n].read(cells[n]);
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            if (squares[n].place < 0) break;
#pragma unroll
            for (int i = 0; i < 4; i++) held[squares[n].place + (i / 2 * HELD_X + i % 2) * stride] = split(cells[n][i]);
        }
    }
}
