// Between a frame's own samples and a plane of grey levels. Mirrors src/frame/luma.rs.
#include "plane.cuh"

// Mirrors `DeviceSamples` in src/device/cuda/plane.rs.
struct Samples {
    u8* data;
    int pitch;  // in bytes
    int per_pixel, bytes_each, big_endian;
    float weights[4];  // each sample's share of luma; 0 for chroma and alpha
    Scale scale;

    __device__ u8* at(int x, int y, int i) const {
        return data + (u64)y * pitch + (x * per_pixel + i) * bytes_each;
    }
    __device__ float get(const u8* p) const {
        return bytes_each == 1 ? p[0] : p[big_endian] | p[1 - big_endian] << 8;
    }
    __device__ void set(u8* p, u32 value) const {
        p[big_endian] = value;
        if (bytes_each == 2) p[1 - big_endian] = value >> 8;
    }
    __device__ float grey(int x, int y) const {
        float luma = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (weights[i] > 0) luma += __fmul_rn(weights[i], get(at(x, y, i)));  // unfused, as on the CPU
        return scale.grey(luma);
    }
};

// Both kernels take one thread per pixel, and one row of blocks per row of pixels. A tall plane's
// rows of blocks go on in further layers.

extern "C" __global__ void luma_unpack(Samples samples, Plane plane) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.z * gridDim.y + blockIdx.y;
    if (x < plane.width && y < plane.height) ((float*)plane.data)[4 * y * plane.quads() + x] = samples.grey(x, y);
}

extern "C" __global__ void luma_pack(Samples samples, Plane plane) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.z * gridDim.y + blockIdx.y;
    if (x >= plane.width || y >= plane.height) return;
    const float change = ((const float*)plane.data)[4 * y * plane.quads() + x] - samples.grey(x, y);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        u8* p = samples.at(x, y, i);
        if (samples.weights[i] > 0) samples.set(p, samples.scale.moved(samples.get(p), change));
    }
}
