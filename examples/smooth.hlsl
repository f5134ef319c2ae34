// Each pass overwrites values that the neighbouring threads may not have read yet.
RWStructuredBuffer<float> values : register(u0);
cbuffer Settings : register(b0) { uint passes; };

groupshared float row[64];

[numthreads(64, 1, 1)]
void main(uint thread : SV_GroupIndex, uint3 id : SV_DispatchThreadID) {
    float value = values[id.x];
    for (uint i = 0; i < passes; ++i) {
        row[thread] = value;
        GroupMemoryBarrierWithGroupSync();
        value = (row[(thread + 63) % 64] + value + row[(thread + 1) % 64]) / 3;
    }
    values[id.x] = value;
}
