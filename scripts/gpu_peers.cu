// NPP's counterparts of our stages, and one of our kernels on each kind of host memory.
// scripts/bench_gpu.py builds and runs it. Usage: gpu_peers npp|memory FRAME EDGES, both raw 1920x1080 grey.
#include <npp.h>

#include <cstring>

#include "../kernels/window.cu"
#include "timing.cuh"

constexpr int W = 1920, H = 1080;

std::vector<u8> read_frame(const char* path) {
    std::vector<u8> frame(W * H);
    FILE* file = fopen(path, "rb");
    check(!file || fread(frame.data(), 1, W * H, file) != W * H);
    return frame;
}

// It ends each operation in the profile.
__global__ void end_of_operation() {}

void npp(const u8* frame, const u8* edges) {
    cudaDeviceProp card;
    check(cudaGetDeviceProperties(&card, 0));
    const NppStreamContext on = {0, 0, card.multiProcessorCount, card.maxThreadsPerMultiProcessor, card.maxThreadsPerBlock,
                                 card.sharedMemPerBlock, card.major, card.minor};
    const NppiSize size = {W, H};
    const NppiPoint corner = {0, 0};
    const NppiBorderType border = NPP_BORDER_REPLICATE;
    const NppPointPolar steps = {1, 1};  // a pixel and a degree
    u8* out = on_device(2 * W * H);
    int canny_bytes, hough_bytes;
    check(nppiFilterCannyBorderGetBufferSize(size, &canny_bytes));
    check(nppiFilterHoughLineGetBufferSize(size, steps, 10, &hough_bytes));
    float noise[1] = {.1f};
    auto end = [](NppStatus status) { check(status), end_of_operation<<<1, 1>>>(); };

    end(nppiFilterGaussBorder_8u_C1R_Ctx(frame, W, size, corner, out, W, size, NPP_MASK_SIZE_7_X_7, border, on));
    end(nppiGradientVectorSobelBorder_8u16s_C1R_Ctx(frame, W, size, corner, nullptr, 0, nullptr, 0, (Npp16s*)out, 2 * W, nullptr, 0,
                                                    size, NPP_MASK_SIZE_3_X_3, nppiNormL2, border, on));
    end(nppiFilterBilateralGaussBorder_8u_C1R_Ctx(frame, W, size, corner, out, W, size, 4, 1, 25 * 25, 3 * 3, border, on));
    end(nppiFilterWienerBorder_8u_C1R_Ctx(frame, W, size, corner, out, W, size, {5, 5}, {2, 2}, noise, border, on));
    end(nppiFilterCannyBorder_8u_C1R_Ctx(frame, W, size, corner, out, W, size, NPP_FILTER_SOBEL, NPP_MASK_SIZE_3_X_3, 200, 360,
                                         nppiNormL2, border, on_device(canny_bytes), on));
    end(nppiFilterHoughLine_8u32f_C1R_Ctx(edges, W, size, steps, 200, on_device<NppPointPolar>(80), 10, on_device<int>(4),
                                          on_device(hough_bytes), on));
    check(cudaDeviceSynchronize());
}

// The median time of our Gaussian from one host buffer to another.
void memory(const std::vector<u8>& frame) {
    std::vector<u8> pageable(frame), pageable_out(W * H);
    u8 *host = pinned(W * H), *host_out = pinned(W * H), *device = on_device(W * H), *device_out = on_device(W * H);
    memcpy(host, frame.data(), W * H);
    auto time = [](const char* name, u8* in, u8* out, u8* work, u8* work_out) {
        Separable job = {{{work, nullptr, W, H, 0, {0, 1, 1, 255}}, {work_out, nullptr, W, H, 0, {0, 1, 1, 255}}, work}, {3}};
        for (int tap = -3; tap <= 3; tap++) job.taps.weights[MOST_REACH + SPARE + tap] = expf(-.5f * tap * tap) / 2.506f;
        const double median = median_us([&] {
            if (work != in) check(cudaMemcpyAsync(work, in, W * H, cudaMemcpyDefault));
            gaussian<<<dim3(W / 120, (H + WARPS * ROWS - 1) / (WARPS * ROWS)), dim3(32, WARPS)>>>(job);
            if (work_out != out) check(cudaMemcpyAsync(out, work_out, W * H, cudaMemcpyDefault));
            check(cudaDeviceSynchronize());
        });
        printf("%s: %.0f µs\n", name, median);
    };
    time("pageable, copied", pageable.data(), pageable_out.data(), device, device_out);
    time("pinned, copied", host, host_out, device, device_out);
    time("mapped, zero-copy", host, host_out, host, host_out);
    time("copied in, written mapped", host, host_out, device, host_out);
}

int main(int count, char** arguments) {
    check(count != 4);
    const auto frame = read_frame(arguments[2]), edges = read_frame(arguments[3]);
    if (strcmp(arguments[1], "npp")) memory(frame);
    else npp(on_device(W * H, frame.data()), on_device(W * H, edges.data()));
}
