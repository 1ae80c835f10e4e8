// What the benchmarks' CUDA programs share.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(int status) {
    if (status) fprintf(stderr, "a call failed with status %d\n", status), exit(1);
}

template <class T = unsigned char> T* on_device(size_t bytes, const void* from = nullptr) {
    T* memory;
    check(cudaMalloc(&memory, bytes));
    if (from) check(cudaMemcpy(memory, from, bytes, cudaMemcpyHostToDevice));
    return memory;
}

inline unsigned char* pinned(size_t bytes) {
    unsigned char* memory;
    check(cudaMallocHost(&memory, bytes));
    return memory;
}

template <class Work> double median_us(Work work) {
    std::vector<double> times;
    for (int round = 0; round < 200; round++) {
        const auto start = std::chrono::steady_clock::now();
        work();
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}
