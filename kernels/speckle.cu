// The `speckle` stage. crates/engine/src/stages/speckle/reference.rs defines it.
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
extern "C" __global__ void speckle_features(const Job job) {
    const int x = thread_x(), y = thread_y(), cells = job.width * job.height;
    if (x >= job.width || y >= job.height) return;
    const Local local = job.noise.at(x, y, BLOCK / 2);
    float count = 0, brightness = 0;
    float* features = job.features + y * job.width + x;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1);
        const float grey = job.grid.at(job.grid.grey, column, row);
        const bool inside = job.grid.inside(column, row);
        features[corner * cells] = inside ? fminf(fmaxf((grey - local.level) * job.per_spread, -FURTHEST), FURTHEST) : 0.f;
        count += inside;
        brightness += inside ? fminf(grey * job.per_spread, BRIGHT) * .1f + .125f : 0.f;
    }
    features[4 * cells] = brightness;
    features[5 * cells] = count / 4 * local.spread * job.per_spread;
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
        job.smooth[at] = grid.mask[at] ? fminf(fmaxf(level, low - (high - low)), high + (high - low)) : 0.f;
    }
}

struct Notch {
    Grid grid;
    const float* from;
    float* to;
    int dx, dy;
};

// One thread for each sample.
extern "C" __global__ void speckle_notch(const Notch job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y(), own = grid.index(x, y);
    if (!grid.holds(x, y)) return;
    const float u = job.from[own];
    auto rise = [&](int by) {
        const int column = x + by * job.dx, row = y + by * job.dy, at = grid.holds(column, row) ? grid.index(column, row) : own;
        return (job.from[at] - u) * grid.mask[at];
    };
    const float a = rise(-1), b = rise(1), change = NOTCH_NEAR * (a + b) + NOTCH_FAR * (rise(-2) + rise(2));
    job.to[own] = (u + fminf(fmaxf(change, fminf(fminf(a, b), 0.f)), fmaxf(fmaxf(a, b), 0.f))) * grid.mask[own];
}
