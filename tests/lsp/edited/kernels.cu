#define PITCH 33
#include "helpers.h"
constexpr int BLOCK = 64;

template <int STEP> __global__ void mirror(float* data, int n) {
    __shared__ float tile[ROWS * PITCH];
    const uint lane = threadIdx.x;
    float sum = 0.5f;
    for (int k = 0; k < n; k += BLOCK) {
        tile[place(lane) * STEP] = data[k + lane] * 2.0f;
        __syncthreads();
        sum += tile[place(MIRROR(lane)) * STEP];
        __syncthreads();
    }
    data[lane] = sum;
}

// lanewise: shape A=8,8 T=8,8
// lanewise: computes T[m,n] = A[n,m]
__global__ void transpose(const float* A, float* T) {
    __shared__ float square[8][8];
    const uint lane = threadIdx.x;
    square[lane / 8][lane % 8] = A[lane] * 1.0f;
    __syncthreads();
    T[lane] = square[lane % 8][lane / 8];
}

__global__ void spread(float* data) {
    __shared__ float wide[32][32];
    wide[threadIdx.x][0] = 3.0f;
    __syncwarp();
    data[threadIdx.x] = wide[MIRROR(threadIdx.x) % 32][0];
}

void launch(float* a, float* b, int n) {
    mirror<1><<<1, BLOCK>>>(a, n);
    transpose<<<1, BLOCK>>>(a, b);
    spread<<<1, 32>>>(a);
}
