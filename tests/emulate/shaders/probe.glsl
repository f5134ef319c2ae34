#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#ifndef LANES
#define LANES 32
#endif
layout(local_size_x = LANES) in;

layout(binding = 0) readonly buffer X { float x[]; };      // Between -4 and 4.
layout(binding = 1) readonly buffer W { uint w[]; };       // Any bits.
layout(binding = 2) readonly buffer H { float16_t h[]; };  // Small integers.
layout(binding = 3) buffer Reals { float reals[]; };       // Compared within rounding.
layout(binding = 4) buffer Words { uint words[]; };        // Compared exactly.
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Far { uint at[]; };
layout(push_constant) uniform P { Far far; } p;

#define lane gl_LocalInvocationIndex
#define ROW (__LINE__ * 1024)
#define SHOW(value) show(ROW + lane * 16, value)

void show(uint at, float v) { reals[at] = v; }
void show(uint at, vec2 v) { show(at, v.x); show(at + 1, v.y); }
void show(uint at, vec3 v) { show(at, v.xy); show(at + 2, v.z); }
void show(uint at, vec4 v) { show(at, v.xy); show(at + 2, v.zw); }
void show(uint at, mat4 v) { for (int i = 0; i < 4; i++) show(at + 4 * i, v[i]); }
void show(uint at, uint v) { words[at] = v; }
void show(uint at, uvec2 v) { show(at, v.x); show(at + 1, v.y); }
void show(uint at, uvec3 v) { show(at, v.xy); show(at + 2, v.z); }
void show(uint at, uvec4 v) { show(at, v.xy); show(at + 2, v.zw); }
void show(uint at, int v) { show(at, uint(v)); }
void show(uint at, ivec2 v) { show(at, uvec2(v)); }
void show(uint at, ivec4 v) { show(at, uvec4(v)); }
void show(uint at, bool v) { show(at, uint(v)); }

vec4 floats(uint n) { uint at = n * 128 + lane * 4; return vec4(x[at], x[at + 1], x[at + 2], x[at + 3]); }
uvec4 bits(uint n) { uint at = n * 128 + lane * 4; return uvec4(w[at], w[at + 1], w[at + 2], w[at + 3]); }
