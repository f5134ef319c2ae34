__global__ void fill(float* data) {
    extern __shared__ float row[];
    row[threadIdx.y * 32 + threadIdx.x + SHIFT] = data[threadIdx.x * 64];
}
