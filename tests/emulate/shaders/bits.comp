#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
#include "probe.glsl"

void main() {
  vec4 a = floats(0);
  uvec4 u = bits(0), v = bits(1);
  ivec4 s = ivec4(u), t = ivec4(v);
  int offset = int(lane) / 2, count = int(v.x % 16) + 1;
  SHOW(floatBitsToUint(a));
  SHOW(floatBitsToInt(a.xy));
  SHOW(uintBitsToFloat(u & 0x807fffffu | 0x3f000000u));
  SHOW(intBitsToFloat(0x3f800000 + int(lane << 18)));
  SHOW(uvec2(float16BitsToUint16(f16vec2(a.xy))));
  SHOW(ivec2(halfBitsToInt16(f16vec2(a.xy))));
  SHOW(vec2(uint16BitsToHalf(u16vec2(u.xy & 0xbfffu))));
  SHOW(unpackUint2x32(doubleBitsToUint64(double(a.x))));
  SHOW(unpackDouble2x32(double(a.y)));
  SHOW(float(packDouble2x32(uvec2(u.x, 0x40000000u + (u.y >> 12)))));
  SHOW(uvec4(packUnorm4x8(a / 3), packSnorm4x8(a / 3), packUnorm2x16(a.xy / 4), packSnorm2x16(a.zw / 4)));
  SHOW(uvec2(packHalf2x16(a.xy), packFloat2x16(f16vec2(a.zw))));
  SHOW(unpackUnorm4x8(u.x));
  SHOW(unpackSnorm4x8(u.y | 0x80u << 8));
  SHOW(vec4(unpackUnorm2x16(u.x), unpackSnorm2x16(u.y)));
  SHOW(vec4(unpackHalf2x16(u.x & 0xbfffbfffu), unpackFloat2x16(u.y & 0xbfffbfffu)));
  SHOW(uvec4(unpack8(u.x)));
  SHOW(ivec4(unpack8(s.x)));
  SHOW(ivec4(unpack16(s.y), unpack8(int16_t(s.z))));
  SHOW(uvec4(pack32(u8vec4(u)), pack32(u16vec2(v.xy)), pack16(u8vec2(v.zw)), packUint2x16(u16vec2(u.zw))));
  SHOW(ivec4(pack32(i8vec4(s)), pack16(i8vec2(t.xy)), unpack32(pack64(t.zw) >> 5)));
  SHOW(uvec4(unpackUint4x16(packUint2x32(u.xy))));
  SHOW(bitfieldExtract(u, offset, count));
  SHOW(bitfieldExtract(s, offset, count));
  SHOW(ivec4(bitfieldExtract(s.x, 4, 6), bitfieldExtract(s.y, 0, 32), bitfieldExtract(s.z, 3, count - 1), bitfieldExtract(u.w, 28, 4)));
  SHOW(bitfieldInsert(u, v, offset, count));
  SHOW(bitfieldInsert(s.xy, t.xy, 5, 27));
  SHOW(bitfieldReverse(u));
  SHOW(ivec4(bitCount(s.x), findLSB(u.y << lane), findMSB(u.z >> lane), findMSB(s.w >> lane)));
  uvec2 high, low;
  SHOW(uaddCarry(u.xy, v.xy, high));
  SHOW(high);
  SHOW(usubBorrow(u.xy, v.xy, high));
  SHOW(high);
  umulExtended(u.xy, v.xy, high, low);
  SHOW(uvec4(high, low));
  ivec4 wide;
  imulExtended(s.x, t.x, wide.x, wide.y);
  SHOW(wide.xy);
  SHOW(ivec4(dotPacked4x8EXT(s.x, t.x), dotPacked4x8EXT(u.x, v.x), dotPacked4x8EXT(s.x, v.x), dotPacked4x8EXT(u.x, t.x)));
  SHOW(ivec2(dotPacked4x8AccSatEXT(s.x, t.x, 0x7ffff000), dotPacked4x8AccSatEXT(u.x, v.x, 0xffff0000u)));
  SHOW(ivec4(dotEXT(i8vec4(s), i8vec4(t)), dotEXT(u8vec4(u), i8vec4(t)), dotEXT(i16vec2(s), i16vec2(t)), dotEXT(u, v)));
  SHOW(dotAccSatEXT(i8vec4(s), i8vec4(t), -0x7ffff000));
  SHOW(ivec4(s.x / 7, (s.y >> 1 & 0x3fffffff) % 7, s.z >> 3, abs(s.w)));
  SHOW(ivec4(int8_t(s.x) + int8_t(s.y), uint8_t(u.x) * uint8_t(u.y), int16_t(s.z) >> 3, uint16_t(u.w) << 9));
  SHOW(ivec4(int8_t(s.x) + 1, uint8_t(u.x) - 200, -int8_t(s.y), ~uint8_t(u.z)));
  SHOW(uvec4(min(u.x, v.x), max(s.x, t.x), clamp(s.y, -9, 9), s.z < v.z));
}
