// Products on the tensor cores, of 32 cells by 16 terms by 8 outputs. A whole warp makes each call.
#pragma once
#include "basics.cuh"

// A lane's share of a matrix. Which share depends on the card.
template <class T> struct Fragment {
    T v[8];
};
#define EIGHT(KIND, F) KIND(F.v[0]), KIND(F.v[1]), KIND(F.v[2]), KIND(F.v[3]), KIND(F.v[4]), KIND(F.v[5]), KIND(F.v[6]), KIND(F.v[7])

__device__ inline u32 shared_address(const void* shared) { return (u32)__cvta_generic_to_shared(shared); }

// Halves, by cell and term. The cells are `stride` of those 16 bytes apart.
__device__ inline Fragment<u32> load_cells(const uint4* shared, int stride) {
    Fragment<u32> cells;
    asm volatile("wmma.load.a.sync.aligned.row.m32n8k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], %9;"
                 : EIGHT("=r", cells) : "r"(shared_address(shared)), "r"(8 * stride) : "memory");
    return cells;
}

// Halves, by term and output.
__device__ inline Fragment<u32> load_weights(const uint4* shared) {
    Fragment<u32> weights;
    asm volatile("wmma.load.b.sync.aligned.row.m32n8k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 8;"
                 : EIGHT("=r", weights) : "r"(shared_address(shared)) : "memory");
    return weights;
}

// By cell and output.
__device__ inline Fragment<float> load_sums(const uint4* shared) {
    Fragment<float> sums;
    asm volatile("wmma.load.c.sync.aligned.row.m32n8k16.shared.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 8;"
                 : EIGHT("=f", sums) : "r"(shared_address(shared)) : "memory");
    return sums;
}

__device__ inline void multiply_add(const Fragment<u32>& cells, const Fragment<u32>& weights, Fragment<float>& sums) {
    asm volatile("wmma.mma.sync.aligned.row.row.m32n8k16.f32.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11,%12,%13,%14,%15},"
                 "{%16,%17,%18,%19,%20,%21,%22,%23}, {%0,%1,%2,%3,%4,%5,%6,%7};"
                 : EIGHT("+f", sums) : EIGHT("r", cells), EIGHT("r", weights));
}

__device__ inline void store_by_cell(float* global, const Fragment<float>& sums) {
    asm volatile("wmma.store.d.sync.aligned.row.m32n8k16.global.f32 [%0], {%1,%2,%3,%4,%5,%6,%7,%8}, 8;"
                 :: "l"(__cvta_generic_to_global(global)), EIGHT("f", sums) : "memory");
}

// The outputs are `stride` floats apart.
__device__ inline void store_by_output(float* shared, int stride, const Fragment<float>& sums) {
    asm volatile("wmma.store.d.sync.aligned.col.m32n8k16.shared.f32 [%0], {%1,%2,%3,%4,%5,%6,%7,%8}, %9;"
                 :: "r"(shared_address(shared)), EIGHT("f", sums), "r"(stride) : "memory");
}

// Rounds two floats to halves, and leaves in them what that lost.
__device__ inline u32 take_halves(float& first, float& second) {
    u32 pair;
    float rounded[2];
    asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %3; cvt.rn.f16.f32 b, %4; mov.b32 %0, {a, b}; cvt.f32.f16 %1, a; cvt.f32.f16 %2, b; }"
        : "=r"(pair), "=f"(rounded[0]), "=f"(rounded[1]) : "f"(first), "f"(second));
    first -= rounded[0], second -= rounded[1];
    return pair;
}

// Eight terms: four floats as halves, and then what those lack. The sums have nearly a float's precision.
__device__ inline uint4 split(float4 v) {
    return {take_halves(v.x, v.y), take_halves(v.z, v.w), take_halves(v.x, v.y), take_halves(v.z, v.w)};
}
