#version 450
#extension GL_GOOGLE_include_directive : require
#define PITCH 33
#include "helpers.h"
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint STEP = 1;
layout(push_constant) uniform Push { uint n; } p;
layout(binding = 0) buffer Data { float data[]; };
shared float tile[ROWS * PITCH];
shared float sums[64];

void keep(uint at, float value) { sums[at] = value; }

void main() {
    const uint lane = gl_LocalInvocationIndex;
    float sum = 0.5;
    for (uint k = 0; k < p.n; k += 64) {
        tile[place(lane)] = data[k + lane] * 2.0;
        barrier();
        sum += tile[place(MIRROR(lane))];
        barrier();
    }
    keep(lane * STEP, sum);
#if ROWS > 16
    barrier();
#endif
    data[lane] = sums[(lane + 1) % 64] + sums[lane / 2 * 2];
}
