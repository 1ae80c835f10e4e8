// The arithmetic of the TV flow, on rows of quads that a warp holds in registers.
// src/stage/tv/flow/reference.rs defines the scheme.
//
// Intensities here are (grey + 1) / 256. The scaling is exact, and it puts every value in (0, 1],
// where saturation, which costs no instruction, does the work of a clamp.
#pragma once
#include "grid_sum.cuh"

constexpr float UNIT = 1.f / 256;
constexpr float STEP = 0.075f, SOFTEN = 4.f, LAMBDA_MAX = 8.f;

__device__ inline float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

template <int ROWS> __device__ void load_intensity(const Plane& plane, int quad, int y, Quad (&f)[ROWS]) {
    plane.load(quad, y, f);
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int i = 0; i < 4; i++) f[row][i] = f[row][i] * UNIT + UNIT;
}

__device__ inline void store_intensity(const Plane& plane, int quad, int y, Quad u) {
#pragma unroll
    for (int i = 0; i < 4; i++) u[i] = u[i] * 256 - 1;
    plane.store(quad, y, u);
}

// Where flux may pass, as one bit per pixel and four bits per row. The edge of the frame and the
// edge of the region are the same thing here, so values beyond either never matter.
struct Links {
    u64 inside, right, down;

    template <int ROWS> static __device__ Links of(const Plane& plane, int quad, int y) {
        static_assert(ROWS <= 16, "four bits a row must fit in 64");
        constexpr u64 FIRSTS = 0x1111111111111111ull;
        u64 in = 0;
#pragma unroll
        for (int row = 0; row < ROWS; row++) in |= (u64)plane.inside(quad, y + row) << 4 * row;
        const u64 next = __shfl_down_sync(WHOLE_WARP, in, 1);
        return {in, in & ((in >> 1 & 7 * FIRSTS) | (next & FIRSTS) << 3), in & in >> 4};
    }
    __device__ Links without_first_row() const { return {inside >> 4, right >> 4, down >> 4}; }
};

// Adds a row's lit pixels to census[0], and their grey levels / 256 to census[1].
__device__ inline void count_lit(const Quad& f, u32 inside, float (&census)[2]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (inside >> i & 1 && f[i] > UNIT) {
            census[0] += 1;
            census[1] += f[i] - UNIT;
        }
    }
}

struct Scheme {
    float dt, delta, lambda_per_sum, lambda_max;

    __device__ Scheme(float sigma, const float (&census)[2]) {
        const float mean = 256 * census[1] / census[0] + 1, s = sigma * sqrtf(mean);
        dt = STEP * s * UNIT;
        delta = SOFTEN * dt * SOFTEN * dt;
        lambda_per_sum = 256 / (census[0] * sigma * sigma);
        lambda_max = LAMBDA_MAX * mean / s;
    }

    // dt times lambda.
    __device__ float pull(float sum) const { return dt * fminf(fmaxf(sum * lambda_per_sum, 0.f), lambda_max); }

    // along / sqrt(along^2 + minmod(p, q)^2 + delta). |p + q| exceeds the larger magnitude by the
    // smaller one when the signs agree, and falls short of it when they differ.
    __device__ float flux(float along, float p, float q) const {
        const float across = __saturatef(fabsf(p + q) - fmaxf(fabsf(p), fabsf(q)));
        return along * rsqrtf(fmaf(along, along, fmaf(across, across, delta)));
    }

    // Calls emit(row, k) for each row of u but the first and the last. k is wrong at the warp's
    // outermost pixel on either side.
    template <int ROWS, class Emit>
    __device__ void curvature(const Quad (&u)[ROWS], const Links& links, Emit emit) const {
        Quad up = {}, flux_up = {};
#pragma unroll
        for (int row = 0; row < ROWS - 1; row++) {
            const float beside = __shfl_down_sync(WHOLE_WARP, u[row][0], 1);
            Quad right, down, flux_right, flux_down, k;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int bit = 4 * row + i;
                right[i] = links.right >> bit & 1 ? (i < 3 ? u[row][i + 1] : beside) - u[row][i] : 0.f;
                down[i] = links.down >> bit & 1 ? u[row + 1][i] - u[row][i] : 0.f;
            }
            const float left = __shfl_up_sync(WHOLE_WARP, right[3], 1);
#pragma unroll
            for (int i = 0; i < 4; i++) flux_down[i] = flux(down[i], right[i], i ? right[i - 1] : left);
            if (row > 0) {
#pragma unroll
                for (int i = 0; i < 4; i++) flux_right[i] = flux(right[i], down[i], up[i]);
                const float flux_left = __shfl_up_sync(WHOLE_WARP, flux_right[3], 1);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    k[i] = (flux_right[i] - (i ? flux_right[i - 1] : flux_left)) + (flux_down[i] - flux_up[i]);
                emit(row, k);
            }
            up = down;
            flux_up = flux_down;
        }
    }

    static __device__ float add_lambda_terms(float sum, const Quad& u, const Quad& f, const Quad& k) {
#pragma unroll
        for (int i = 0; i < 4; i++) sum = fmaf(k[i] * u[i] * (u[i] - f[i]), reciprocal(u[i] + f[i]), sum);
        return sum;
    }

    // By how much a step with lambda = 0 would leave u above f.
    __device__ Quad excess(const Quad& u, const Quad& f, Quad k) const {
#pragma unroll
        for (int i = 0; i < 4; i++) k[i] = fmaf(dt, k[i], u[i] - f[i]);
        return k;
    }

    // The reference's step, rearranged: u = f + excess u^2 / (u^2 + pull (u + f)).
    static __device__ Quad advance(Quad u, const Quad& f, const Quad& excess, float pull) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float square = u[i] * u[i], kept = square * reciprocal(fmaf(pull, u[i] + f[i], square));
            u[i] = fmaxf(__saturatef(fmaf(kept, excess[i], f[i])), UNIT);
        }
        return u;
    }
};
