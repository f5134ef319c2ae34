#include <metal_stdlib>
using namespace metal;
#define PITCH 33
#include "helpers.h"
constant uint STEP [[function_constant(0)]];

[[kernel, required_threads_per_threadgroup(64, 1, 1)]]
void mirror(device float* data, uint lane [[thread_index_in_threadgroup]]) {
    threadgroup float tile[ROWS * PITCH];
    tile[place(lane)] = data[lane] * 2.0f;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    data[lane] = tile[place(MIRROR(lane))];
}

[[kernel, required_threads_per_threadgroup(64, 1, 1)]]
void rotate(device float* data, constant uint& n, uint lane [[thread_index_in_threadgroup]]) {
    threadgroup float row[64];
    for (uint k = 0; k < n; k += 64) {
        row[lane] = data[k + lane];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        data[k + lane] = row[(lane + 1) % 64];
    }
}
