// A warp reads a column of the tile, and all 32 of its words lie in one bank.
constexpr int TILE = 32;

__global__ void transpose(const float* in, float* out, int n) {
    __shared__ float tile[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int column = blockIdx.x * TILE, row = blockIdx.y * TILE;

    tile[y][x] = in[(row + y) * n + column + x];
    __syncthreads();
    out[(column + y) * n + row + x] = tile[x][y];
}

void launch(const float* in, float* out, int n) {
    transpose<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(in, out, n);
}
