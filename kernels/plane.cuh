// The plane that every stage reads and writes, four pixels at a time.
#pragma once
#include "basics.cuh"

// Four neighbours in a row. The first one's x is a multiple of 4.
struct alignas(16) Quad {
    float v[4];
    __device__ float& operator[](int i) { return v[i]; }
    __device__ float operator[](int i) const { return v[i]; }
};

// How samples map to grey levels 0..255. Mirrors `Scale` in crates/engine/src/frame/format.rs.
struct Scale {
    float black, gain, step, largest;

    __device__ float grey(float sample) const {
        return fminf(fmaxf((sample - black) * gain, 0.f), 255.f);
    }
    // A sample moves by the change in grey, so what a stage leaves alone keeps its bits.
    __device__ float moved(float sample, float change) const {
        return fminf(fmaxf(sample + floorf(change * step + .5f), 0.f), largest);
    }
};

// Mirrors `DevicePlane` in crates/engine/src/device/cuda/plane.rs. Rows are padded to whole quads.
struct Plane {
    u8* data;        // 8-bit luma, or grey levels as floats
    const u8* mask;  // 1 inside the region and 0 outside it; null when all is inside
    int width, height, is_float;
    Scale scale;
    int slices;  // each has a layer of the grid; 1 unless the file defines MANY_SLICES

    __device__ int quads() const { return (width + 3) >> 2; }
    // The row of `data` that is row y of this block's slice.
    __device__ int stacked(int y) const {
#ifdef MANY_SLICES
        y += blockIdx.z * height;
#endif
        return y;
    }
    __device__ bool holds(int quad, int y) const {
        return (u32)quad < (u32)quads() && (u32)y < (u32)height;
    }

    // One pixel within the frame.
    __device__ bool covers(int x, int y) const { return !mask || mask[4 * y * quads() + x]; }
    __device__ float grey(int x, int y) const {
        const int at = 4 * stacked(y) * quads() + x;
        return is_float ? ((const float*)data)[at] : scale.grey(data[at]);
    }

    // Bit i is set when pixel i of the quad is in the frame and in the region.
    __device__ u32 inside(int quad, int y) const {
        if (!holds(quad, y)) return 0;
        if (!mask) return 15u >> max(4 * quad + 4 - width, 0);
        return bits(((const u32*)mask)[y * quads() + quad]);
    }
    // Four of the mask's bytes as a bit each.
    static __device__ u32 bits(u32 bytes) { return (bytes * 0x01020408u) >> 24; }

    // Grey levels of ROWS quads, from row y down. The nearest quad stands in for one that is
    // beyond the frame, so that no load waits behind a branch.
    template <int ROWS> __device__ void load(int quad, int y, Quad (&grey)[ROWS]) const {
        quad = min(max(quad, 0), quads() - 1);
        auto at = [&](int row) { return stacked(min(max(y + row, 0), height - 1)) * quads() + quad; };
        if (is_float) {
#pragma unroll
            for (int row = 0; row < ROWS; row++) grey[row] = ((const Quad*)data)[at(row)];
            return;
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const u32 bytes = ((const u32*)data)[at(row)];
#pragma unroll
            for (int i = 0; i < 4; i++) grey[row][i] = scale.grey(byte(bytes, i));
        }
    }

    // Writes a quad of grey levels, unless it is beyond the frame. Bytes move from those at `base`.
    __device__ void store(int quad, int y, const Quad& grey, const u8* base) const {
        if (!holds(quad, y)) return;
        const int at = stacked(y) * quads() + quad;
        if (is_float) {
            ((Quad*)data)[at] = grey;
            return;
        }
        const u32 old = ((const u32*)base)[at];
        u32 bytes = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float sample = byte(old, i);
            bytes |= (u32)scale.moved(sample, grey[i] - scale.grey(sample)) << 8 * i;
        }
        ((u32*)data)[at] = bytes;
    }
    __device__ void store(int quad, int y, const Quad& grey) const { store(quad, y, grey, data); }

    // By way of the mantissa of 2^23: the conversion instruction shares a slow unit with rsqrt.
    static __device__ float byte(u32 bytes, int i) {
        return __uint_as_float(__byte_perm(bytes, 0x4B000000, 0x7440 + i)) - 8388608.f;
    }
};

// The whole level that a grey level counts as, where a stage must decide alike on every device.
__device__ inline float whole_level(float grey) { return floorf(grey + .5f); }
