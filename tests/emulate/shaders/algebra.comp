#version 460
#extension GL_GOOGLE_include_directive : require
#include "probe.glsl"
const mat2 TURN = mat2(0, 1, -1, 0);

void main() {
  vec4 a = floats(0), b = floats(1), c = floats(2), d = floats(3);
  mat4 m = mat4(a, b, c, d);
  mat2x4 tall = mat2x4(a, b);
  mat4x2 wide = mat4x2(c.x, c.yzw, d);
  mat3 near = mat3(m) / 8 + mat3(2);
  SHOW(m);
  SHOW(mat4(wide));
  SHOW(mat4(mat2(a.x)));
  SHOW(vec4(mat2(m)) + float(m));
  SHOW(m * a);
  SHOW(a * m);
  SHOW(tall * c.xy);
  SHOW(d * tall);
  SHOW(tall * wide);
  SHOW(mat4(wide * tall));
  SHOW(mat4(transpose(tall)));
  SHOW(mat4(outerProduct(a.xyz, b.xy)));
  SHOW(mat4(matrixCompMult(tall, transpose(wide))));
  SHOW(vec3(determinant(m), determinant(near), determinant(mat2(a))));
  SHOW(mat4(inverse(near)));
  SHOW(inverse(m / 8 + mat4(2)));
  SHOW(-m + 2 * m - 1 / (matrixCompMult(m, m) + 1.0));
  SHOW(TURN * a.xy);
  SHOW(m[lane % 4] + m[lane / 8][lane % 3]);
  m[lane % 4][1] = 7;
  m[2].xw = a.yz;
  m *= mat4(near);
  a *= m;
  SHOW(m);
  SHOW(a);
  SHOW(uvec2(mat2(b) == mat2(b.xy, b.z, abs(b.w)), tall != mat2x4(floats(0), max(b, -3.0))));
  SHOW(mat4(f16mat2x4(tall) * 2.0hf));
  SHOW(f16mat2(c) * d.xy);
}
