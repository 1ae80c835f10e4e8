// The approximation of the TV flow. crates/engine/src/stages/tv/approximate/reference.rs defines it.
//
// A block takes its tile through all steps. Each step spoils one more ring of samples, so tiles overlap.
// also: MANY_JOBS
#include "tv_scale.cuh"

// These mirror crates/engine/src/stages/tv/approximate/.
constexpr float ONE = 64.f;
constexpr int CYCLE = 6, TILE_X = 64, TILE_Y = 48, THREADS_Y = 8, ROWS = TILE_Y / THREADS_Y;

struct Flux {
    short slope, loss, most_across, limit;

    template <bool LOOKS_ACROSS> __device__ int of(int along, int across) const {
        const int share = slope - (LOOKS_ACROSS ? min(abs(across), (int)most_across) * loss : 0);
        return min(max((along * share + (1 << 14)) >> 15, -limit), (int)limit);
    }
};

struct Job {
    Scaling scaling;
    Flux cycle[CYCLE];
    int cycles;
};

// With a ring that nothing writes to, and that only spoilt samples read.
using Tile = int[TILE_Y + 2][TILE_X + 2];

// A thread's samples, and their neighbours. Rows count from the one above its first.
struct Strip {
    int left[ROWS + 2], own[ROWS + 2], right[ROWS + 2];

    // Trades `u` with the rest of the block. The tile must not be one that it is still reading.
    __device__ Strip(Tile& tile, const int (&u)[ROWS]) {
        const int x = threadIdx.x + 1, top = threadIdx.y * ROWS;
#pragma unroll
        for (int row = 1; row <= ROWS; row++) tile[top + row][x] = own[row] = u[row - 1];
        __syncthreads();
        own[0] = tile[top][x], own[ROWS + 1] = tile[top + ROWS + 1][x];
#pragma unroll
        for (int row = 0; row < ROWS + 2; row++) left[row] = tile[top + row][x - 1], right[row] = tile[top + row][x + 1];
    }
};

// A bit for each row of a strip, where flux may pass.
struct Links {
    u32 left = 0, right = 0, down = 0;

    __device__ Links(const Strip& inside) {
#pragma unroll
        for (int row = 0; row <= ROWS; row++) {
            left |= (inside.own[row] & inside.left[row]) << row;
            right |= (inside.own[row] & inside.right[row]) << row;
            down |= (inside.own[row] & inside.own[row + 1]) << row;
        }
    }
};

template <bool LOOKS_ACROSS> __device__ void step(Flux flux, Links links, const Strip& old, int (&u)[ROWS]) {
    const auto &left = old.left, &own = old.own, &right = old.right;
    auto passing = [&](u32 link, int row, int along, int across) { return link >> row & 1 ? flux.of<LOOKS_ACROSS>(along, across) : 0; };
    auto downward = [&](int row) { return passing(links.down, row, own[row + 1] - own[row], right[row] - left[row]); };
#pragma unroll
    for (int row = 1; row <= ROWS; row++) {
        u[row - 1] += passing(links.right, row, right[row] - own[row], own[row + 1] - own[row - 1]);
        u[row - 1] -= passing(links.left, row, own[row] - left[row], left[row + 1] - left[row - 1]);
        u[row - 1] += downward(row) - downward(row - 1);
    }
}

KERNEL(tv_approximate, Job, __launch_bounds__(TILE_X * THREADS_Y, 2)) {
    __shared__ Tile tiles[2];
    const Grid& grid = job.scaling.grid;
    const int halo = CYCLE * job.cycles, first = threadIdx.y * ROWS;
    const int x = blockIdx.x * (TILE_X - 2 * halo) + threadIdx.x - halo, top = blockIdx.y * (TILE_Y - 2 * halo) + first - halo;
    for (int at = threadIdx.y * TILE_X + threadIdx.x; at < 2 * sizeof(Tile) / sizeof(int); at += TILE_X * THREADS_Y) (&tiles[0][0][0])[at] = 0;

    // The nearest sample stands in for one beyond the grid, so that no load waits behind a branch.
    int inside[ROWS], u[ROWS];
    float base[ROWS], unit[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const int near_x = min(max(x, 0), grid.width - 1), near_y = min(max(top + row, 0), grid.height - 1);
        const Scaled sample = job.scaling.at(near_x, near_y);
        inside[row] = grid.holds(x, top + row) & grid.mask[grid.index(near_x, near_y)];
        u[row] = inside[row] * __float2int_rn((sample.level - MID_GREY) * ONE);
        unit[row] = sample.unit * (1 / ONE), base[row] = fmaf(-u[row], unit[row], sample.grey);
    }
    __syncthreads();
    const Links links(Strip(tiles[1], inside));

    for (int cycle = 0; cycle < job.cycles; cycle++) {
#pragma unroll
        for (int index = 0; index < CYCLE; index++) {
            const Strip old(tiles[index % 2], u);
            if (job.cycle[index].loss) step<true>(job.cycle[index], links, old, u);
            else step<false>(job.cycle[index], links, old, u);
        }
    }

    if (threadIdx.x < halo || threadIdx.x >= TILE_X - halo) return;
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (first + row >= halo && first + row < TILE_Y - halo && grid.holds(x, top + row))
            job.scaling.smooth[grid.index(x, top + row)] = inside[row] ? fmaf(u[row], unit[row], base[row]) : 0.f;
}
