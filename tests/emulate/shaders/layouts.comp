#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_buffer_reference_uvec2 : require
#include "probe.glsl"
struct Mixed { float one; vec3 three; vec2 two; float last; };
layout(binding = 0, std430) readonly buffer A { vec3 triples[4]; Mixed mixed[4]; mat3 square; mat2x3 oblong; } a;
layout(binding = 0, std140) readonly buffer B { float spread[4]; mat2 small; Mixed mixed[4]; float after; } b;
layout(binding = 0, scalar) readonly buffer C { vec3 triples[4]; Mixed mixed[4]; mat3 square; float after; } c;
layout(binding = 0) readonly buffer D { float first; layout(offset = 40) float second; layout(align = 32) vec2 third; } d;
layout(binding = 0, row_major) readonly buffer E { float first; mat2x3 rows[2]; layout(column_major) mat2 columns; } e;
layout(binding = 1) readonly buffer F { bool flag; bvec2 flags; uint8_t byte; uint16_t pair; bool list[4]; uint after; } f;
layout(binding = 3) buffer G { layout(row_major) mat4x2 rows[]; } g;
layout(binding = 4) buffer I { bool truths[]; };
layout(buffer_reference) readonly buffer Wide { uint first; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Narrow { uint first; uint8_t second; };
layout(binding = 0, std430, align = 16) readonly buffer K { float first; layout(align = 32) vec2 second; float third; } k;
layout(std140) buffer;
layout(binding = 0) readonly buffer J { float spread[4]; } j;

void main() {
  uint i = lane % 4;
  SHOW(a.triples[i]);
  Mixed mixed = a.mixed[i];
  SHOW(vec4(mixed.one, mixed.three.z, mixed.two.y, mixed.last));
  SHOW(mat4(a.square));
  SHOW(a.oblong[i % 2]);
  SHOW(vec3(b.spread[i], b.mixed[i].last, b.after));
  SHOW(vec4(b.small));
  SHOW(vec4(c.triples[i].zy, c.mixed[i].two.y, c.after));
  SHOW(mat4(c.square));
  SHOW(vec4(d.first, d.second, d.third));
  SHOW(mat4(e.rows[i % 2]));
  SHOW(e.rows[1][i % 2] + e.rows[0][1][i % 3]);
  SHOW(vec3(e.rows[1][1].zx, e.rows[0][0].y));
  SHOW(vec4(e.columns));
  SHOW(uvec4(f.flag == true, f.flags.y, f.list[i], f.after));
  SHOW(uvec2(f.byte, f.pair));
  g.rows[ROW / 8 + lane] = mat4x2(floats(0), floats(1));
  g.rows[ROW / 8 + lane][i] = floats(0).xy;
  truths[ROW + lane] = x[lane] > 0;
  SHOW(p.far.at[lane]);
  SHOW((Wide(p.far) + lane).first);
  SHOW(uint(Narrow(p.far)[lane].second));
  SHOW(Far(uint64_t(p.far) + 8 * lane).at[1]);
  SHOW(Far(uvec2(p.far) + uvec2(4, 0)).at[lane]);
  SHOW(j.spread[i]);
  SHOW(vec3(k.second, k.third));
}
