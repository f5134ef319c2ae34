#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#define LANES 128
#include "probe.glsl"
#define M(type, use) coopmat<type, gl_ScopeWorkgroup, 32, 32, gl_MatrixUse##use>
#define STORE(matrix) coopMatStore(matrix, reals, ROW, 32, gl_CooperativeMatrixLayoutRowMajor)
#define MODE(name) gl_CooperativeMatrixClampMode##name##NV
#define EDGES(name) sliceTensorLayoutNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, MODE(name)), 11, 20), -5, 32, -7, 32)
layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer Block { uint16_t scale; uint8_t nibbles[4]; };

float16_t decode(const in Block block, const in uint at[2], const in uint within[2]) {
  uint nibble = uint(block.nibbles[within[1] / 2]) >> 4 * (within[1] & 1) & 15;
  return float16_t(int(nibble) - 8) * float16_t(block.scale & 3) + float16_t(at[0] % 2 + at[1]);
}

void main() {
  M(float, Accumulator) m = M(float, Accumulator)(9);
  tensorLayoutNV<2> plain = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 50, 60);
  plain = setTensorLayoutStrideNV(plain, 70, 1);
  coopMatLoadTensorNV(m, x, 4, sliceTensorLayoutNV(sliceTensorLayoutNV(plain, 1, 40, 2, 40), w[0] % 8, 32, 3, 32));
  STORE(m);
  coopMatLoadTensorNV(m, x, 0, setTensorLayoutClampValueNV(EDGES(Constant), floatBitsToUint(x[5])));
  STORE(m);
  coopMatLoadTensorNV(m, x, 0, EDGES(ClampToEdge));
  STORE(m);
  coopMatLoadTensorNV(m, x, 0, EDGES(Repeat));
  STORE(m);
  coopMatLoadTensorNV(m, x, 0, EDGES(MirrorRepeat));
  STORE(m);
  coopMatStoreTensorNV(m, reals, ROW, EDGES(ClampToEdge));
  tensorViewNV<2, false, 1, 0> turned = createTensorViewNV(2, false, 1, 0);
  coopMatLoadTensorNV(m, x, 0, sliceTensorLayoutNV(plain, 2, 32, 9, 32), turned);
  STORE(m);
  coopMatStoreTensorNV(m, reals, ROW, EDGES(Constant), turned);
  coopMatLoadTensorNV(m, x, 0, sliceTensorLayoutNV(plain, 0, 10, 0, 12), setTensorViewClipNV(createTensorViewNV(2), 3, 10, 5, 12));
  STORE(m);
  tensorViewNV<3, true, 1, 0, 2> folded = setTensorViewDimensionsNV(createTensorViewNV(3, true, 1, 0, 2), 4, 16, 16);
  tensorLayoutNV<3> cube = setTensorLayoutDimensionNV(createTensorLayoutNV(3), 8, 12, 20);
  coopMatLoadTensorNV(m, x, 0, sliceTensorLayoutNV(cube, 0, 8, 1, 8, 2, 16), folded);
  STORE(m);

  M(float16_t, A) a;
  M(float16_t, B) b;
  tensorLayoutNV<2, MODE(Constant)> blocks = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2, MODE(Constant)), 1, 8);
  blocks = setTensorLayoutClampValueNV(setTensorLayoutDimensionNV(blocks, 30, 40), 0x4000);
  coopMatLoadTensorNV(a, w, 8, sliceTensorLayoutNV(blocks, 3, 32, 16, 32), decode);
  coopMatLoadTensorNV(b, h, 0, sliceTensorLayoutNV(plain, 0, 32, 0, 32), turned);
  STORE(coopMatMulAdd(a, b, M(float, Accumulator)(0)));
  coopMatLoadTensorNV(b, w, 0, sliceTensorLayoutNV(blocks, 0, 32, 8, 32), turned, decode);
  STORE(coopMatMulAdd(a, b, m));
}
