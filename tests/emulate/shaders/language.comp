#version 460
#extension GL_GOOGLE_include_directive : require
#include "probe.glsl"
struct Pair { int first; float second[2]; };
uint counter = 3;
shared uint tally[8];
shared int least;
shared float lent[2];
float kept[2];

uint next() { return ++counter; }
void swap(inout float one, inout float other) { float old = one; one = other; other = old; }
void add_counter(inout uint total) { total += 10; total += counter; }
void split(float number, out int whole, out float rest) { whole = int(number); rest = number - whole; }
uint ordered(uint first, uint second) { return first * 100 + second; }
float changes_its_copy(float numbers[2]) { numbers[0] += 1; return numbers[0] + numbers[1]; }
int early(int n) { for (int i = 0; i < 8; i++) { if (i == 2) continue; if (i * i > n) return i; } return -1; }
void overwrites(inout float numbers[2]) { numbers[0] = 5; numbers[1] = kept[0]; }
int chosen_by(int number) { return 1; }
int chosen_by(uint number) { return 2; }
int chosen_by(float number) { return 3; }
int chosen_by(double number) { return 4; }

void main() {
  vec4 a = floats(0);
  uint i = lane;
  swap(a.x, a[lane % 3 + 1]);
  SHOW(a);
  add_counter(counter);
  SHOW(counter);
  float whole, rest;
  split(a.x * 3, whole, rest);
  SHOW(vec2(whole, rest));
  SHOW(ordered(i + 1, i++));
  SHOW(uvec3(counter + 0, next(), next()));
  Pair pair = Pair(int(lane), float[2](a.x, a.y)), other = pair;
  SHOW(vec2(changes_its_copy(pair.second), pair.second[0]));
  other.second[lane & 1] = abs(a.x);
  SHOW(pair == other);
  SHOW(early(int(lane) * 2));
  uint chosen = 0;
  switch (lane % 5) { case 0: chosen += 1; case 1: chosen += 2; break; default: chosen += 4; case 3: chosen += 8; }
  SHOW(chosen);
  a.wx = a.xw;
  a.yz += a.zy;
  SHOW(a);
  SHOW(lane > 3 ^^ a.x > 0);
  SHOW(uvec2(x.length(), h.length()));
  if (lane < 8) tally[lane] = 0xf0;
  if (lane == 0) least = 0;
  barrier();
  atomicAdd(tally[0], lane);
  atomicMax(tally[1], w[lane]);
  atomicMin(tally[2], w[lane] >> 22);
  atomicOr(tally[3], 1u << lane % 11);
  atomicAnd(tally[4], ~(16u << lane % 2));
  atomicXor(tally[5], w[lane]);
  atomicMin(least, int(w[lane]));
  if (lane == 9) SHOW(uvec2(atomicCompSwap(tally[6], 0xf0u, 5u), atomicCompSwap(tally[6], 0xf0u, 6u)));
  if (lane == 9) SHOW(atomicExchange(tally[7], 77u));
  barrier();
  SHOW(uvec2(tally[lane % 8], least));
  if (lane < 2) lent[lane] = x[lane];
  barrier();
  SHOW(vec2(changes_its_copy(lent), lent[0]));
  kept = float[2](a.x, a.y);
  overwrites(kept);
  SHOW(vec2(kept[0], kept[1]));
  uvec2 slots = uvec2(0);
  slots[counter & 1] = next();
  SHOW(slots);
  SHOW(ivec4(chosen_by(uint8_t(lane)), chosen_by(lane), chosen_by(a.x), chosen_by(h[0])));
  atomicAdd(words[ROW + lane % 3], lane);
}
