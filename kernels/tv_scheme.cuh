// The arithmetic of the TV flow, on rows of quads that a warp holds in registers.
// crates/engine/src/stages/tv/flow/reference.rs defines the scheme.
//
// Intensities here are (grey + 1) / 256. The scaling is exact, and it puts every value in (0, 1],
// where saturation, which costs no instruction, does the work of a clamp.
#pragma once
#include "plane.cuh"

constexpr float UNIT = 1.f / 256;
constexpr float STEP = 0.075f, SOFTEN = 4.f, LAMBDA_MAX = 8.f;

__device__ inline float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Where flux may pass from a quad: bit i is for pixel i and the one on its right, and bit 4 + i for it and
// the one below. The edge of the frame and the edge of the region are the same thing here, so values
// beyond either never matter.
__device__ inline u32 links_of(u32 inside, u32 inside_below) {
    return inside & (inside >> 1 | __shfl_down_sync(WHOLE_WARP, inside, 1) << 3) | (inside & inside_below) << 4;
}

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

    // What the curvature of a row needs from the row above it.
    struct Above {
        Quad down, flux_down;
    };

    // The curvature of row `u`, which is wrong at the warp's outermost pixel on either side. Rows come
    // from the top down, and the FIRST only sets `above`.
    template <bool FIRST = false>
    __device__ Quad curvature(Above& above, const Quad& u, const Quad& below, u32 links) const {
        const float beside = __shfl_down_sync(WHOLE_WARP, u[0], 1);
        Quad right, down, flux_right, flux_down, k = {};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            right[i] = links & 1 << i ? (i < 3 ? u[i + 1] : beside) - u[i] : 0.f;
            down[i] = links & 16 << i ? below[i] - u[i] : 0.f;
        }
        const float left = __shfl_up_sync(WHOLE_WARP, right[3], 1);
#pragma unroll
        for (int i = 0; i < 4; i++) flux_down[i] = flux(down[i], right[i], i ? right[i - 1] : left);
        if (!FIRST) {
#pragma unroll
            for (int i = 0; i < 4; i++) flux_right[i] = flux(right[i], down[i], above.down[i]);
            const float flux_left = __shfl_up_sync(WHOLE_WARP, flux_right[3], 1);
#pragma unroll
            for (int i = 0; i < 4; i++)
                k[i] = (flux_right[i] - (i ? flux_right[i - 1] : flux_left)) + (flux_down[i] - above.flux_down[i]);
        }
        above = {down, flux_down};
        return k;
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
