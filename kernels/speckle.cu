// The `speckle` stage. crates/engine/src/stages/speckle/reference.rs defines it.
// also: MANY_JOBS
#include "local_noise.cuh"

// These mirror crates/engine/src/stages/speckle/network.rs.
constexpr float BRIGHT = 5.f, FURTHEST = 64.f, NOTCH_NEAR = .25f, NOTCH_FAR = -.0625f;

// All that lies between the samples and the layers. Cells are stored by channel, row and column.
struct Job {
    Grid grid;
    NoiseMap noise;
    float* features;
    const float* corrections;
    float* smooth;
    int width, height;  // in cells
    float per_spread, gain;
};

// One thread for each cell.
KERNEL(speckle_features, Job) {
    const int x = thread_x(), y = thread_y(), cells = job.width * job.height;
    if (x >= job.width || y >= job.height) return;
    const Local local = job.noise.at(x, y, BLOCK / 2);
    float count = 0, brightness = 0, samples[4];
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1);
        const float grey = job.grid.at(job.grid.grey, column, row);
        const bool inside = job.grid.inside(column, row);
        samples[corner] = inside ? fminf(fmaxf((grey - local.level) * job.per_spread, -FURTHEST), FURTHEST) : 0.f;
        count += inside;
        brightness += inside ? fminf(grey * job.per_spread, BRIGHT) * .1f + .125f : 0.f;
    }
    // No load has had to wait behind a store.
    float* features = job.features + y * job.width + x;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) features[corner * cells] = samples[corner];
    features[4 * cells] = brightness;
    features[5 * cells] = count / 4 * local.spread * job.per_spread;
}

// A block of speckle_correct has a thread for each cell of its tile and of a border. The limits of a cell and
// the notches each reach one cell further.
constexpr int CELLS_X = 32, CELLS_Y = 16, BORDER = 2;  // mirrored in crates/engine/src/stages/speckle/cuda.rs

// A sample's level, and 1 if it is in the region.
struct alignas(8) Sample {
    float level, inside;
};

// The samples are in a line, with the one to change in the middle.
__device__ float notched(const Sample* line) {
    const Sample own = line[2];
    auto rise = [&](int by) { return (line[2 + by].level - own.level) * line[2 + by].inside; };
    const float a = rise(-1), b = rise(1), change = NOTCH_NEAR * (a + b) + NOTCH_FAR * (rise(-2) + rise(2));
    return (own.level + fminf(fmaxf(change, fminf(fminf(a, b), 0.f)), fmaxf(fmaxf(a, b), 0.f))) * own.inside;
}

// Corrects the samples, and notches them across and then down.
KERNEL(speckle_correct, Job, __launch_bounds__(CELLS_X * CELLS_Y)) {
    __shared__ float2 limits[CELLS_Y][CELLS_X];
    __shared__ Sample samples[4][CELLS_Y][CELLS_X];
    const Grid& grid = job.grid;
    const int own_x = threadIdx.x, own_y = threadIdx.y;
    const int x = blockIdx.x * (CELLS_X - 2 * BORDER) + own_x - BORDER, y = blockIdx.y * (CELLS_Y - 2 * BORDER) + own_y - BORDER;
    // What this gets wrong at the block's edge does not reach the tile.
    const int columns[] = {max(own_x - 1, 0), own_x, min(own_x + 1, CELLS_X - 1)}, rows[] = {max(own_y - 1, 0), own_y, min(own_y + 1, CELLS_Y - 1)};

    Sample own[4];
    float low = 255, high = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + corner % 2, row = 2 * y + corner / 2;
        const float grey = grid.at(grid.grey, column, row);
        const float correction = grid.holds(column, row) ? job.corrections[(corner * job.height + y) * job.width + x] : 0.f;
        const bool inside = grid.inside(column, row);
        own[corner] = {grey + job.gain * correction, (float)inside};
        low = fminf(low, inside ? grey : 255.f), high = fmaxf(high, grey);
    }
    limits[own_y][own_x] = {low, high};
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 9; i++) {
        const float2 near = limits[rows[i / 3]][columns[i % 3]];
        low = fminf(low, near.x), high = fmaxf(high, near.y);
    }
#pragma unroll
    for (Sample& sample : own) sample.level = sample.inside ? fminf(fmaxf(sample.level, low - (high - low)), high + (high - low)) : 0.f;

#pragma unroll
    for (int down = 0; down < 2; down++) {
        if (down) __syncthreads();
#pragma unroll
        for (int corner = 0; corner < 4; corner++) samples[corner][own_y][own_x] = own[corner];
        __syncthreads();
#pragma unroll
        for (int side = 0; side < 2; side++) {
            auto corner = [&](int along) { return down ? 2 * along + side : 2 * side + along; };
            Sample line[6];
#pragma unroll
            for (int i = 0; i < 6; i++)
                line[i] = i / 2 == 1 ? own[corner(i % 2)] : samples[corner(i % 2)][rows[down ? i / 2 : 1]][columns[down ? 1 : i / 2]];
#pragma unroll
            for (int along = 0; along < 2; along++) own[corner(along)].level = notched(line + along);
        }
    }

    if ((u32)(own_x - BORDER) >= CELLS_X - 2 * BORDER || (u32)(own_y - BORDER) >= CELLS_Y - 2 * BORDER) return;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + corner % 2, row = 2 * y + corner / 2;
        if (grid.holds(column, row)) job.smooth[grid.index(column, row)] = own[corner].level;
    }
}
