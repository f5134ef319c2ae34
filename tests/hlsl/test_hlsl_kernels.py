import pytest

from support import analyse, check, fix

EXCHANGE = """
groupshared float cache[64];
RWStructuredBuffer<float> data;
[numthreads(8, 8, 1)]
void main(uint index : SV_GroupIndex) {{
    cache[index] = data[index];
    {barrier};
    data[index] = cache[63 - index];{mark}
}}
"""


def programs(source, **settings):
    return analyse(source, ".hlsl", **settings)[1].variants[0].translation.programs


@pytest.mark.parametrize(
    "barrier",
    [
        "GroupMemoryBarrierWithGroupSync()",
        "AllMemoryBarrierWithGroupSync()",
        "Barrier(GROUP_SHARED_MEMORY, GROUP_SYNC | GROUP_SCOPE)",
    ],
)
def test_barriers_that_order_groupshared(barrier):
    check(EXCHANGE.format(barrier=barrier, mark=""), ".hlsl")


@pytest.mark.parametrize(
    ("barrier", "why"),
    [
        ("GroupMemoryBarrier()", "only a fence"),
        ("AllMemoryBarrier()", "only a fence"),
        ("Barrier(ALL_MEMORY, GROUP_SCOPE)", "only a fence"),
        ("DeviceMemoryBarrierWithGroupSync()", "does not order shared memory"),
        ("Barrier(data, GROUP_SYNC | GROUP_SCOPE)", "does not order shared memory"),
    ],
)
def test_barriers_that_do_not(barrier, why):
    check(EXCHANGE.format(barrier=barrier, mark=f" // error missing-barrier: {why}"), ".hlsl")


def test_a_race_is_mended_with_a_group_barrier():
    _, mended = fix(EXCHANGE.format(barrier="", mark=""), ".hlsl")
    assert "GroupMemoryBarrierWithGroupSync();\n    data[index] =" in mended


def test_unpacking_in_place_races_within_a_wave():
    check(
        """
        groupshared uint packed[64];
        void unpack(uint from, uint to) {
            uint word = packed[from];
            packed[to] = word >> 16; // error missing-barrier
        }
        [numthreads(32, 1, 1)]
        void main(uint3 id : SV_GroupThreadID) {
            packed[id.x] = id.x;
            GroupMemoryBarrierWithGroupSync();
            unpack(id.x, id.x * 2);
        }
        """,
        ".hlsl",
    )


def test_each_entry_point_has_its_own_size_and_semantics():
    check(
        """
        groupshared uint tile[16];
        struct Input { uint3 group : SV_GroupID; uint2 id : sv_groupthreadid; };
        [numthreads(4, 4, 1)] void fits(Input input) { tile[input.id.y * 4 + input.id.x] = 0; }
        [shader("node")] [NodeLaunch("broadcasting")] [NumThreads(4, 5, 1)]
        void overruns(uint id : SV_GroupIndex) { tile[id] = 0; } // error out-of-bounds: element 19
        """,
        ".hlsl",
    )


@pytest.mark.parametrize(
    ("attribute", "wanted", "size"),
    [("64", None, 64), ("16, 64", None, 32), ("4, 16", None, 16), ("16, 64, 64", None, 64), ("16, 64, 64", 16, 16)],
)
def test_wave_size(attribute, wanted, size):
    (program,) = programs(f"[WaveSize({attribute})] [numthreads(64, 1, 1)] void main() {{}}", subgroup_size=wanted)
    assert program.subgroup_size == size


def test_wave_intrinsics_are_computed():
    check(
        """
        groupshared uint slots[16], sums[1];
        [numthreads(64, 1, 1)]
        void main(uint id : SV_GroupIndex) {
            uint slot = WavePrefixCountBits(WaveGetLaneIndex() % 2 == 0);
            if (id % 2 == 0 && id < WaveGetLaneCount()) slots[slot] = id;
            uint wave = WaveReadLaneFirst(id) / WaveActiveSum(1u);
            if (WaveIsFirstLane()) sums[wave] = 0; // error out-of-bounds: element 1
        }
        """,
        ".hlsl",
    )


def test_atomics_do_not_race_with_each_other():
    check(
        """
        groupshared uint count;
        RWByteAddressBuffer results;
        [numthreads(64, 1, 1)]
        void main(uint id : SV_GroupIndex) {
            if (id == 0) count = 0;
            GroupMemoryBarrierWithGroupSync();
            uint old;
            InterlockedAdd(count, 1, old);
            results.InterlockedMax(0, old);
            results.Store(4 + id * 4, count); // error missing-barrier
        }
        """,
        ".hlsl",
    )


def test_groupshared_is_packed_tightly():
    source = """
    struct Light { float3 at; bool on; half2 tint; min16float range; float2x3 turn; };
    groupshared Light lights[2];
    [numthreads(1, 1, 1)] void main() { lights[0].turn._m12 = 0; }
    """
    sizes = [programs(source, defines={"__HLSL_ENABLE_16_BIT": flag})[0].memory.shared[0].size for flag in "10"]
    assert sizes == [2 * 48, 2 * 52]


def test_limits_of_direct3d():
    check(
        """
        groupshared float large[8000]; // error shared-memory-limit: 28,672
        groupshared float larger[9000];
        [numthreads(1, 1, 1)] void compute() { large[0] = 0; }
        [GroupSharedLimit(36000)] [numthreads(1, 1, 1)] void raised() { larger[0] = 0; }
        [outputtopology("triangle")] [numthreads(1, 1, 1)]
        void mesh(out indices uint3 triangles[1]) { large[0] = 0; triangles[0] = 0; }
        [numthreads(256, 1, 1)] void amplify() { DispatchMesh(1, 1, 1, large); } // error workgroup-size: 128
        """,
        ".hlsl",
    )


def test_buffers_have_costs_and_textures_are_data():
    check(
        """
        ByteAddressBuffer bytes; RWStructuredBuffer<float> floats; Texture2D<uint> image;
        groupshared float bins[256];
        [numthreads(32, 1, 1)]
        void main(uint id : SV_DispatchThreadID) {
            floats[id] = asfloat(bytes.Load4(id * 16).x);
            floats[id * 32] = 0; // warning uncoalesced-access
            bins[image[uint2(id, 0)]] = 0; // hint incomplete-analysis: loaded data
        }
        """,
        ".hlsl",
        costs=True,
    )


def test_constant_buffers_and_specialization_constants_can_be_set():
    source = """
    struct Settings { uint first; };
    ConstantBuffer<Settings> Settings;
    [[vk::constant_id(3)]] const uint STEP = 1;
    groupshared uint tile[32];
    [numthreads(32, 1, 1)]
    void main(uint id : SV_GroupIndex) { tile[Settings.first + id * STEP] = 0; } // error out-of-bounds: element 67
    """
    check(source, ".hlsl", values={"Settings.first": "5", "3": "2"})


def test_a_size_that_is_not_defined_is_asked_for():
    check("[numthreads(SIZE, 1, 1)] void main() {} // hint needs-configuration: `SIZE`", ".hlsl")
