#include <mma.h>
#include <type_traits>

#include "probe.cuh"

using namespace nvcuda;

#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"
#define B1 "{%8}"
#define B2 "{%8, %9}"
#define C2 "{%0, %1}"
#define C4 "{%0, %1, %2, %3}"
#define MMA(T, kind, text, A, B, C) { \
  T d[4] = {(T) ((15 + t % 4) << 10), 0, 2, 3}; \
  asm("mma.sync.aligned." text " " C ", " A ", " B ", " C ";" \
      : "+" kind(d[0]), "+" kind(d[1]), "+" kind(d[2]), "+" kind(d[3]) \
      : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5])); \
  for (int i = 0; i < 4; i++) EXACT(d[i]) \
}

// Small integers, whose sums are exact in any order.
template <class T> __device__ void fill(uint32_t (&r)[6], const uint32_t* words) {
  constexpr int COUNT = 24 / sizeof(T);
  T items[COUNT];
  for (int i = 0; i < COUNT; i++) items[i] = T((float) (words[threadIdx.x + 8 * i] % 7) - 3);
  memcpy(r, items, 24);
}

PROBE(mma_shapes, 32) {
  BEGIN
  uint32_t r[6] = {a, b, c, a ^ b, b + c, c * a};
  MMA(int, "r", "m8n8k16.row.col.s32.s8.s8.s32", A1, B1, C2)
  MMA(int, "r", "m16n8k16.row.col.s32.u8.s8.s32", A2, B1, C4)
  MMA(int, "r", "m16n8k32.row.col.satfinite.s32.s8.u8.s32", A4, B2, C4)
  MMA(int, "r", "m8n8k32.row.col.s32.s4.s4.s32", A1, B1, C2)
  MMA(int, "r", "m16n8k32.row.col.s32.u4.s4.s32", A2, B1, C4)
  MMA(int, "r", "m16n8k64.row.col.s32.s4.u4.s32", A4, B2, C4)
  fill<half>(r, words);
  MMA(float, "f", "m16n8k8.row.col.f32.f16.f16.f32", A2, B1, C4)
  MMA(float, "f", "m16n8k16.row.col.f32.f16.f16.f32", A4, B2, C4)
  MMA(uint32_t, "r", "m16n8k16.row.col.f16.f16.f16.f16", A4, B2, C2)
  fill<nv_bfloat16>(r, words);
  MMA(float, "f", "m16n8k8.row.col.f32.bf16.bf16.f32", A2, B1, C4)
  MMA(float, "f", "m16n8k16.row.col.f32.bf16.bf16.f32", A4, B2, C4)
  fill<__nv_fp8_e4m3>(r, words);
  MMA(float, "f", "m16n8k32.row.col.f32.e4m3.e4m3.f32", A4, B2, C4)
  fill<__nv_fp8_e5m2>(r, words);
  MMA(float, "f", "m16n8k32.row.col.f32.e5m2.e5m2.f32", A4, B2, C4)
  fill<float>(r, words);
  for (int i = 0; i < 6; i++) r[i] |= r[i] << 1 ? a & 0x1FFF : 0;  // Bits that tf32 lacks.
  MMA(float, "f", "m16n8k4.row.col.f32.tf32.tf32.f32", A2, B1, C4)
  MMA(float, "f", "m16n8k8.row.col.f32.tf32.tf32.f32", A4, B2, C4)
  double d[2] = {1.0 * t, 2};
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(d[0]), "+d"(d[1]) : "d"(a % 999 * 1.0), "d"(b % 999 * 1.0));
  EXACT(d[0]) EXACT(d[1])
}

template <int M, int N, int K, class In, class Held, class Sum> __device__ void product(Rows& rows, const uint32_t* words) {
  __shared__ __align__(32) Held left[M * K];
  __shared__ __align__(32) Held right[K * N];
  __shared__ __align__(32) Sum sums[M * N];
  for (int i = threadIdx.x; i < M * K; i += 32) left[i] = Held((float) (words[i % 384] % 7));
  for (int i = threadIdx.x; i < K * N; i += 32) right[i] = Held((float) (words[i % 383] % 5) - 2 * !std::is_same_v<In, uint8_t>);
  __syncwarp();
  wmma::fragment<wmma::matrix_a, M, N, K, In, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, M, N, K, In, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> c;
  wmma::fill_fragment(c, Sum(1));
  wmma::load_matrix_sync(a, left, K);
  wmma::load_matrix_sync(b, right, K);
  if constexpr (std::is_same_v<Held, float>)
    for (int i = 0; i < a.num_elements; i++) a.x[i] = wmma::__float_to_tf32(a.x[i] * 1.0007f);
  wmma::mma_sync(c, a, b, c);
  for (int i = 0; i < c.num_elements; i++) c.x[i] = c.x[i] + c.x[i];
  wmma::store_matrix_sync(sums, c, M, wmma::mem_col_major);
  __syncwarp();
  for (int i = threadIdx.x; i < M * N; i += 32) EXACT(sums[i])
}

PROBE(wmma_types, 32) {
  BEGIN
  product<16, 16, 16, half, half, half>(rows, words);
  product<8, 32, 16, half, half, float>(rows, words);
  product<32, 8, 16, nv_bfloat16, nv_bfloat16, float>(rows, words);
  product<16, 16, 16, int8_t, int8_t, int>(rows, words);
  product<32, 8, 16, uint8_t, uint8_t, int>(rows, words);
  product<16, 16, 8, wmma::precision::tf32, float, float>(rows, words);
  product<8, 8, 4, double, double, double>(rows, words);
}
