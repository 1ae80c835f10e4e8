// The way to the grid and back.
// also: MANY_JOBS
#include "grid.cuh"

struct Gather {
    Plane plane;
    Grid grid;
};

// One thread for each sample, and for the padding of its row.
KERNEL(grid_gather, Gather) {
    const Plane& plane = job.plane;
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y();
    if (x >= grid.pitch() || y >= grid.height) return;
    const int right = min((x + 1) * grid.step_x, plane.width), bottom = min((y + 1) * grid.step_y, plane.height);
    float total = 0, count = 0;
    for (int row = y * grid.step_y; row < bottom; row++) {
        for (int column = x * grid.step_x; column < right; column++) {
            const float inside = plane.covers(column, row);
            total += inside * plane.grey(column, row);
            count += inside;
        }
    }
    const float mean = count > 0 ? total / count : 0.f;
    grid.grey[grid.index(x, y)] = mean;
    grid.mask[grid.index(x, y)] = count > 0;
}

struct Scatter {
    Plane plane;
    Grid grid;
    const float2* change;  // for each sample: what is added, and the share of the input that it replaces
};

// One thread for each quad of pixels.
KERNEL(grid_scatter, Scatter) {
    const Grid& grid = job.grid;
    const int quad = thread_x(), y = thread_y();
    const u32 inside = job.plane.inside(quad, y);
    if (!inside) return;
    Quad grey[1];
    job.plane.load(quad, y, grey);
    const Between down(y, grid.step_y);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const Between across(4 * quad + i, grid.step_x);
        float added = 0, replaced = 0;
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            const float2 change = job.change[down.index(corner >> 1, grid.height) * grid.width + across.index(corner & 1, grid.width)];
            const float share = across.weight(corner & 1) * down.weight(corner >> 1);
            added += share * change.x;
            replaced += share * change.y;
        }
        const float f = grey[0][i];
        if (inside >> i & 1) grey[0][i] = fminf(fmaxf(f + (added - replaced * f), 0.f), 255.f);
    }
    job.plane.store(quad, y, grey[0]);
}
