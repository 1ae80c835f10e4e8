// Keeps and sharpens detail on a grid. crates/engine/src/ops/detail/reference.rs defines it.
// also: MANY_JOBS
#include "local_noise.cuh"

// These mirror crates/engine/src/ops/detail/mod.rs and cuda.rs.
constexpr float SLOPE = .5f, ALIGNED = .75f, STRONG_FROM = .37f, STRONG = .78f, WEAK = .15f;
constexpr int FAR = 3, REACH = 2, TILE_X = 32, TILE_Y = 16, THREADS_Y = 8;

struct Job {
    Grid grid;
    NoiseMap noise;
    const float* smooth;
    float2* change;
    float texture, extra, sharpen, restore, least_spread;
};

constexpr int HALO = REACH + FAR, PITCH = TILE_X + 2 * HALO, WIDE = TILE_X + 2 * REACH, TALL = TILE_Y + 2 * REACH;

// How far a neighbour is above a sample. Outside the region they are NaN, and then it is 0.
__device__ inline float rise(const float* own, int dx, int dy) {
    const float by = own[dy * PITCH + dx] - *own;
    return by == by ? by : 0.f;
}

__device__ inline float smoothed(const float* own, int step) {
    return (own[-2 * step] + own[2 * step] + 4 * (own[-step] + own[step]) + 6 * *own) * (1.f / 16);
}

template <int COLUMNS, int ROWS, class Visit> __device__ void for_each(Visit visit) {
#pragma unroll
    for (int first = 0; first < COLUMNS * ROWS; first += TILE_X * THREADS_Y) {
        const int item = first + threadIdx.y * TILE_X + threadIdx.x;
        if (item < COLUMNS * ROWS) visit(item % COLUMNS, item / COLUMNS);
    }
    __syncthreads();
}

KERNEL(detail, Job, __launch_bounds__(TILE_X * THREADS_Y)) {
    __shared__ float smooth[TILE_Y + 2 * HALO][PITCH], removed[TILE_Y + 2 * HALO][PITCH];
    __shared__ float products[3][TALL][WIDE], tensor[3][TALL][TILE_X];
    const Grid& grid = job.grid;
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    for_each<PITCH, TILE_Y + 2 * HALO>([&](int column, int row) {
        const int x = left + column - HALO, y = top + row - HALO, at = grid.holds(x, y) ? grid.index(x, y) : 0;
        const bool inside = grid.holds(x, y) & grid.mask[at];
        const float u = job.smooth[at], grey = job.restore > 0 ? grid.grey[at] : u;
        smooth[row][column] = inside ? u : __int_as_float(0x7FC00000);
        removed[row][column] = inside ? grey - u : 0.f;
    });
    for_each<WIDE, TALL>([&](int column, int row) {
        const float* own = &smooth[row + FAR][column + FAR];
        auto gradient = [&](int dx, int dy) {
            const float far = rise(own, FAR * dx, FAR * dy) - rise(own, -FAR * dx, -FAR * dy);
            return (rise(own, dx, dy) - rise(own, -dx, -dy) - SLOPE / FAR * far) / 2;
        };
        const float x = gradient(1, 0), y = gradient(0, 1);
        products[0][row][column] = x * x + y * y;
        products[1][row][column] = x * x - y * y;
        products[2][row][column] = 2 * x * y;
    });
    for_each<TILE_X, TALL>([&](int column, int row) {
#pragma unroll
        for (int part = 0; part < 3; part++) tensor[part][row][column] = smoothed(&products[part][row][column + REACH], 1);
    });
    for_each<TILE_X, TILE_Y>([&](int column, int row) {
        const int x = left + column, y = top + row;
        if (!grid.holds(x, y)) return;
        const float *own = &smooth[row + HALO][column + HALO], *taken = &removed[row + HALO][column + HALO];
        const float spread = fmaxf(job.noise.at(x, y).spread, job.least_spread);
        auto part = [&](int part) { return smoothed(&tensor[part][row + REACH][column], TILE_X); };
        const float energy = part(0), cosine = part(1), sine = part(2), aligned = sqrtf(cosine * cosine + sine * sine);
        const float strength = __fdividef(sqrtf(energy + ALIGNED * (aligned - energy)), spread);
        const float detail = __saturatef((strength - STRONG_FROM) * (1 / (STRONG - STRONG_FROM)));

        float restored = *own, low = 0, high = 0;
        if (job.restore > 0) {
            auto across = [&](int dy) { return taken[dy * PITCH - 1] + 2 * taken[dy * PITCH] + taken[dy * PITCH + 1]; };
            restored += job.restore / 16 * detail * (across(-1) + 2 * across(0) + across(1));
        }
#pragma unroll
        for (int tap = 0; tap < 9; tap++) {
            const float by = rise(own, tap % 3 - 1, tap / 3 - 1);
            low = fminf(low, by), high = fmaxf(high, by);
        }
        const float xx = rise(own, 1, 0) + rise(own, -1, 0), yy = rise(own, 0, 1) + rise(own, 0, -1);
        const float xy = (rise(own, 1, 1) + rise(own, -1, -1) - rise(own, 1, -1) - rise(own, -1, 1)) / 2;
        const float damped = energy + WEAK * WEAK * spread * spread;
        const float bend = __fdividef(aligned * (aligned * (xx + yy) + cosine * (xx - yy) + sine * xy), fmaxf(damped * damped, 1e-37f));
        const float steeper = fminf(fmaxf(-.5f * job.sharpen * bend, low), high), replaced = 1 - job.texture - job.extra * detail;
        job.change[y * grid.width + x] = *own == *own ? float2{replaced * restored + steeper, replaced} : float2{};
    });
}
