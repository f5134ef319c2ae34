// Flash attention on tensor cores. A block takes 64 queries of one head, and each of its four warps 16 of them.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;

constexpr int WIDTH = 64, TILE = 64, PITCH = 72;

__global__ void attention(const half* Q, const half* K, const half* V, float* O, int length, float scale) {
    __shared__ __align__(32) half keys[TILE][PITCH], values[TILE][PITCH], weights[TILE][PITCH];
    __shared__ __align__(32) float scores[TILE][PITCH];
    const int first = threadIdx.x / 32 * 16, row = threadIdx.x / 2, start = threadIdx.x % 2 * 32;
    const size_t head = (size_t)blockIdx.y * length * WIDTH;

    fragment<matrix_a, 16, 16, 16, half, row_major> queries[WIDTH / 16], p;
    fragment<matrix_b, 16, 16, 16, half, col_major> key;
    fragment<matrix_b, 16, 16, 16, half, row_major> value;
    fragment<accumulator, 16, 16, 16, float> sum;
    for (int d = 0; d < WIDTH / 16; d++)
        load_matrix_sync(queries[d], Q + head + (blockIdx.x * TILE + first) * WIDTH + d * 16, WIDTH);

    float highest = -INFINITY, total = 0, out[32] = {};
    for (int j = 0; j < length; j += TILE) {
        __syncthreads();
        for (int i = threadIdx.x * 8; i < TILE * WIDTH; i += 128 * 8) {
            *(int4*)&keys[i / WIDTH][i % WIDTH] = *(const int4*)(K + head + j * WIDTH + i);
            *(int4*)&values[i / WIDTH][i % WIDTH] = *(const int4*)(V + head + j * WIDTH + i);
        }
        __syncthreads();
        for (int n = 0; n < TILE; n += 16) {
            fill_fragment(sum, 0.0f);
            for (int d = 0; d < WIDTH / 16; d++) {
                load_matrix_sync(key, &keys[n][d * 16], PITCH);
                mma_sync(sum, queries[d], key, sum);
            }
            store_matrix_sync(&scores[first][n], sum, PITCH, mem_row_major);
        }
        __syncwarp();

        float next = highest, added = 0;
        for (int c = 0; c < 32; c++) next = fmaxf(next, scores[row][start + c] * scale);
        next = fmaxf(next, __shfl_xor_sync(~0u, next, 1));
        for (int c = 0; c < 32; c++) {
            const float weight = __expf(scores[row][start + c] * scale - next);
            weights[row][start + c] = __float2half(weight);
            added += weight;
        }
        const float decay = __expf(highest - next);
        total = total * decay + added + __shfl_xor_sync(~0u, added, 1);
        highest = next;
        __syncwarp();

        for (int d = 0; d < WIDTH; d += 16) {
            fill_fragment(sum, 0.0f);
            for (int n = 0; n < TILE; n += 16) {
                load_matrix_sync(p, &weights[first][n], PITCH);
                load_matrix_sync(value, &values[n][d], PITCH);
                mma_sync(sum, p, value, sum);
            }
            store_matrix_sync(&scores[first][d], sum, PITCH, mem_row_major);
        }
        __syncwarp();
        for (int c = 0; c < 32; c++) out[c] = out[c] * decay + scores[row][start + c];
    }
    for (int c = 0; c < 32; c++) O[head + (blockIdx.x * TILE + row) * WIDTH + start + c] = out[c] / total;
}
