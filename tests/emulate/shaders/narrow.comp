#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#include "probe.glsl"
#define SHOW_BITS(value) SHOW(floatBitsToUint(value))

void main() {
  vec4 a = floats(0) * 1.37;
  uint u = w[lane];
  vec4 exact = floor(a * 16) / 16;  // Vulkan lets a conversion round toward zero, and NVIDIA's to bf16 does.
  SHOW_BITS(vec4(bf16vec4(exact)));
  SHOW_BITS(vec4(fe4m3vec4(a)));
  SHOW_BITS(vec4(fe5m2vec4(a / 4096)));
  SHOW(uvec4(halfBitsToUint16(f16vec4(a / 65536))));
  SHOW_BITS(float(a.x > 0 ? bfloat16_t(-2.5) : bfloat16_t(0.15625)));
  SHOW_BITS(float(a.x > 0 ? floate4m3_t(448.0) : floate4m3_t(-0.125)));
  SHOW_BITS(float(a.x > 0 ? floate5m2_t(3.0) : floate5m2_t(-1024.0)));
  SHOW(ivec4(bfloat16BitsToIntEXT(bf16vec2(exact.xy)), floate4m3BitsToIntEXT(floate4m3_t(a.z)), floate5m2BitsToUintEXT(floate5m2_t(a.w))));
  SHOW_BITS(vec2(uintBitsToBFloat16EXT(u16vec2(u, u >> 16) & 0xbfffus | 0x100us)));
  SHOW_BITS(vec2(uintBitsToFloate4m3EXT(uint8_t(u & 0xfeu)), intBitsToFloate5m2EXT(int8_t(u & 0xbfu))));
  fe4m3vec2 small;
  saturatedConvertEXT(small, a.xy * 200);
  SHOW_BITS(vec2(small));
  floate5m2_t wide;
  saturatedConvertEXT(wide, a.z * 30000);
  SHOW_BITS(float(wide));
}
