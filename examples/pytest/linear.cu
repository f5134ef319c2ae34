// Y = relu(scale * X * W^T) on tensor cores. X is M x K, W is N x K, and each size is a multiple of 16.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

__global__ void linear(const half* X, const half* W, float* Y, int N, int K, float scale) {
    const int row = blockIdx.y * 16, column = blockIdx.x * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> w;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> y;
    wmma::fill_fragment(y, 0.0f);
    for (int k = 0; k < K; k += 16) {
        wmma::load_matrix_sync(x, X + row * K + k, K);
        wmma::load_matrix_sync(w, W + column * K + k, K);
        wmma::mma_sync(y, x, w, y);
    }
    for (int i = 0; i < y.num_elements; ++i) y.x[i] = y.x[i] > 0 ? scale * y.x[i] : 0.0f;
    wmma::store_matrix_sync(Y + row * N + column, y, N, wmma::mem_row_major);
}
