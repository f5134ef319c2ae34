#version 450
#include <next.h>
layout(local_size_x = LANES) in;
layout(constant_id = 0) const uint SIZE = 1;
layout(constant_id = 1) const uint LAST = 1;
layout(constant_id = 2) const bool TWICE = false;
layout(push_constant) uniform Push { uint n; } p;
layout(binding = 0) buffer Data { TYPE data[]; };
shared TYPE row[SIZE];

void main() {
    const uint lane = gl_LocalInvocationIndex;
    if (lane >= p.n) return;
    row[lane] = AT(NEXT(lane));
    AT(lane) = row[LAST - lane];
}
