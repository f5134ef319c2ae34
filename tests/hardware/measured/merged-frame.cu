#include <cuda_fp16.h>
__global__ void measured(const float* in, float* out, int n) {
    __shared__ ELEMENT s[4352];
    const int t = threadIdx.x;
    float sum = 0;
    for (int i = t; i < 4352; i += 32) s[i] = (ELEMENT)in[i];
    __syncthreads();
    // The measured part.
    BODY
    __syncthreads();
    out[t] = sum + (float)s[n];
}
void launch(const float* in, float* out, int n) { measured<<<1, 32>>>(in, out, n); }
