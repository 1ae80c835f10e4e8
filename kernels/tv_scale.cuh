// Gives a grid's samples one strength of noise for the TV flow. crates/engine/src/stages/tv/reference.rs defines it.
#pragma once
#include "local_noise.cuh"

// These mirror crates/engine/src/stages/tv/mod.rs.
constexpr float MID_GREY = 128.f, EVEN_SPREAD = 3.f;

struct Scaled {
    float grey;   // the sample as it is
    float level;  // as the flow takes it
    float unit;   // the grey levels in each of the flow's
};

// Mirrors `Scaling` in crates/engine/src/stages/tv/cuda.rs.
struct Scaling {
    Grid grid;
    NoiseMap noise;
    float* smooth;
    float least_spread;

    __device__ Scaled at(int x, int y) const {
        const Local local = noise.at(x, y);
        const float grey = grid.grey[grid.index(x, y)], unit = fmaxf(local.spread, least_spread) * (1 / EVEN_SPREAD);
        return {grey, fminf(fmaxf(MID_GREY + (grey - local.level) / unit, 1.f), 255.f), unit};
    }
};
