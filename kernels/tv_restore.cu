// The pass that follows the TV flow on a coarse grid. src/stage/tv/reference.rs defines it.
#include "grid.cuh"

// These mirror src/stage/tv/mod.rs.
constexpr int RING = 3;
constexpr float STANDS_OUT = 2.f, RESTORE = 1.75f, EVEN_OUT = 1.5f;

struct Job {
    Grid grid;
    const float* smooth;
    float* restored;
    float per_spread;
};

extern "C" __global__ void tv_restore(const Job job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y();
    if (!grid.holds(x, y)) return;
    const float u = grid.at(job.smooth, x, y);
    float steps = 0, small = 0, removed = 0;
#pragma unroll
    for (int side = 0; side < 4; side++) {
        const int reach = side & 1 ? RING : -RING, column = side < 2 ? x + reach : x, row = side < 2 ? y : y + reach;
        const float step = (grid.at(job.smooth, column, row) - u) * grid.inside(column, row);
        steps += step;
        small += step * fmaxf(1 - fabsf(step) * job.per_spread, 0.f);
    }
#pragma unroll
    for (int dy = -1; dy <= 1; dy++)
#pragma unroll
        for (int dx = -1; dx <= 1; dx++)
            removed += (2 - abs(dx)) * (2 - abs(dy)) / 16.f *
                       (grid.at(grid.grey, x + dx, y + dy) - grid.at(job.smooth, x + dx, y + dy));
    const float stands_out = fminf(fabsf(steps) * job.per_spread / (4 * STANDS_OUT), 1.f);
    job.restored[grid.index(x, y)] = grid.inside(x, y) ? u + RESTORE * stands_out * removed + EVEN_OUT / 4 * small : 0.f;
}
