#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#include "probe.glsl"
#define M(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, gl_MatrixUse##use>
#define SUMS(rows, columns) M(float, rows, columns, Accumulator)
#define STORE(matrix) coopMatStore(matrix, reals, ROW, 32, gl_CooperativeMatrixLayoutRowMajor)
#define STORE_WORDS(matrix) coopMatStore(matrix, words, ROW, 16, gl_CooperativeMatrixLayoutColumnMajor)
shared float table[16];

float larger(const in float one, const in float other) { return max(one, other); }
float sum(const in float one, const in float other) { return one + other; }
float masked(const in uint row, const in uint column, const in float value, const in float other, const in uint edge) {
  if (row + column > edge) return other;
  for (uint i = 0; i < row % 3; i++) if (value > i) return table[column % 16];
  return value * 2;
}
float written(const in uint row, const in uint column, const in float value, const in uint at) {
  if (column < 20) reals[at + column * 16 + row] = value;
  return value;
}

void main() {
  M(float16_t, 16, 16, A) a;
  M(float16_t, 16, 16, B) b;
  SUMS(16, 16) c[2];
  c[0] = SUMS(16, 16)(1.5), c[1] = SUMS(16, 16)(x[0]);
  coopMatLoad(a, h, 8, 24, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(b, h, 512, 16, gl_CooperativeMatrixLayoutColumnMajor);
  for (int i = 0; i < 3; i++) c[i & 1] = coopMatMulAdd(a, b, c[i & 1]);
  STORE(c[0]);
  STORE(-c[0] * c[1] / SUMS(16, 16)(4) + c[1] * 0.5 - c[0]);
  for (int i = 0; i < c[1].length(); i++) if (c[1][i] < 0) c[1][i] = exp(c[1][i] / 64);
  STORE(c[1]);
  STORE(coopMatMulAdd(M(float16_t, 16, 16, A)(c[0]), b, SUMS(16, 16)(0)));
  coopMatTransposeNV(b, M(float16_t, 16, 16, Accumulator)(c[0]));
  STORE(coopMatMulAdd(a, b, SUMS(16, 16)(0)));

  M(int8_t, 16, 32, A) signed_a;
  M(int8_t, 32, 16, B) signed_b;
  M(uint8_t, 16, 32, A) unsigned_a;
  M(uint8_t, 32, 16, B) unsigned_b;
  coopMatLoad(signed_a, w, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(signed_b, w, 128, 8, gl_CooperativeMatrixLayoutColumnMajor);
  coopMatLoad(unsigned_a, w, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(unsigned_b, w, 128, 4, gl_CooperativeMatrixLayoutRowMajor);
  M(int, 16, 16, Accumulator) whole = coopMatMulAdd(signed_a, signed_b, M(int, 16, 16, Accumulator)(-7));
  STORE_WORDS(whole / M(int, 16, 16, Accumulator)(3));
  STORE_WORDS(coopMatMulAdd(unsigned_a, unsigned_b, M(uint, 16, 16, Accumulator)(whole)));
  STORE(SUMS(16, 16)(whole));
  STORE_WORDS(M(int, 16, 16, Accumulator)(c[0]));

  SUMS(16, 32) wide, result;
  SUMS(16, 16) square;
  coopMatLoad(wide, x, 0, 32, gl_CooperativeMatrixLayoutRowMajor);
  coopMatReduceNV(square, wide, gl_CooperativeMatrixReduceRowNV, larger);
  STORE(square);
  coopMatReduceNV(result, wide, gl_CooperativeMatrixReduceColumnNV, sum);
  STORE(result);
  coopMatReduceNV(square, wide, gl_CooperativeMatrixReduceRowAndColumnNV, sum);
  STORE(square);
  SUMS(32, 32) large;
  coopMatLoad(large, x, 0, 32, gl_CooperativeMatrixLayoutRowMajor);
  coopMatReduceNV(square, large, gl_CooperativeMatrixReduce2x2NV, larger);
  STORE(square);
  SUMS(16, 48) ragged;
  coopMatLoad(ragged, x, 0, 48, gl_CooperativeMatrixLayoutRowMajor);
  coopMatReduceNV(square, ragged, gl_CooperativeMatrixReduceRowNV, sum);
  STORE(square);
  if (lane < 16) table[lane] = 100 + lane;
  barrier();
  coopMatPerElementNV(result, wide, masked, result, 20 + w[0] % 8);
  STORE(result);
  coopMatPerElementNV(result, wide, written, uint(ROW));
}
