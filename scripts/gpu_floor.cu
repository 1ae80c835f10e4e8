// Two baselines for one size of frame, in µs from host to host: the bus alone, and plain TV kernels in a
// CUDA graph. They are for timing only; the constants are not the product's.
// scripts/bench_tv.py builds and runs it. Usage: gpu_floor WIDTH HEIGHT
#include "timing.cuh"

constexpr int ITERATIONS = 15, BLOCK = 256;

__device__ float flux(float along, float p, float q) {
    const float across = p * q > 0 ? fminf(fabsf(p), fabsf(q)) : 0;
    return along * rsqrtf(along * along + across * across + 1e-2f);
}

__global__ void load(const unsigned char* bytes, float* f, float* u, int count) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < count) f[i] = u[i] = bytes[i] + 1.f;
}

__global__ void curvature(const float* u, const float* f, float* k, float* sum, int width, int height) {
    const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, i = y * width + x;
    auto at = [&](int dx, int dy) { return u[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)]; };
    float term = 0;
    if (x < width && y < height) {
        const float own = at(0, 0), left = at(-1, 0), right = at(1, 0), up = at(0, -1), down = at(0, 1);
        const float value = flux(right - own, down - own, own - up) - flux(own - left, at(-1, 1) - left, left - at(-1, -1)) +
                            flux(down - own, right - own, own - left) - flux(own - up, at(1, -1) - up, up - at(-1, -1));
        k[i] = value;
        term = value * own * (own - f[i]) / (own + f[i]);
    }
    for (int lanes = 16; lanes; lanes >>= 1) term += __shfl_down_sync(~0u, term, lanes);
    __shared__ float shares[8];
    if (threadIdx.x == 0) shares[threadIdx.y] = term;
    __syncthreads();
    if (threadIdx.x || threadIdx.y) return;
    for (int row = 1; row < 8; row++) term += shares[row];
    atomicAdd(sum, term);
}

__global__ void step(float* u, const float* f, const float* k, const float* sum, int count) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= count) return;
    const float lambda = fminf(fmaxf(*sum / count, 0), 5), ratio = f[i] / u[i];
    u[i] = fmaxf(u[i] + k[i] + lambda * (ratio * ratio - 1), 1.f);
}

__global__ void store(const float* u, unsigned char* bytes, int count) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < count) bytes[i] = fminf(fmaxf(u[i] - .5f, 0), 255);
}

int main(int given, char** arguments) {
    check(given != 3);
    const int width = atoi(arguments[1]), height = atoi(arguments[2]), count = width * height;
    const int blocks = (count + BLOCK - 1) / BLOCK;
    unsigned char *in = pinned(count), *out = pinned(count), *bytes = on_device(count);
    float *f = on_device<float>(4 * count), *u = on_device<float>(4 * count), *k = on_device<float>(4 * count);
    float* sums = on_device<float>(4 * ITERATIONS);
    for (int i = 0; i < count; i++) in[i] = 60 + rand() % 100;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    auto copy = [&](void* to, const void* from) { check(cudaMemcpyAsync(to, from, count, cudaMemcpyDefault, stream)); };

    const double bus = median_us([&] { copy(bytes, in), copy(out, bytes), check(cudaStreamSynchronize(stream)); });

    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    copy(bytes, in);
    check(cudaMemsetAsync(sums, 0, 4 * ITERATIONS, stream));
    load<<<blocks, BLOCK, 0, stream>>>(bytes, f, u, count);
    for (int i = 0; i < ITERATIONS; i++) {
        curvature<<<dim3((width + 31) / 32, (height + 7) / 8), dim3(32, 8), 0, stream>>>(u, f, k, sums + i, width, height);
        step<<<blocks, BLOCK, 0, stream>>>(u, f, k, sums + i, count);
    }
    store<<<blocks, BLOCK, 0, stream>>>(u, bytes, count);
    copy(out, bytes);
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    check(cudaStreamEndCapture(stream, &graph)), check(cudaGraphInstantiate(&ready, graph, 0));
    printf("%.1f %.1f\n", bus, median_us([&] { check(cudaGraphLaunch(ready, stream)), check(cudaStreamSynchronize(stream)); }));
}
