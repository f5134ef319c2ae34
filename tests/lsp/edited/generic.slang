#define PITCH 32
#include "helpers.h"
RWStructuredBuffer<float> data;
groupshared float tile[ROWS * PITCH];

float across<let BY : int>(uint lane) {
    return tile[place((lane + BY) % 64)];
}

[shader("compute")]
[numthreads(64, 1, 1)]
void main(uint lane : SV_GroupIndex, uniform uint n) {
    var sum = 0.5;
    for (uint k = 0; k < n; k += 64) {
        tile[place(lane)] = data[k + lane] * 2.0;
        GroupMemoryBarrierWithGroupSync();
        let next = across<1>(lane);
        sum += next + across<2>(MIRROR(lane));
        GroupMemoryBarrierWithGroupSync();
    }
    data[lane] = sum;
}
