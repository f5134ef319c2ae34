"""A block or a length that nothing states is inferred, is said to be, and supports no error."""

import pytest

from lanewise.config.settings import Call
from lanewise.frontends.instancing import open_blocks
from support import analyse, check, faults, fixes_of, statuses

REVERSE = """__global__ void k(float* p) {
    __shared__ float s[SIZE];
    s[threadIdx.x] = p[threadIdx.x];
    __syncthreads();
    p[threadIdx.x] = s[SIZE - 1 - threadIdx.x];
}
"""
SIZED = REVERSE.replace("SIZE", "128")
TILED = """__global__ void k(const float* a, float* out) {
    __shared__ float As[64 * 8];
    const int row = threadIdx.x / 16 * 4;
    for (int i = 0; i < 64; i += 32) As[(threadIdx.x / 8 + i) * 8 + threadIdx.x % 8] = a[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = As[row * 8] + As[(row + 3) * 8 + 7];
}"""


def kernel(body, head="void", parameters="float* p"):
    return f"__global__ {head} k({parameters}) {{ const int x = threadIdx.x; {body} }}\n"


def shapes(source, suffix=".cu", **settings):
    examined = analyse(source, suffix, **settings)[1].variants[0].examined
    return [each.entry.program.shape if each.ran else None for each in examined]


def request(source, suffix=".cu"):
    [hint] = [each for each in analyse(source, suffix)[1].findings if each.rule == "needs-configuration"]
    return hint


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SIZED, "128"),
        (REVERSE.replace("SIZE", "96"), "96"),
        (REVERSE.replace("SIZE", "100"), "100"),
        (TILED, "256"),
        (kernel("__shared__ int s[128]; for (int i = p[0]; i < p[1]; i++) s[x] = i;", parameters="int* p"), "128"),
        (kernel("__shared__ float s[64]; s[threadIdx.y * blockDim.x + x] = p[x];"), "64"),
        (kernel("__shared__ float s[16][33]; s[threadIdx.y][x] = p[x];"), "32x16"),
        (kernel("__shared__ float s[64 + 8][4]; s[threadIdx.y + 4][x] = p[x];"), "4x64"),
        (kernel("__shared__ float s[2][4][8]; s[threadIdx.z][threadIdx.y][x] = p[x];"), "8x4x2"),
        (kernel("__shared__ float4 s[128]; ((float*)s)[x] = p[x];"), "512"),
        (kernel("__shared__ float sums[4]; if (x % 32 == 0) sums[x / 32] = p[x];"), "128"),
        (kernel("extern __shared__ float s[]; s[x] = p[blockIdx.x * 192 + x];"), "192"),
        (kernel("assert(blockDim.x == 96); p[x] = 0;"), "96"),
        (kernel("assert(blockDim.x * blockDim.y == 64 && blockDim.y == 2); p[x + threadIdx.y] = 0;"), "32x2"),
        (kernel("__shared__ float s[1024]; if (blockDim.x != 160) return; s[x] = p[x];"), "160"),
        (kernel("assert(blockDim.x == 64); p[x] = 0;", "void __launch_bounds__(256)"), "64"),
        (kernel("p[x + threadIdx.y] = 0;", "void __launch_bounds__(1024)"), "32x32"),
    ],
)
def test_the_block_that_the_source_suggests(source, expected):
    assert shapes(source) == [expected]
    assert statuses(source, ".cu") == {"k": "partial"}
    assert not faults(analyse(source, ".cu")[1])


def test_the_hint_says_what_was_inferred_and_its_setting_confirms_it():
    hint = request(SIZED)
    assert "a block of 128, inferred" in hint.message and "--workgroup-size" in hint.message
    assert [(each.key, each.suggestion, each.kernel) for each in hint.missing] == [("workgroup-size", "128", "")]
    assert statuses(SIZED, ".cu", workgroup_size=(128, 1, 1)) == {"k": "checked"}


@pytest.mark.parametrize("head", ["void", "void __launch_bounds__(128)"])
@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [("__syncthreads();", "", "missing-barrier"), ("128 - 1 -", "128 -", "out-of-bounds")],
)
def test_a_fault_at_an_inferred_block_is_a_warning(head, old, new, rule):
    source = SIZED.replace("void", head).replace(old, new)
    [inferred], [stated] = (faults(analyse(source, ".cu", workgroup_size=size)[1]) for size in (None, (128, 1, 1)))
    assert [(each.rule, each.severity.label) for each in (inferred, stated)] == [(rule, "warning"), (rule, "error")]
    assert "This takes a block of 128, which we inferred." in inferred.message


def test_a_whole_launch_at_an_inferred_block_gives_no_error():
    source = "// lanewise: grid 2\n// lanewise: shape p=128\n"
    source += kernel("p[blockIdx.x * blockDim.x + x] = 0;", "void __launch_bounds__(128)")
    assert [(each.rule, each.severity.label) for each in faults(analyse(source, ".cu")[1])] == [
        ("out-of-bounds", "warning")
    ]


def test_the_hosts_variable_follows_the_block_into_the_arguments_and_the_shared_size():
    body = "__shared__ float s[64]; extern __shared__ float d[]; s[x] = d[x] = p[x]; __syncthreads();"
    source = kernel(body + "p[x] = s[n / 2 - 1 - x] + d[x];", parameters="float* p, int n")
    source += "void f(float* p, int n) { k<<<1, n / 2, n * 2>>>(p, n); }"
    _, analysis = analyse(source, ".cu")
    [program] = [each.program for each in analysis.kernels]
    assert (program.shape, [each.size for each in program.memory.shared]) == ("64", [256, 256])
    assert (analysis.resolved, analysis.accesses, faults(analysis)) == (4, 4, [])


def test_what_the_launch_does_say_holds():
    rows = kernel("__shared__ float s[256]; s[threadIdx.y * blockDim.x + x] = p[x];")
    assert shapes(rows + "void f(float* p, int n) { k<<<1, dim3(64, n)>>>(p); }") == ["64x4"]
    flat = kernel("__shared__ float s[256]; s[x] = p[x];")
    assert shapes(flat + "void f(float* p, int n) { assert(n <= 64); k<<<1, n>>>(p); }") == ["64"]


def test_nothing_is_inferred_without_a_clue_or_for_a_caller():
    assert shapes(kernel("p[x] = 0;")) == [None]
    assert shapes(kernel("__shared__ float s[4]; assert(blockDim.x > 2000); s[x] = 0;")) == [None]
    assert shapes(SIZED, call=Call()) == [None]


def test_the_search_is_bounded_and_what_it_leaves_is_asked_for(monkeypatch):
    monkeypatch.setattr(open_blocks, "FILE_STEPS", 0)
    source = SIZED + SIZED.replace(" k(", " other(")
    assert statuses(source, ".cu") == {"k": "partial", "other": "skipped"}
    assert "`other` needs a block size" in request(source).message


def test_a_layout_that_was_tried_at_an_inferred_block_is_no_safe_fix():
    body = (
        "__shared__ float s[32 * 32]; s[x * 32 + threadIdx.y] = p[x]; __syncthreads(); p[x] = s[threadIdx.y * 32 + x];"
    )
    engine, analysis = analyse(kernel(body), ".cu")
    [conflict] = [each for each in analysis.findings if each.rule == "bank-conflict"]
    assert {each.caveat for each in fixes_of(engine, analysis, conflict)} == {"the block's size is only inferred"}


def test_nor_is_a_barrier():
    engine, analysis = analyse(SIZED.replace("__syncthreads();", ""), ".cu")
    assert [each.safe for each in fixes_of(engine, analysis, faults(analysis)[0])] == [False]


def test_a_macro_that_sizes_the_arrays_is_stood_in_for():
    source = REVERSE.replace("__syncthreads();", "") + "void f(float* p) { k<<<1, SIZE>>>(p); }"
    source = source.replace("s[SIZE];", "s[SIZE]; // hint needs-configuration: `SIZE = 32`, inferred")
    check(source.replace("- threadIdx.x];", "- threadIdx.x]; // warning missing-barrier: takes SIZE = 32"), ".cu")
    assert statuses(source, ".cu") == {"k": "partial"}
    assert [(each.key, each.name) for each in request(source).missing] == [("defines", "SIZE")]


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".comp", "#version 450\nlayout(local_size_x = N) in; const uint M = 2 * N; shared uint s[M];"
         "void main() { s[gl_LocalInvocationIndex * 2] = 0; }"),
        (".hlsl", "groupshared uint s[N]; [numthreads(N, 1, 1)] void main(uint i : SV_GroupIndex) { s[i] = 0; }"),
    ],
)  # fmt: skip
def test_so_is_one_in_a_shader(suffix, source):
    assert (shapes(source, suffix), statuses(source, suffix)) == (["32"], {"main": "partial"})


def test_a_macro_takes_a_value_at_which_the_kernel_keeps_within_its_arrays():
    source = kernel("__shared__ float s[N]; s[x] = p[x];") + "void f(float* p) { k<<<1, 256>>>(p); }"
    assert "`N = 256`, inferred" in request(source).message
    assert "inferred" not in request(source.replace("256", "512")).message


def test_no_macro_is_guessed_where_a_header_or_anything_but_sizes_is_missing():
    launch = "void f(float* p) { k<<<1, SIZE>>>(p); }"
    assert shapes('#include "sizes.h"\n' + REVERSE + launch) == [None]
    assert shapes(REVERSE.replace("__syncthreads();", "if (MODE) __syncthreads();") + launch) == [None]


def test_a_guess_for_one_kernel_leaves_the_others_as_they_are():
    source = REVERSE + SIZED.replace(" k(", " other(") + "void f(float* p) { k<<<1, SIZE>>>(p); other<<<1, 128>>>(p); }"
    assert statuses(source, ".cu") == {"k": "partial", "other": "checked"}


def test_an_overrun_that_may_follow_from_how_two_guesses_relate_is_a_hint():
    body = "__shared__ float s[N], r[M]; s[x] = r[x] = 0; if (n == 3) r[x + N] = 1;"
    source = kernel(body, parameters="int n") + "void f(int n) { k<<<1, N>>>(n); }"
    overruns = [each for each in analyse(source, ".cu")[1].findings if each.rule == "out-of-bounds"]
    assert [each.severity.label for each in overruns] == ["hint"]


def test_a_race_does_not_drive_the_block_down_to_one_that_hides_it():
    loop = "for (int step = blockDim.x / 2; step; step /= 2) if (x < step) s[x] += s[x + step];"
    source = kernel(f"extern __shared__ float s[]; s[x] = p[x]; __syncthreads(); {loop} if (!x) p[0] = s[0];")
    assert (shapes(source), [each.rule for each in faults(analyse(source, ".cu")[1])]) == (["256"], ["missing-barrier"])


GENERIC = "template <class T, int SIZE, bool WAITS> " + REVERSE.replace("float", "T")


def test_a_template_that_nothing_instantiates_gets_arguments():
    assert statuses(GENERIC, ".cu") == {"k<f32, 32, true>": "partial"}
    hint = request(GENERIC)
    assert "`T = float`, `SIZE = 32` and `WAITS = true`, inferred" in hint.message
    assert [each.name for each in hint.missing if each.key == "set"] == ["T", "SIZE", "WAITS"]
    [race] = faults(analyse(GENERIC.replace("__syncthreads();", ""), ".cu")[1])
    assert (race.rule, race.severity.label) == ("missing-barrier", "warning")
    assert "SIZE = 32" in race.message


def test_only_the_arguments_that_are_lacking_are_guessed():
    host = "template <class T> void f(T* p) { k<T, 96, false><<<1, 96>>>(p); }"
    assert statuses(GENERIC + host, ".cu") == {"k<f32, 96, false>": "partial"}
    assert statuses(GENERIC, ".cu", values={"SIZE": "64"}) == {"k<f32, 64, true>": "partial"}
    assert statuses(GENERIC + host + "template void f<int>(int*);", ".cu") == {"k<s32, 96, false>": "checked"}


def test_a_guess_keeps_to_the_static_assertions():
    source = GENERIC.replace("__shared__", "static_assert(SIZE > 100); __shared__")
    assert statuses(source, ".cu") == {"k<f32, 256, true>": "partial"}


@pytest.mark.parametrize(
    "source",
    [
        "enum Mode { A }; " + GENERIC.replace("bool", "Mode"),
        GENERIC.replace("s[SIZE];", "s[T::size];"),
        GENERIC.replace("bool", "int").replace("__syncthreads();", "if (WAITS != SIZE) __syncthreads();"),
        "template <class T> " + kernel("p[x] = 0;", parameters="T* p"),
    ],
)
def test_a_template_is_left_if_no_guess_suits_it(source):
    assert statuses(source, ".cu") == {"k": "skipped"}


def test_no_template_argument_is_guessed_for_a_caller_or_an_includer():
    assert shapes(GENERIC, call=Call()) == [None]
    assert shapes('#include "k.cuh"\n', headers={"k.cuh": GENERIC}) == [None]


def test_a_workgroup_that_is_left_to_a_constant_without_a_default():
    source = """#version 450
    layout(local_size_x_id = 3) in; shared uint s[256]; layout(binding = 0) buffer B { uint b[]; };
    void main() { s[gl_LocalInvocationIndex] = 0; barrier(); b[gl_LocalInvocationIndex] = s[255]; }"""
    assert (shapes(source, ".comp"), statuses(source)) == (["256"], {"main": "partial"})
    assert [(each.key, each.name) for each in request(source, ".comp").missing] == [("set", "3")]
    assert statuses(source, values={"3": "256"}) == {"main": "checked"}
