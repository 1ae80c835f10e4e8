// The noise's strength from place to place on a grid. crates/engine/src/ops/local_noise/reference.rs defines it.
#pragma once
#include "grid.cuh"

constexpr int BLOCK = 8;  // mirrors crates/engine/src/ops/local_noise/mod.rs

struct Local {
    float level, spread;
};

// Mirrors `DeviceMap` in crates/engine/src/ops/local_noise/cuda.rs.
struct NoiseMap {
    float2* blocks;
    int width, height;

    // At a place of a lattice that has `step` of them to a block.
    __device__ Local at(int x, int y, int step = BLOCK) const {
        const Between across(x, step), down(y, step);
        Local local = {};
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            const float2 block = blocks[down.index(corner >> 1, height) * width + across.index(corner & 1, width)];
            const float share = across.weight(corner & 1) * down.weight(corner >> 1);
            local = {local.level + share * block.x, local.spread + share * block.y};
        }
        return local;
    }
};
