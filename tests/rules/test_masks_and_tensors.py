import pytest

from support import check, cuda, glsl

SHUFFLE = "out[tid] = __shfl_down_sync({}, out[tid], 1);"


@pytest.mark.parametrize("call", ["__syncwarp(0xffff);", SHUFFLE.format("0xffff")])
def test_a_caller_must_be_in_its_mask(call):
    check(cuda(32, f"\n{call} // error divergent-barrier: Lane 16 makes this call"), ".cu")
    check(cuda(32, f"\nif (tid < 16) {call}\n__syncthreads();"), ".cu")


@pytest.mark.parametrize("call", ["__syncwarp();", SHUFFLE.format("0xffffffff")])
def test_a_named_lane_may_exit_but_not_wait_elsewhere(call):
    check(cuda(64, f"\nif (tid < 8) {call}"), ".cu")
    check(cuda(64, f"\nif (tid >= 40) return;\n{call}\n__syncthreads();"), ".cu")
    check(cuda(40, f"\n{call}\n__syncthreads();"), ".cu")
    check(cuda(64, f"\nif (tid < 8) {call} // warning divergent-barrier: names lane 8\n__syncthreads();"), ".cu")


@pytest.mark.parametrize("mask", ["__activemask()", "members", "0xffffu << (tid & 16)"])
def test_masks_that_the_kernel_works_out(mask):
    body = f"""
    unsigned members = __ballot_sync(~0u, tid < 16);
    if (tid < 16) {SHUFFLE.format(mask)}
    __syncthreads();"""
    check(cuda(32, body), ".cu")


def test_calls_with_one_mask_meet_across_branches():
    body = """
    __shared__ float s[96];
    if (tid % 3 == 0) { s[tid] = 1; __syncwarp(); out[tid] = s[tid ^ 1]; }
    else if (tid % 3 == 1) { s[tid] = 2; __syncwarp(); out[tid] = s[tid ^ 1]; }
    else { s[tid] = 3; __syncwarp(); out[tid] = s[tid ^ 1]; }
    __syncthreads();"""
    check(cuda(96, body), ".cu")


def test_what_follows_such_a_meeting_can_still_race():
    body = """
    __shared__ float s[32];
    if (tid < 16) { __syncwarp(); s[tid] = 1; }
    else { __syncwarp(); out[tid] = s[tid - 16]; } // error missing-barrier"""
    check(cuda(32, body), ".cu")


@pytest.mark.parametrize(
    ("mode", "layout", "mark"),
    [
        (0, "sliceTensorLayoutNV(t, 0, 16, 8, 16)", ""),
        (
            0,
            "sliceTensorLayoutNV(t, 0, 16, 16, 16)",
            "// error out-of-bounds: coordinate 31 of the layout's dimension 1",
        ),
        (1, "sliceTensorLayoutNV(t, 0, 16, 16, 16)", ""),
        (0, "sliceTensorLayoutNV(setTensorLayoutStrideNV(t, 32, 1), 0, 16, 0, 16)", ""),
        (
            0,
            "sliceTensorLayoutNV(setTensorLayoutStrideNV(t, 16, 1), 0, 16, 0, 16)",
            "// error invalid-matrix-layout: 24",
        ),
    ],
)
@pytest.mark.parametrize("memory", ["s", "data"])
def test_a_tensor_layout_is_held_to_its_own_dimensions(mode, layout, mark, memory):
    check(glsl(32, f"""
        shared float s[512];
        void main() {{
            for (uint i = tid; i < 512; i += 32) s[i] = 0;
            barrier();
            SUMS m;
            tensorLayoutNV<2, {mode}> t = setTensorLayoutDimensionNV(createTensorLayoutNV(2, {mode}), 16, 24);
            coopMatLoadTensorNV(m, {memory}, 0, {layout}); {mark}
        }}"""))  # fmt: skip


def test_a_whole_launch_claims_nothing_past_a_meeting_of_two_arms():
    check("""
        __global__ void k(const float* in, float* out) {
            int t = threadIdx.x;
            __shared__ float s[32];
            if (t < 16) { s[t] = in[t]; __syncwarp(); out[t] = s[t + 16]; }
            else { s[t] = 2 * in[t]; __syncwarp(); out[t] = s[t - 16]; }
        }
        void go(const float* in, float* out) { k<<<1, 32>>>(in, out); }""", ".cu")  # fmt: skip
