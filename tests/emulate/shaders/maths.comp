#version 460
#extension GL_GOOGLE_include_directive : require
#include "probe.glsl"
layout(constant_id = 0) const float GAIN = 0.3;
const float E = exp(1.0), TWICE = 2 * E;
const vec3 AXIS = normalize(vec3(1, 2, 2));

void main() {
  vec4 a = floats(0), b = floats(1), c = floats(2), unit = a / 4.1;
  int n = int(lane) - 16;
  SHOW(vec4(sin(a.x), cos(a.y), tan(unit.z), atan(a.w)));
  SHOW(vec4(asin(unit.x), acos(unit.y), atan(a.x, b.x), atanh(unit.w)));
  SHOW(vec4(sinh(a.x), cosh(a.y), tanh(a.z), asinh(a.w)));
  SHOW(vec4(acosh(abs(a.x) + 1), radians(a.y), degrees(a.z), inversesqrt(abs(a.w))));
  SHOW(vec4(exp(a.x), log(abs(a.y)), exp2(a.z), log2(abs(a.w))));
  SHOW(pow(abs(a), b) + sqrt(abs(c)));
  SHOW(vec4(floor(a.x), ceil(a.y), trunc(a.z), fract(a.w)));
  SHOW(vec2(round(n * 0.5), roundEven(n * 0.5)));
  SHOW(sign(a * (n & 1)));
  SHOW(sign(ivec2(n, -n)));
  SHOW(mod(a, b));
  SHOW(mod(a, -1.5));
  SHOW(step(a, b) + 2 * step(0.5, c));
  SHOW(smoothstep(-1.0, 2.0, a));
  SHOW(mix(a, b, unit) + mix(a, b, 0.25));
  SHOW(mix(a, b, lessThan(c, vec4(0))));
  SHOW(clamp(a, -1.0, 2.0) + min(b, 0.5) * max(b, c));
  SHOW(fma(a, b, c));
  SHOW(vec2(sin(n), atan(n, 3)));
  SHOW(vec4(dot(a, b), length(a.xyz), distance(a.xy, b.xy), distance(a.x, b.x)));
  SHOW(cross(a.xyz, b.xyz));
  SHOW(normalize(a));
  SHOW(faceforward(a, b, c));
  SHOW(reflect(a.xyz, normalize(b.xyz)));
  SHOW(refract(normalize(a.xyz), normalize(b.xyz), 1.3));
  SHOW(ldexp(a, ivec4(n, -n, 0, 3)));
  vec4 whole;
  SHOW(modf(a, whole));
  SHOW(whole);
  ivec4 exponent;
  SHOW(frexp(a, exponent));
  SHOW(exponent);
  vec4 odd = uintBitsToFloat(uvec4(0x7fc00000, 0x7f800000, 0xff800000, 0) + (w[lane] >> 31) * 0u);
  SHOW(uvec4(isnan(odd)) + 2 * uvec4(isinf(odd)) + 4 * uvec4(notEqual(odd, odd.yyyy)));
  SHOW(vec3(GAIN, E, TWICE) * a.x + AXIS);
  SHOW(ivec4(a * 100));
  SHOW(floatBitsToUint(vec2(float16_t(a.x / 3.0 * 3.0 * 0.0 + 1000.3), float16_t(w[lane] >> 20))));
  SHOW(vec4(exp(f16vec2(unit.xy)), fma(f16vec2(a.xy), f16vec2(b.xy), f16vec2(c.xy))) / 64);
  SHOW(vec2(sqrt(double(abs(a.x))), fma(double(a.y), 3.0lf, 0.1lf)));
}
