// Makes a tile's result from the input and the weights in shared memory.
#pragma once
#include "network_layer.cuh"
#include "tensor.cuh"

// Each cell that is loaded serves up to three rows. The order of a sum's terms does not depend on ROWS.
template <int ROWS> __device__ void add_up(const Layer& layer, const uint4* weights, const uint4* held, Fragment<float> (&sums)[ROWS]) {
    const int stride = layer.cell_stride();
    const Fragment<float> biases = load_sums(weights);
#pragma unroll
    for (Fragment<float>& sum : sums) sum = biases;
    weights += BIASES;
    int groups = layer.in_groups();
#pragma unroll 1
    do {
#pragma unroll
        for (int dx = 0; dx < 3; dx++) {
            Fragment<u32> taps[3];
#pragma unroll
            for (int row = 0; row < ROWS + 2; row++) {
                const Fragment<u32> cells = load_cells(held + (row * HELD_X + dx) * stride, stride);
                if (row < 3) taps[row] = load_weights(weights + (3 * row + dx) * TAP);
#pragma unroll
                for (int dy = 0; dy < 3; dy++)
                    if (row >= dy && row - dy < ROWS) multiply_add(cells, taps[dy], sums[row - dy]);
            }
        }
        weights += 9 * TAP, held += 2;
    } while (--groups);
}

// The last layer's sums pass through shared memory, padded to keep the outputs in different banks.
constexpr int STAGE_X = TILE_X + 4;

__device__ inline void store_last(const Layer& layer, int left, int y, const Fragment<float>& sums, float* stage) {
    const int lane = threadIdx.x % 32, plane = layer.width * layer.height;
    store_by_output(stage, STAGE_X, sums);
    __syncwarp();
    float* result = layer.result + (y * layer.width + left + lane);
    const int outputs = left + lane < layer.width ? layer.outputs : 0;
#pragma unroll
    for (int output = 0; output < GROUP; output++)
        if (output < outputs) result[output * plane] = stage[output * STAGE_X + lane];
    __syncwarp();
}

// Waits until the input is held. A warp then makes ROWS rows of a group at a time. The last layer has one group.
template <int ROWS> __device__ void convolve(const Layer& layer, Tile tile, bool is_last, const uint4* weights, uint4* held) {
    // The shuffle tells the compiler that all lanes agree.
    const int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0), line = HELD_X * layer.cell_stride();
    const int pitch = layer.columns() * TILE_X * GROUP, rows = min(layer.tile_rows, layer.height - tile.top + ROWS - 1 & -ROWS);
    int first = warp * ROWS, group = quotient(first, rows);
    sync_block();
    for (; group < layer.tile_groups; first += WARPS * ROWS, group = quotient(first, rows)) {
        const int row = first - group * rows, y = tile.top + row;
        Fragment<float> sums[ROWS];
        add_up(layer, weights + group * layer.weights_size(), held + row * line, sums);
        float* result = layer.result + (u64)((tile.group + group) * layer.height + y) * pitch + tile.left * GROUP;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (y + i >= layer.height) break;
            if (is_last) {
                store_last(layer, tile.left, y + i, sums[i], (float*)(held + (layer.tile_rows + 2) * line) + warp * GROUP * STAGE_X);
                continue;
            }
#pragma unroll
            for (float& value : sums[i].v) value = fmaxf(value, 0.f);
            store_by_cell(result + i * pitch, sums[i]);
        }
    }
}
