// The edges' pixels, as the Hough transforms read them.
#pragma once
#include "plane.cuh"

// Mirrors `Point` in crates/engine/src/ops/edges/mod.rs.
struct alignas(8) Point {
    unsigned short x, y;
    u32 angle;
};

// In no particular order. Mirrors `DevicePoints` in crates/engine/src/ops/edges/cuda.rs.
struct Points {
    Point* list;
    u32* count;
};
