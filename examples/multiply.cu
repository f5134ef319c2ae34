// C = A * B on tensor cores, a warp for each 16x16 tile. All three are row-major, but one fragment says otherwise.
#include <mma.h>
using namespace nvcuda::wmma;

// lanewise: shape A=M,K B=K,N C=M,N
// lanewise: computes C[m,n] = A[m,k] * B[k,n]
__global__ void multiply(const half* A, const half* B, float* C, int M, int N, int K) {
    const int row = blockIdx.y * 16, column = blockIdx.x * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.0f);
    for (int k = 0; k < K; k += 16) {
        load_matrix_sync(a, A + row * K + k, K);
        load_matrix_sync(b, B + k * N + column, N);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(C + row * N + column, c, N, mem_row_major);
}

void launch(const half* A, const half* B, float* C) {
    const int M = 64, N = 96, K = 128;
    multiply<<<dim3(N / 16, M / 16), 32>>>(A, B, C, M, N, K);
}
