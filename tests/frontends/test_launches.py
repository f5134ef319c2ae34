import pytest

from lanewise.frontends import dispatch
from lowered import request
from support import analyse, check, faults

KERNEL = """
template <class T, int N = 1> __global__ void fill(T* out, int n) {
    extern __shared__ int s[];
    s[threadIdx.x] = N;
}
"""


def translate(host, kernel=KERNEL, **settings):
    return dispatch.translate(request(kernel + host, ".cu", **settings))


def launches(translation):
    return sorted((each.name, each.workgroup_size, each.memory.shared[0].size) for each in translation.programs)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("void f(float* p) { fill<<<1, dim3(4, 2), 8 * sizeof(int)>>>(p, 0); }", [("fill<f32, 1>", (4, 2, 1), 32)]),
        ("void f(int* p) { fill << <1, 8 >> > (p, 0); }", [("fill<s32, 1>", (8, 1, 1), 0)]),
        (
            "const int A = 2; void f(int* p) { dim3 block(A * A, A); block.z++; fill<<<1, block, 4>>>(p, 0); }",
            [("fill<s32, 1>", (4, 2, 2), 4)],
        ),
        (
            "int bytes(int n) { int b = 1; while (b < n) b *= 2; return b; }"
            "void g(int* p, int t) { fill<<<1, t, bytes(t * 4)>>>(p, 0); } void f(int* p) { g(p, 3); }",
            [("fill<s32, 1>", (3, 1, 1), 16)],
        ),
        (
            "template <int N> void g(int* p) { auto k = fill<int, N>; k<<<1, N, N>>>(p, 0); }\n"
            "#define CASE(N) case N: g<N>(p); break;\n"
            "void f(int* p, int n) { switch (n) { CASE(2) CASE(4) } g<2>(p); }",
            [("fill<s32, 2>", (2, 1, 1), 2), ("fill<s32, 4>", (4, 1, 1), 4)],
        ),
        (
            "void f(int* p, int n) { int t = 8; if (n > 9) t = 16; fill<<<1, t, t * 4>>>(p, n); }",
            [("fill<s32, 1>", (8, 1, 1), 32), ("fill<s32, 1>", (16, 1, 1), 64)],
        ),
        (
            "template <class T> void g(T* p) { fill<<<1, 2, sizeof(T)>>>(p, 0); } template void g<double>(double*);",
            [("fill<f64, 1>", (2, 1, 1), 8)],
        ),
        (
            "template <int N> struct Run { static void go(int* p) { fill<<<1, N, N>>>(p, 0); } };"
            "void f(int* p) { Run<2>::go(p); }",
            [("fill<s32, 1>", (2, 1, 1), 2)],
        ),
        (
            "class Job { static const int N = 2; int* p; int n; void go(); };"
            "void Job::go() { fill<<<n, N, N>>>(p, n); }",
            [("fill<s32, 1>", (2, 1, 1), 2)],
        ),
        ("void f(int* p) { DISPATCH([&] { fill<<<1, 2, 8>>>(p, 0); }); }", [("fill<s32, 1>", (2, 1, 1), 8)]),
        ("void f(void** a) { cudaLaunchKernel((void*)fill<int>, 1, 2, a, 8); }", [("fill<s32, 1>", (2, 1, 1), 8)]),
    ],
)
def test_a_launch_gives_the_instantiation_and_its_sizes(host, expected):
    translation = translate(host)
    assert (launches(translation), translation.findings) == (expected, [])


def test_settings_stand_in_for_a_launch():
    [finding] = translate("").findings
    assert [missing.name for missing in finding.missing if missing.key == "set"] == ["T"]
    [finding] = translate("", values={"T": "half"}).findings
    assert {missing.key for missing in finding.missing} == {"workgroup-size", "dynamic-shared-bytes"}
    translation = translate("", values={"T": "half", "N": "3"}, workgroup_size=(2, 1, 1), dynamic_shared_bytes=8)
    assert (launches(translation), translation.findings) == ([("fill<f16, 3>", (2, 1, 1), 8)], [])


def test_setting_an_argument_fixes_what_the_host_derives_from_it():
    host = "void f(int* p, int size) { fill<<<1, size / 2, size * 2>>>(p, size); }"
    assert launches(translate(host, values={"n": "8"})) == [("fill<s32, 1>", (4, 1, 1), 16)]


def test_launch_bounds_give_a_block_of_one_dimension():
    kernel = "__global__ void __launch_bounds__(64, 2) k(int* out) { out[threadIdx.%s] = 0; }"
    assert [each.workgroup_size for each in translate("", kernel % "x").programs] == [(64, 1, 1)]
    assert [each.workgroup_size for each in translate("", kernel % "y").programs] == [(1, 64, 1)]


def overruns(condition, host):
    kernel = f"__global__ void k(int n) {{ __shared__ int s[32]; if ({condition}) s[32 + threadIdx.x] = 0; }}"
    return bool(faults(analyse(f"{kernel} void f(int size, int blocks) {{ {host} }}", ".cu")[1]))


@pytest.mark.parametrize(
    "guard",
    ["", "if (size > 4) return;", "assert(size <= 4);", "if (size > 4) exit(1);", "size = 4;", "size = min(size, 4);"],
)
def test_what_the_host_rules_out_is_no_fault(guard):
    assert overruns("n > 4", f"{guard} k<<<1, 32>>>(size);") == (not guard)


def test_a_block_lies_within_its_grid():
    assert overruns("blockIdx.x * 32 >= n", "k<<<blocks, 32>>>(size);")
    assert not overruns("blockIdx.x * 32 >= n", "k<<<(size + 31) / 32, 32>>>(size);")


def test_a_given_block_size_leaves_fixed_launches_alone():
    host = "void f(int* p, int t) { fill<int, 1><<<1, 2, 8>>>(p, 0); fill<int, 2><<<1, t, t * 4>>>(p, 0); }"
    expected = [("fill<s32, 1>", (2, 1, 1), 8), ("fill<s32, 2>", (16, 1, 1), 64)]
    assert launches(translate(host, workgroup_size=(16, 1, 1))) == expected


def test_a_launch_through_a_configuration_and_a_struct_of_arguments():
    check(
        "struct Sizes { float* out; int pitch; };\n"
        "__global__ void k(Sizes p) { extern __shared__ int s[];"
        "s[threadIdx.x * p.pitch] = 0; } // error out-of-bounds\n"
        "void f(Sizes p) { cudaLaunchConfig_t c = {1, 32, 128}; p.pitch = 2; cudaLaunchKernelEx(&c, k, p); }",
        ".cu",
    )


@pytest.mark.parametrize(("between", "passed"), [("", {"n": 7}), ('scanf("%d", &n);', {})])
def test_an_array_of_addresses_gives_the_arguments(between, passed):
    launch = "cudaLaunchKernel((void*)fill<int>, 1, 2, all, 8);"
    host = f"void f(int* p) {{ int n = 7; void* all[] = {{&p, (void*)&n}}; {between} {launch} {launch} }}"
    assert [each.launch.passed for each in translate(host).programs] == [passed]


@pytest.mark.parametrize(
    ("host", "blocks"),
    [
        ("void f(int* p) { fill<<<1, 8>>>(p, 0); at_most_32(64); fill<<<1, 64>>>(p, 0); }", [8]),
        ("void f(int* p, int n) { fill<<<1, at_most_32(n ? 16 : 64)>>>(p, 0); }", [16]),
        ("void f(int* p) { try { fill<<<1, at_most_32(64)>>>(p, 0); } catch (...) {} fill<<<1, 4>>>(p, 0); }", [4]),
    ],
)
def test_a_throw_leaves_every_call_up_to_a_try(host, blocks):
    helper = "int at_most_32(const int& n) { if (n > 32) throw 1; return n; }"
    assert [size[0] for _, size, _ in launches(translate(helper + host))] == blocks


@pytest.mark.parametrize(
    ("loop", "blocks"),
    [
        ("for (int i = 0; i < 9; i++) fill<<<1, 8>>>(p, 0);", [8]),
        ("for (int i = 0; i < 9; i++) fill<<<1, 8 + i / 8>>>(p, 0);", [8, 9]),
        ("for (int i = 0; i < 9; i++) { if (i == 7) n = 4; fill<<<1, n>>>(p, 0); }", [1, 4]),
        ("for (int i = 0; i < 3; n += i, i++) fill<<<1, n>>>(p, 0);", [1, 2]),
        ("for (int i = 0; i < 5; i++) n *= 2; fill<<<1, n>>>(p, 0);", [32]),
        ("for (; n < 20; n *= 2) {} fill<<<1, n>>>(p, 0);", [32]),
        # The first would take all the steps that the second needs.
        ("for (int i = 0; i < 99999; i++) fill<<<1, 8>>>(p, 0); for (; n < 3; n++) fill<<<1, n>>>(p, 0);", [1, 2, 8]),
    ],
)
def test_a_host_loop_is_followed_for_as_long_as_its_trips_differ(loop, blocks):
    assert [size[0] for _, size, _ in launches(translate(f"void f(int* p) {{ int n = 1; {loop} }}"))] == blocks
