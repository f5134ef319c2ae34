"""Ways of writing that must neither hide an access nor make one up."""

import pytest

from support import analyse, check, cuda, glsl

CUDA = """
__global__ void k(float* out) {{
    __shared__ float s[32];
    unsigned t = threadIdx.x;
    {}
}}
void run(float* out) {{ k<<<1, 32>>>(out); }}"""
HLSL = """
groupshared uint s[32];
groupshared float4x4 frame;
RWStructuredBuffer<float4> data;
{}
[numthreads(32, 1, 1)] void main(uint t : SV_GroupIndex) {{
    {}
}}"""


@pytest.mark.parametrize(
    "overrun",
    [
        "auto* p = reinterpret_cast<float*>(s); p[t + 1] = 1;",
        "auto* rows = reinterpret_cast<float (*)[16]>(s); rows[2][t % 16] = 1;",
        "std::add_pointer_t<float> p = s; p[t + 1] = 1;",
        "((at::Half*)s)[2 * t + 2] = 1;",
        "s[__umulhi(t + 1, 0x80000000u) * 2] = 1;",
        "s[t + __builtin_ctz(2)] = 1;",
        "float c; sincosf(out[t], &s[t + 1], &c);",
    ],
)
def test_an_overrun_is_seen_through(overrun):
    check(CUDA.format(f"{overrun} // error out-of-bounds"), ".cu")


@pytest.mark.parametrize(
    "first", ["fill(s[t]);", "cuda::atomic_ref<float, cuda::thread_scope_block> a(s[t]); a.store(1);"]
)
def test_what_we_cannot_see_may_take_a_reference_and_write_through_it(first):
    _, analysis = analyse(CUDA.format(f"{first} __syncthreads(); out[t] = s[31 - t];"), ".cu")
    assert [each.severity.label for each in analysis.findings] == ["hint"]


def test_the_block_can_be_synchronized_without_an_object():
    check(CUDA.format("s[t] = 1; cooperative_groups::thread_block::sync(); out[t] = s[31 - t];"), ".cu")


def test_a_matrix_is_passed_by_value():
    helper = "float4 moved(float4x4 m) { m = mul(m, m); return m[0]; }"
    body = "if (t == 0) frame = (float4x4)0; GroupMemoryBarrierWithGroupSync(); data[t] = moved(frame);"
    check(HLSL.format(helper, body), ".hlsl")


def test_a_counter_outlives_its_loop_as_in_older_hlsl():
    body = "for (uint i = 0; i < 1; i++) {} for (i = 0; i < 2; i++) s[t * 2 + i] = 1; // error out-of-bounds"
    check(HLSL.format("", body), ".hlsl")


def test_a_flag_that_data_sets_on_every_trip_takes_no_exponential_time():
    body = """
        bool left = true, right = true;
        for (uint i = 0; i < 64; i++) {
            left = left && data[t + i].x > 0; right = right && data[t + i].y > 0;
            bool both = left ? right : !right; left = both ? left : right; right = both ? right : left;
            if (left || right) s[t] = i;
        }"""
    _, analysis = analyse(HLSL.format("", body), ".hlsl")
    assert (analysis.accesses, analysis.resolved) == (1, 1)


@pytest.mark.parametrize(
    "body",
    [
        "s[t] = 1; MY_SYNC; out[t] = s[31 - t];",
        "LOAD_TILE; __syncthreads(); out[t] = s[31 - t];",
        "if (t >= 16) LEAVE; s[t + 16] = 1;",
        "again: if (t >= 16) { t -= 16; goto again; } s[t + 16] = 1;",
        "if (Traits::padded) s[t + 1] = 1;",
        "int i = 1000; find_slot(i); s[i] = 1;",
    ],
)
def test_what_a_missing_header_may_explain_is_no_fault(body):
    _, analysis = analyse(CUDA.format(body), ".cu")
    assert {each.severity.label for each in analysis.findings} == {"hint"}


def test_an_unknown_call_leaves_counters_and_lane_numbers_alone():
    _, analysis = analyse(CUDA.format("for (int i = 0; i < 2; i++) { trace(i, t); s[t + i] = 1; }"), ".cu")
    assert [each.rule for each in analysis.findings if each.severity.label == "error"] == ["out-of-bounds"]


def test_an_index_scaled_by_a_given_float_is_resolved():
    source = """
        cbuffer Scale { float scale; }
        groupshared uint s[32];
        [numthreads(32, 1, 1)] void main(uint3 id : SV_DispatchThreadID, uint3 group : SV_GroupID) {
            s[uint((id.x + 0.5) * scale) - uint(group.x * 32 * scale)] = 1; // error out-of-bounds
        }"""
    check(source, ".hlsl", values={"scale": "2"})


def test_an_inout_argument_is_read_only_if_the_function_looks_at_it():
    check(glsl(32, """
        shared uint a, b;
        void replace(inout uint x) { x = 1; }
        void raise(inout uint x) { x = x + 1; }
        void main() {
            if (tid == 0) replace(a);
            if (tid == 0) raise(b); // error uninitialized-read
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("head", "statements"),
    [
        ("namespace cg = cooperative_groups;",
         "cg::thread_block_tile g = cg::tiled_partition<8>(cg::this_thread_block()); s[tid + g.size() - 7] = 0;"),
        ("", "float __restrict__ (*rows)[4] = (float (*)[4])s; rows[0][tid + 1] = 0;"),
        ("#define UNROLL #pragma unroll", "UNROLL for (int i = 1; i < 2; i++) s[tid + i] = 0;"),
        ("#define UNROLL #pragma unroll", "UNROLL 4 for (int i = 1; i < 2; i++) s[tid + i] = 0;"),
        ("namespace a { enum Step { NONE, ONE }; } using a::Step;", "s[tid + Step::ONE] = 0;"),
    ],
)  # fmt: skip
def test_what_nvcc_accepts_is_followed(head, statements):
    check(cuda(32, f"__shared__ float s[32]; {statements} // error out-of-bounds", head), ".cu")


def test_a_project_may_keep_its_own_headers_in_a_folder_named_cuda():
    source = cuda(32, "__shared__ float s[32]; s[tid + ONE] = 0; // error out-of-bounds", '#include "cuda/own.h"')
    check(source, ".cu", headers={"cuda/own.h": "constexpr int ONE = 1;"})


@pytest.mark.parametrize(
    "body",
    [
        "if (t >= 16) goto end; s[t + 16 + EXTRA] = 1; end: ;",
        "int i = t; if (t < 16) goto store; i = t - 16; return; store: s[i + 16 + EXTRA] = 1;",
        "int i; for (i = 0; ; i++) for (int j = 0; j < 2; j++) if (i == t) goto out; out: s[i + EXTRA] = 1;",
        "if (t < 8) goto a; if (t >= 16) goto b; int i; a: i = t + 16; s[i + EXTRA] = 1; b: i = 0; out[i] = 0;",
        "if (false) goto end; s[t + EXTRA] = 1; return; end: s[99] = 1;",
        "auto at = [](int i) { if (i > 3) goto same; return 3 - i; same: return i; }; s[at(t) + EXTRA] = 1;",
        "namespace_t::Kind k = A::two; using B = A; s[t + (int)B::two - (int)k + EXTRA] = 1;",
        "typedef namespace_t::Kind C; s[t + (int)C::two - (int)Traits::Kind::two + EXTRA] = 1;",
    ],
)
def test_forward_jumps_and_aliases_of_enumerations_are_followed(body):
    head = """namespace namespace_t { enum class Kind { one = 1, two }; }
    using A = namespace_t::Kind; struct Traits { using Kind = A; };"""
    check(head + CUDA.format(body.replace("EXTRA", "0")), ".cu")
    check(head + CUDA.format(body.replace("EXTRA", "1") + " // error out-of-bounds"), ".cu")


def test_a_counter_that_each_lane_leaves_with_ends_its_loop():
    inner = "int sum = 0; for (int j = 0; j < 2; j++) sum += j;"
    check(CUDA.format(f"int i; for (i = 0; ; i++) {{ {inner} if (i + sum == t + 1) break; }} s[i] = 0;"), ".cu")


ROWS = """template <class T, int N> struct Row {
    T* start;
    __device__ Row(T (&all)[N], int first = 0) : start(all + first) {}
    __device__ T& from_end(int at) { return start[N - at]; }
};
template <class T = float> struct Size { __device__ Size(T = T()) {} int bytes = sizeof(T); };
"""


@pytest.mark.parametrize(
    "overrun",
    [
        "Row row(s); row.from_end(t) = 1;",
        "Row row{s, 1}; row.from_end(t + 1) = 1;",
        "auto row = Row(s); Row copy = row; copy.from_end(t) = 1;",
        "Size size; s[t + size.bytes - 3] = 1;",
        "Size size(1.0); s[t + size.bytes - 7] = 1;",
    ],
)
def test_a_classs_template_arguments_are_deduced(overrun):
    check(ROWS + CUDA.format(f"{overrun} // error out-of-bounds: 32"), ".cu")


def test_a_class_with_a_deduction_guide_is_not_followed():
    source = ROWS + "Size(double) -> Size<char>;" + CUDA.format("Size size(1.0); s[t + size.bytes - 1] = 1;")
    assert {each.rule for each in analyse(source, ".cu")[1].findings} == {"incomplete-analysis"}


def test_a_statement_expression_gives_its_last_value():
    larger = "({ unsigned a = t, b = %d; if (a < b) a = b; a; })"
    check(CUDA.format(f"s[t] = 0; ({{ __syncthreads(); }}); out[t] = s[{larger % 31}];"), ".cu")
    check(CUDA.format(f"s[{larger % 32}] = 1; // error out-of-bounds"), ".cu")


def test_an_overload_is_viable_however_many_of_its_arguments_are_converted():
    head = """struct One { __device__ operator int() const { return 1; } };
    __device__ int sum(int a, int b, int c, int d, int e) { return a + b + c + d + e; }
    __device__ int sum(int a) { return a; }"""
    check(head + CUDA.format("One n; s[t + sum(n, n, n, n, n) - 4] = 1; // error out-of-bounds: 32"), ".cu")


def test_a_threads_rank_in_the_grid_is_known():
    rank = "cooperative_groups::this_grid().thread_rank()"
    check(CUDA.format(f"s[{rank}] = 1;"), ".cu")
    check(CUDA.format(f"s[{rank} + 1] = 1; // error out-of-bounds"), ".cu")


def test_the_type_of_a_function_fits_no_pattern_of_a_class():
    head = """template <class T> struct Box {};
    template <class T> struct Size { static constexpr int value = 1; };
    template <class T> struct Size<Box<T>> { static constexpr int value = 0; };
    __device__ void f() {}"""
    check(head + CUDA.format("s[t + Size<decltype(f)>::value] = 1; // error out-of-bounds: 32"), ".cu")
