import pytest

from support import analyse, check, cuda, faults, glsl


def pipeline(after, mark):
    return cuda(64, f"""
        __shared__ float s[2][64];
        float held[2], sum = 0;
        s[0][tid] = out[tid];
        __syncthreads();
        held[0] = s[0][63 - tid];
        for (int k = 0; k < 6; k++) {{
            s[(k + 1) % 2][tid] = out[k * 64 + tid];
            __syncthreads();
            held[(k + 1) % 2] = s[(k + 1) % 2][63 - tid];
            sum += held[k % 2];
        }}
        s[0][tid] = sum; // {mark}
        __syncthreads();
        out[tid] = s[0][63 - tid]{after};""")  # fmt: skip


def test_a_last_prefetch_is_a_hint_unless_it_is_used():
    check(pipeline("", "hint missing-barrier: never used"), ".cu")
    check(pipeline(" + held[0]", "error missing-barrier"), ".cu")
    check(pipeline(" + (n == 3 ? held[0] : 0.f)", "error missing-barrier"), ".cu")


@pytest.mark.parametrize(
    ("use", "is_fault"),
    [
        ("if (tid < 4) out[tid] = v;", False),
        ("if (tid < 5) out[tid] = v;", True),
        ("", True),  # Used nowhere, so the use is one that we do not see.
        ("for (int d = 2; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (!tid) *out = v;", False),
        ("for (int d = 4; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (!tid) *out = v;", True),
        ("t[tid] = v; __syncthreads(); out[tid] = t[tid % 4];", False),
        ("t[tid] = v; __syncthreads(); out[tid] = t[tid % 8];", True),
        ("t[tid] = v; __syncthreads(); out[tid] = t[tid % 4] + t[(int)in[tid].x];", True),
        ("if (tid < 4) out[tid] = v; if (v > 0) out[40] = 1;", True),
        ('if (tid < 4) out[tid] = v; printf("%f", v);', True),
        ("if (tid < 4) out[tid] = v; atomicAdd(out + 40, v);", True),
        ("float w = 0; if (tid < 4) w = v; out[tid] = w;", False),
        ("float w = 0; if (tid < 4 || n == 7) w = v; out[tid] = w;", True),
        ("float w = v; if (in[tid].x > 0 && tid >= 4) w = 0; out[tid] = w;", True),
        ("float a[2] = {0, 0}, *p = a; p += 1; *p = v; out[tid] = tid < 4 ? a[1] : a[0];", False),
        ("float a[2] = {0, 0}, *p = a; p += 1; *p = v; out[tid] = a[1];", True),
    ],
)
def test_an_unwritten_read_is_followed_to_its_uses(use, is_fault):
    source = cuda(32, f"""
        __shared__ float s[32], t[32];
        if (tid < 4) s[tid] = out[tid];
        __syncthreads();
        float v = s[tid];
        {use}""")  # fmt: skip
    analysis = analyse(source, ".cu")[1]
    assert "uninitialized-read" in [each.rule for each in analysis.findings]
    assert ("uninitialized-read" in [each.rule for each in faults(analysis)]) == is_fault


def test_a_store_to_a_texture_is_a_use():
    check("""
        RWTexture2D<float> image; RWStructuredBuffer<float> sums; groupshared float s[32];
        [numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
            if (i < 4) s[i] = 1;
            GroupMemoryBarrierWithGroupSync();
            float v = s[i]; // warning uninitialized-read
            if (i < 4) sums[i] = v;
            image[uint2(i, 0)] = v;
        }""", ".hlsl", races=False)  # fmt: skip


def test_a_dropped_race_does_not_hide_a_real_one():
    check(cuda(64, """
        __shared__ float s[64];
        s[tid] = out[tid];
        __syncthreads();
        float used = s[63 - tid], spare = s[tid < 2 ? tid : tid ^ 32];
        s[tid] = 0; // error missing-barrier
        out[tid] = used + (tid < 2 ? spare : 0.f);"""), ".cu")  # fmt: skip


@pytest.mark.parametrize(("limit", "mark"), [(40, "hint global-race: never used"), (64, "error global-race")])
def test_a_clamped_read_of_a_buffer(limit, mark):
    check(f"""
        __global__ void halve(float* y) {{
            float v = y[min(39, (int)threadIdx.x)];
            if (threadIdx.x < {limit}) y[threadIdx.x] = v / 2; // {mark}
        }}
        void launch(float* y) {{ halve<<<1, 64>>>(y); }}""", ".cu", races=True)  # fmt: skip


@pytest.mark.parametrize(
    ("index", "lanes", "mark"),
    [
        ("tid", 8, "hint out-of-bounds: never used"),
        ("tid", 9, "error out-of-bounds"),
        ("tid * 8", 1, "error out-of-bounds"),
    ],
)
def test_a_read_past_an_array(index, lanes, mark):
    check(cuda(32, f"""
        __shared__ float s[8];
        if (tid < 8) s[tid] = out[tid];
        __syncthreads();
        float v = s[{index}]; // {mark}
        if (tid < {lanes}) out[tid] = v;"""), ".cu")  # fmt: skip


@pytest.mark.parametrize(("lane", "mark"), [(7, "hint out-of-bounds: never used"), (8, "error out-of-bounds")])
def test_a_value_is_followed_on_its_way_to_an_address(lane, mark):
    check(cuda(32, f"""
        __shared__ int s[8];
        if (tid < 8) s[tid] = in[tid].x;
        __syncthreads();
        int own = s[tid] + 1; // {mark}
        out[__shfl_sync(~0u, own, {lane}) + tid] = 0;"""), ".cu")  # fmt: skip


def test_a_loop_that_is_too_long_to_follow_is_shortened():
    check(cuda(32, """
        __shared__ float s[32];
        float sum = 0;
        for (int i = 0; i < n; i++) sum += in[i].x;
        if (tid < 4) s[tid] = sum;
        __syncthreads();
        float v = s[tid]; // hint uninitialized-read: never used
        if (tid < 4) out[tid] = v;"""), ".cu")  # fmt: skip


def test_a_swap_within_a_quad_orders_a_read_before_a_write():
    source = glsl(32, """
        shared float s[32];
        void main() {
            s[tid] = data[tid];
            barrier();
            s[tid ^ 1] = subgroupQuadSwapHorizontal(s[tid]); // hint missing-barrier: exchange between lanes
        }""")  # fmt: skip
    check(source.replace("subgroup_arithmetic", "subgroup_quad"))
