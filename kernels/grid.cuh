// A grid with about one sample for each grain of speckle. crates/engine/src/ops/grid/reference.rs defines it.
#pragma once
#include "plane.cuh"

// Mirrors `DeviceGrid` in crates/engine/src/ops/grid/cuda.rs. Every array on the grid is laid out as a `Plane`
// of floats is, and is zero outside the region.
struct Grid {
    float* grey;  // the mean of each sample's pixels
    u8* mask;
    int width, height, step_x, step_y;

    __device__ int pitch() const { return (width + 3) & ~3; }
    __device__ int index(int x, int y) const { return y * pitch() + x; }
    __device__ bool holds(int x, int y) const { return (u32)x < (u32)width && (u32)y < (u32)height; }
    __device__ bool inside(int x, int y) const { return holds(x, y) && mask[index(x, y)]; }
    __device__ float at(const float* values, int x, int y) const { return holds(x, y) ? values[index(x, y)] : 0.f; }
};

// Where a pixel lies between samples that are `step` pixels apart.
struct Between {
    int first;
    float share;  // of the second

    __device__ Between(int pixel, int step) {
        const float place = __fdividef(pixel + .5f, step) + .5f;
        first = (int)place - 1;
        share = place - (int)place;
    }
    // The nearest of `count` stands in for a sample beyond them.
    __device__ int index(int which, int count) const { return min(max(first + which, 0), count - 1); }
    __device__ float weight(int which) const { return which ? share : 1 - share; }
};
