// A tiled product. The build gives its type with -D, the host gives its tile, and one barrier is missing.
#version 450

layout(constant_id = 0) const uint TILE = 1;
layout(local_size_x_id = 0, local_size_y_id = 0) in;
layout(push_constant) uniform Sizes { uint M, N, K; } p;
layout(binding = 0) readonly buffer BufferA { FLOAT_TYPE a[]; };
layout(binding = 1) readonly buffer BufferB { FLOAT_TYPE b[]; };
layout(binding = 2) writeonly buffer BufferC { FLOAT_TYPE c[]; };

shared FLOAT_TYPE tileA[TILE][TILE];
shared FLOAT_TYPE tileB[TILE][TILE];

void main() {
    const uint x = gl_LocalInvocationID.x, column = gl_GlobalInvocationID.x;
    const uint y = gl_LocalInvocationID.y, row = gl_GlobalInvocationID.y;
    FLOAT_TYPE sum = FLOAT_TYPE(0);
    for (uint k = 0; k < p.K; k += TILE) {
        tileA[y][x] = a[row * p.K + k + x];
        tileB[y][x] = b[(k + y) * p.N + column];
        barrier();
        for (uint i = 0; i < TILE; i++) sum += tileA[y][i] * tileB[i][x];
    }
    c[row * p.N + column] = sum;
}
