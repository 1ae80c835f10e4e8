// The TV flow for frames that fit in the card's registers.
//
// Each warp keeps its one tile, and a ring of pixels around it, from the first iteration to the last.
// Tiles trade the excess along their borders while they wait for lambda's sum. Each then advances the
// ring itself, which saves a second barrier.
#pragma once
#include "tv_tile.cuh"

// The trade. Rows count from the ring's top here.
//
// It needs no fence. A quad travels as two words of 64 bits, each of which PTX promises to move whole.
// The lowest bit of each is a stamp that tells it from the word that lay there before, and its reader
// waits for both.
template <int ROWS> class Borders {
    const bool owner, borrower, on_side, has_above, has_below;
    Quad* ring;     // the ring's top in this iteration's plane
    int to_other;   // and the way to the other plane
    u32 count = 2;  // of iterations; its bit 1 is the stamp

    __device__ bool sends(int row) const { return row == 1 || row == ROWS ? owner : on_side; }
    __device__ bool receives(int row) const { return row == 0 ? has_above : row > ROWS ? has_below : borrower; }
    __device__ u32 stamp() const { return count >> 1 & 1; }

public:
    // Stamps both planes as stale. An ordered barrier must follow.
    __device__ Borders(const Tile& tile)
        : owner(tile.owner),
          borrower(tile.borrower),
          on_side(owner && (lane() == 1 || lane() == TILE_QUADS)),
          has_above((owner || borrower) && tile.y > 0),
          has_below((owner || borrower) && tile.y + ROWS < tile.job.plane.height),
          ring(tile.scratch(0) - 32),
          to_other(tile.scratch(1) - tile.scratch(0)) {
#pragma unroll
        for (int row = 1; row <= ROWS; row++)
            if (sends(row)) ring[32 * row] = ring[32 * row + to_other] = {};
    }

    // The tile keeps the stamp too, so that its neighbour's copy of a pixel stays exact.
    __device__ void send(int row, Quad& e) const {
#pragma unroll
        for (int i = 0; i < 4; i += 2) e[i] = __uint_as_float(__float_as_uint(e[i]) & ~1u | stamp());
        if (sends(row))
            asm volatile("{ .reg .b64 a, b; mov.b64 a, {%1, %2}; mov.b64 b, {%3, %4};"
                         "st.relaxed.gpu.global.v2.b64 [%0], {a, b}; }" ::"l"(ring + 32 * row),
                         "f"(e[0]), "f"(e[1]), "f"(e[2]), "f"(e[3]));
    }

    // Fills the ring, or returns false if some of it has not been sent yet.
    __device__ bool receive(Quad (&excess)[ROWS + 2]) const {
        excess[0] = excess[ROWS + 1] = {__uint_as_float(stamp()), 0, __uint_as_float(stamp())};
#pragma unroll
        for (int row = 0; row < ROWS + 2; row++) {
            Quad& e = excess[row];
            if (receives(row))
                asm volatile("{ .reg .b64 a, b; ld.relaxed.gpu.global.v2.b64 {a, b}, [%4];"
                             "mov.b64 {%0, %1}, a; mov.b64 {%2, %3}, b; }"
                             : "=f"(e[0]), "=f"(e[1]), "=f"(e[2]), "=f"(e[3])
                             : "l"(ring + 32 * row));
        }
        u32 stale = 0;
#pragma unroll
        for (const Quad& e : excess)  // stale |= e ^ stamp, which the compiler would spell in three instructions
            asm("lop3.b32 %0, %0, %1, %3, 0xF6; lop3.b32 %0, %0, %2, %3, 0xF6;"
                : "+r"(stale) : "r"(__float_as_uint(e[0])), "r"(__float_as_uint(e[2])), "r"(stamp()));
        return !(stale & 1);
    }

    __device__ void next_iteration() { ring += to_other, to_other = -to_other, count++; }
};

// Rows from the ring's top. All loads are under way before the first is needed.
template <class Samples, int ROWS> __device__ void load_rows(const Tile& tile, Quad (&f)[ROWS]) {
    Samples samples[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++) samples[row] = tile.fetch<Samples>(row - 1);
#pragma unroll
    for (int row = 0; row < ROWS; row++) f[row] = tile.intensity(samples[row]);
}

template <class Samples, int ROWS> __device__ void store_rows(const Tile& tile, const Quad (&u)[ROWS], const Quad* f) {
    Samples samples[ROWS - 2];
#pragma unroll
    for (int row = 0; row < ROWS - 2; row++) samples[row] = tile.fetch<Samples>(row);
#pragma unroll
    for (int row = 0; row < ROWS - 2; row++) tile.store(row, u[row + 1], f[32 * (row + 1)], samples[row]);
}

template <int ROWS> __device__ void resident(const Job& job) {
    extern __shared__ Quad shared_quads[];
    Quad* f = shared_quads + (threadIdx.x >> 5) * 32 * (ROWS + 2) + lane();  // row r is f[32 * r]
    const Tile tile(job, warp_in_grid());
    Borders<ROWS> borders(tile);

    Quad u[ROWS + 2];
    u32 inside[ROWS + 2], links[ROWS / 4 + 1] = {};  // a byte for each row but the last
#pragma unroll
    for (int row = 0; row < ROWS + 2; row++) inside[row] = tile.inside(row - 1);
    if (job.plane.is_float) load_rows<Quad>(tile, u);
    else load_rows<u32>(tile, u);
    float census[2] = {};
#pragma unroll
    for (int row = 0; row < ROWS + 2; row++) {
        f[32 * row] = u[row];
        if (row <= ROWS) links[row / 4] |= links_of(inside[row], inside[row + 1]) << row % 4 * 8;
        if (row >= 1 && row <= ROWS) count_lit(u[row], tile.owner ? inside[row] : 0, census);
    }
    if (!job.take_census(census)) return;
    const Scheme scheme(job.sigma, census);

    for (int iteration = 0; iteration < job.iterations; iteration++) {
        // Keeps the compiler from unpacking every link into a register of its own before the loop.
#pragma unroll
        for (u32& word : links) asm volatile("" : "+r"(word));
        Quad excess[ROWS + 2];
        float sum[1] = {};
        Scheme::Above above;
        scheme.curvature<true>(above, u[0], u[1], links[0]);
#pragma unroll
        for (int row = 1; row <= ROWS; row++) {
            const Quad input = f[32 * row], k = scheme.curvature(above, u[row], u[row + 1], links[row / 4] >> row % 4 * 8);
            excess[row] = scheme.excess(u[row], input, k);
            borders.send(row, excess[row]);
            sum[0] = Scheme::add_lambda_terms(sum[0], u[row], input, k);
        }
        if (!tile.owner) sum[0] = 0;
        unordered_grid_sum(sum, job.tally(iteration), [&] { return borders.receive(excess); });
        borders.next_iteration();
        const float pull = scheme.pull(sum[0]);
#pragma unroll
        for (int row = 0; row < ROWS + 2; row++) u[row] = Scheme::advance(u[row], f[32 * row], excess[row], pull);
    }
    if (job.plane.is_float) store_rows<Quad>(tile, u, f);
    else store_rows<u32>(tile, u, f);
}
