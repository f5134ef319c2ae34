"""One kernel, line for line in four languages, gives the same footprints, costs and findings."""

import pytest

from lanewise.simulate.lanes import spread
from lanewise.views.accesses import access_views
from support import analyse

BODY = """
    for (uint row = 0; row < 32; row += 2) tile[row + lane / 32][lane % 32] = data[row * 32 + lane];
    BARRIER;
    data[lane * 32] = tile[lane % 32][lane / 32];
    tile[lane / 32][lane % 32] = 0.0;
    if (lane == 63) edge[lane] = 1.0;
}
"""
HEADS = {
    ".comp": "#version 450\n#define BARRIER barrier()\nlayout(local_size_x = 64) in; buffer B { float data[]; };"
    "shared float tile[32][32], edge[63]; void main() { uint lane = gl_LocalInvocationIndex;",
    ".hlsl": "\n#define BARRIER GroupMemoryBarrierWithGroupSync()\nRWStructuredBuffer<float> data;"
    "groupshared float tile[32][32], edge[63]; [numthreads(64, 1, 1)] void main(uint lane : SV_GroupIndex) {",
    ".slang": "\n#define BARRIER GroupMemoryBarrierWithGroupSync()\ngroupshared float[32][32] tile; "
    "groupshared float[63] edge; [numthreads(64)] void main(uint3 id : SV_GroupThreadID, "
    "uniform RWStructuredBuffer<float> data) { let lane = id.x;",
    ".cu": "\n#define BARRIER __syncthreads()\ntypedef unsigned uint; __global__ void k(float *data) {"
    "__shared__ float tile[32][32], edge[63]; uint lane = threadIdx.x;",
}


def outcome(suffix):
    _, analysis = analyse(HEADS[suffix] + BODY, suffix, workgroup_size=(64, 1, 1))
    views = access_views(analysis.variants[0].kernels)
    footprints = [
        [
            (touch.region.name, view.node.type.size, (spread(touch.address, 64) * spread(touch.mask, 64)).tolist())
            for touch in view.kernel.simulation.touches[view.node]
        ]
        for view in views
    ]
    costs = [(view.span.line, view.node.kind, view.label) for view in views]
    findings = [(each.span.line, each.rule, each.severity) for each in analysis.findings]
    return footprints, costs, findings


def test_the_kernel_has_faults_and_costs_to_agree_on():
    _, costs, findings = outcome(".comp")
    assert (6, "load", "32x conflict") in costs
    assert {rule for _, rule, _ in findings} == {
        "bank-conflict",
        "uncoalesced-access",
        "missing-barrier",
        "out-of-bounds",
    }


@pytest.mark.parametrize("suffix", [".hlsl", ".slang", ".cu"])
def test_agrees_with_glsl(suffix):
    assert outcome(suffix) == outcome(".comp")
