// The `speckle` stage. src/stage/speckle/reference.rs defines it.
#include "grid.cuh"
#include "plane.cuh"

// These mirror src/stage/speckle/network.rs.
constexpr int BLOCK = 16, TILE_Y = 8;
constexpr float BRIGHT = 5.f;

// All that lies between the samples and the layers. Cells are stored by channel, row and column.
struct Job {
    Grid grid;
    float2* blocks;  // the sum of each block's samples, and their number
    float* features;
    const float* corrections;
    float* smooth;
    int width, height;  // in cells
    int blocks_x, blocks_y;
    float per_spread, gain;
};

// One block of 32x8 threads for each block of samples.
extern "C" __global__ void speckle_blocks(const Job job) {
    __shared__ float2 shares[TILE_Y];
    float2 sums = {};
#pragma unroll
    for (int row = 0; row < 2 * BLOCK; row += TILE_Y) {
        const int y = 2 * BLOCK * blockIdx.y + row + threadIdx.y;
        sums.x += job.grid.at(job.grid.grey, thread_x(), y);
        sums.y += job.grid.inside(thread_x(), y);
    }
    sums = {warp_sum(sums.x), warp_sum(sums.y)};
    if (threadIdx.x == 0) shares[threadIdx.y] = sums;
    __syncthreads();
    if (threadIdx.x || threadIdx.y) return;
    for (int row = 1; row < TILE_Y; row++) sums = {sums.x + shares[row].x, sums.y + shares[row].y};
    job.blocks[blockIdx.y * job.blocks_x + blockIdx.x] = sums;
}

// One thread for each cell.
extern "C" __global__ void speckle_features(const Job job) {
    const int x = thread_x(), y = thread_y(), cells = job.width * job.height;
    if (x >= job.width || y >= job.height) return;
    const Between across(x, BLOCK), down(y, BLOCK);
    float total = 0, count = 0, brightness = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = min(max(across.first + (corner & 1), 0), job.blocks_x - 1);
        const int row = min(max(down.first + (corner >> 1), 0), job.blocks_y - 1);
        const float2 sums = job.blocks[row * job.blocks_x + column];
        const float share = across.weight(corner & 1) * down.weight(corner >> 1);
        total += share * sums.x;
        count += share * sums.y;
    }
    float* features = job.features + y * job.width + x;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1);
        const float grey = job.grid.at(job.grid.grey, column, row);
        const bool inside = job.grid.inside(column, row);
        features[corner * cells] = inside ? (grey - total / count) * job.per_spread : 0.f;
        brightness += inside ? fminf(grey * job.per_spread, BRIGHT) * .1f + .125f : 0.f;
    }
    features[4 * cells] = brightness;
}

// One thread for each cell.
extern "C" __global__ void speckle_correct(const Job job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y();
    if (!grid.holds(2 * x, 2 * y)) return;
    float low = 255, high = 0;
#pragma unroll
    for (int dy = -2; dy < 4; dy++) {
#pragma unroll
        for (int dx = -2; dx < 4; dx += 2) {
            // A pair beyond the grid is replaced by one of the cell's own, and a row's padding is masked.
            const int at = grid.holds(2 * x + dx, 2 * y + dy) ? grid.index(2 * x + dx, 2 * y + dy) : grid.index(2 * x, 2 * y);
            const float2 grey = *(const float2*)(grid.grey + at);
            const uchar2 inside = *(const uchar2*)(grid.mask + at);
            high = fmaxf(high, fmaxf(grey.x, grey.y));
            low = fminf(low, fminf(inside.x ? grey.x : 255.f, inside.y ? grey.y : 255.f));
        }
    }
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1), at = grid.index(column, row);
        if (!grid.holds(column, row)) continue;
        const float level = grid.grey[at] + job.gain * job.corrections[(corner * job.height + y) * job.width + x];
        job.smooth[at] = grid.mask[at] ? fminf(fmaxf(level, low), high) : 0.f;
    }
}
