#define PITCH 32
#include "helpers.h"
RWStructuredBuffer<float> data : register(u0);
cbuffer Settings : register(b0) { uint n; };
groupshared float tile[ROWS * PITCH];
static const uint STEP = 1;

[numthreads(64, 1, 1)]
void mirror(uint lane : SV_GroupIndex) {
    float sum = 0.5;
    for (uint k = 0; k < n; k += 64) {
        tile[place(lane)] = data[k + lane] * 2.0;
        GroupMemoryBarrierWithGroupSync();
        sum += tile[place(MIRROR(lane))];
        GroupMemoryBarrierWithGroupSync();
    }
    data[lane] = sum;
}

[numthreads(64, 1, 1)]
void rotate(uint lane : SV_GroupIndex) {
    tile[lane * STEP] = data[lane];
    data[lane] = tile[(lane + 1) % 64 * STEP];
}
