// Measures the noise from place to place on a grid.
// also: MANY_JOBS
#include "local_noise.cuh"

// These mirror crates/engine/src/ops/local_noise/mod.rs.
constexpr int LEVEL_REACH = 4, NOISE_REACH = 1, BEFORE = -1, AFTER = 2;
constexpr float PER_DIFFERENCE = .625f, LIT = 4.f, EDGE = 4.5f, PRIOR_WEIGHT = 16.f;

struct Job {
    Grid grid;
    NoiseMap map;
    float4* sums;  // for each block: its grey levels, its samples, its boxes' estimates, and their weights
    float spread, least, most;
};

// One thread for each column of a block.
KERNEL(local_noise_sum, Job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), top = BLOCK * thread_y();
    if (top >= grid.height) return;
    float sums[4] = {};
#pragma unroll
    for (int y = top; y < top + BLOCK; y++) {
        const float a = grid.at(grid.grey, x + BEFORE, y + BEFORE), b = grid.at(grid.grey, x + AFTER, y + BEFORE);
        const float c = grid.at(grid.grey, x + BEFORE, y + AFTER), d = grid.at(grid.grey, x + AFTER, y + AFTER);
        const float lit = fminf(fminf(fminf(a, b), fminf(c, d)) * (1 / LIT), 1.f);
        sums[0] += grid.at(grid.grey, x, y);
        sums[1] += grid.inside(x, y);
        sums[2] += lit * fminf(PER_DIFFERENCE * fabsf(a - b - c + d), EDGE * job.spread);
        sums[3] += lit;
    }
#pragma unroll
    for (int lanes = 1; lanes < BLOCK; lanes *= 2)
#pragma unroll
        for (int i = 0; i < 4; i++) sums[i] += __shfl_xor_sync(WHOLE_WARP, sums[i], lanes);
    if (x % BLOCK == 0 && x < grid.width) job.sums[top / BLOCK * job.map.width + x / BLOCK] = {sums[0], sums[1], sums[2], sums[3]};
}

// One thread for each block, in tiles of 32x8 that first sum down their columns.
KERNEL(local_noise_estimate, Job) {
    constexpr int TILE_X = 32, TILE_Y = 8;
    __shared__ float4 tall[TILE_Y][TILE_X + 2 * LEVEL_REACH];
    const int x = thread_x(), y = thread_y(), width = job.map.width, height = job.map.height;
    auto add = [](float4& sum, float4 term, int by) {
        const float level = LEVEL_REACH + 1 - abs(by), noise = max(NOISE_REACH + 1 - abs(by), 0);
        sum = {sum.x + level * term.x, sum.y + level * term.y, sum.z + noise * term.z, sum.w + noise * term.w};
    };
    for (int at = threadIdx.x; at < TILE_X + 2 * LEVEL_REACH; at += TILE_X) {
        const int column = blockIdx.x * TILE_X + at - LEVEL_REACH;
        float4 sum = {};
#pragma unroll
        for (int by = -LEVEL_REACH; by <= LEVEL_REACH; by++)
            add(sum, (u32)column < (u32)width && (u32)(y + by) < (u32)height ? job.sums[(y + by) * width + column] : float4{}, by);
        tall[threadIdx.y][at] = sum;
    }
    __syncwarp();
    if (x >= width || y >= height) return;
    float4 sum = {};
#pragma unroll
    for (int by = -LEVEL_REACH; by <= LEVEL_REACH; by++) add(sum, tall[threadIdx.y][threadIdx.x + LEVEL_REACH + by], by);
    const float spread = (sum.z + PRIOR_WEIGHT * job.spread) / (sum.w + PRIOR_WEIGHT);
    job.map.blocks[y * width + x] = {sum.x / fmaxf(sum.y, 1.f), fminf(fmaxf(spread, job.least), job.most)};
}
