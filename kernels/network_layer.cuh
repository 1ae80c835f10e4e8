// A layer of a network, its tiles, and the threads that make one.
#pragma once
#include "basics.cuh"

// These mirror crates/engine/src/network/cuda/tiling.rs.
constexpr int TILE_X = 32, GROUP = 8, WARPS = 7;
constexpr int WORKERS = 32 * WARPS, HELD_X = TILE_X + 2;
// In units of 16 bytes: the weights of one tap from a group to a group, and a group's biases.
constexpr int TAP = 2 * GROUP, BIASES = TILE_X * GROUP / 4;
enum Source { FEATURES, SAME, HALVED, DOUBLED };

// Mirrors `DeviceLayer` in crates/engine/src/network/cuda/mod.rs. The features and the last result are stored by
// channel, row and column. Other results are stored by group, row, column and channel, in rows of whole tiles.
struct Layer {
    const float *last, *skip;
    const uint4* weights;
    float* result;
    int width, height, inputs, outputs;
    Source source;
    int tile_rows, tile_groups, warp_rows;
    int first_tile, first_band;

    __device__ int in_groups() const { return (u32)(inputs + GROUP - 1) / GROUP; }
    __device__ int out_groups() const { return (u32)(outputs + GROUP - 1) / GROUP; }
    __device__ int columns() const { return (u32)(width + TILE_X - 1) / TILE_X; }
    // For one group of outputs, with the biases.
    __device__ int weights_size() const { return in_groups() * 9 * TAP + BIASES; }
    // Between cells in shared memory. It is odd, so that eight cells in a row lie in different banks.
    __device__ int cell_stride() const { return 2 * in_groups() + 1; }
};

// The number of a tile's layer, its first cell, and its first group of outputs.
struct alignas(16) Tile {
    int layer, left, top, group;
};

// For small numbers, in a few instructions.
__device__ inline int quotient(int number, int by) { return __fdividef(number + .5f, by); }

// A block has WARPS of workers, and then one that leads them. They reach a barrier from different code, which
// __syncthreads() does not allow.
__device__ inline void sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }
