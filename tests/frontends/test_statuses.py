"""Every kernel has a row, and each reason belongs to the kernel that it holds for."""

import pytest

import spirv_support
from lanewise.config.settings import Settings
from lanewise.frontends.cuda import host
from lanewise.frontends.instancing import budget
from support import analyse, faults, glsl, statuses

BODY = "{ __shared__ float s[N]; s[threadIdx.x] = p[threadIdx.x]; }"
TEMPLATE = f"template <int N> __global__ void k(float* p) {BODY}\n"
PLAIN = f"__global__ void k(float* p) {BODY.replace('N', '64')}\n"


def cuda(source, **settings):
    return statuses(source, ".cu", **settings)


def reasons(source, suffix=".cu", **settings):
    return [message for row in analyse(source, suffix, **settings)[1].statuses for _, message in row.reasons]


def blocks(source):
    return sorted((each.program.name, each.program.lanes) for each in analyse(source, ".cu")[1].kernels)


def test_a_problem_counts_only_against_the_kernel_that_meets_it():
    source = f"""{PLAIN}
    __global__ void calls(float* p) {{ helper(p); }}
    __global__ void loads(int* p) {{ __shared__ int s[4]; s[p[threadIdx.x]] = 0; }}
    __global__ void broken(int* p) {{ p[0] = ; }}
    __global__ void idle(int* p) {{}}
    void f(float* p, int* q) {{ k<<<1, 64>>>(p); calls<<<1, 4>>>(p);
        loads<<<1, 4>>>(q); broken<<<1, 4>>>(q); int x = ; }}
    """
    expected = {"k": "checked", "calls": "partial", "loads": "partial", "broken": "partial", "idle": "skipped"}
    assert cuda(source) == expected


def test_a_syntax_error_in_a_shader_counts_where_it_may_hide_something():
    kernels = "[numthreads(4, 1, 1)] void a() { f(); }\n[numthreads(4, 1, 1)] void b() {}"
    assert statuses("void f() { int x = ; }\n" + kernels, ".hlsl") == {"a": "partial", "b": "checked"}
    assert statuses("int x = ;\nvoid f() {}\n" + kernels, ".hlsl") == {"a": "partial", "b": "partial"}


def test_a_suppressed_hint_leaves_the_status():
    source = glsl(4, "// lanewise: ignore-file\nshared uint s[4]; void main() { s[ids[tid]] = 0; }")
    _, analysis = analyse(source)
    assert (analysis.findings, [row.status.label for row in analysis.statuses]) == ([], ["partial"])


def test_the_worst_variant_decides():
    engine, _ = analyse(glsl(4, "shared uint s[4]; void main() { s[INDEX] = 0; }"))
    variants = [Settings(variant=name, defines={"INDEX": name}) for name in ("tid", "ids[tid]")]
    [row] = engine.analyse("/kernels/kernel.comp", variants).statuses
    assert row.status.label == "partial" and "ids" in row.reasons[0][1]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PLAIN + "void k(float* p, int n) { k<<<1, 64>>>(p); }", {"k": "checked"}),
        (PLAIN.replace("__global__", "MY_KERNEL") + "void f(float* p) { k<<<1, 64>>>(p); }", {"k": "checked"}),
        (TEMPLATE.replace("__global__ void", "MY_KERNEL void BOUNDS(N, 1)"), {"k<32>": "partial"}),
        (f"#ifdef WITH_K\n{PLAIN}#endif", {"k": "skipped"}),
        (f"#ifdef __HIP__\n{PLAIN}#endif", {}),
        (PLAIN.replace("float* p", "float* p,, int"), {"k": "skipped"}),
        (
            TEMPLATE + "void f(float* p, int n) { k<8><<<1, 8>>>(p); k<16><<<1, n>>>(p); }",
            {"k<8>": "checked", "k<16>": "partial"},
        ),
        (PLAIN + "void f(float* p, int n) { k<<<1, 8>>>(p); k<<<1, n>>>(p); }", {"k": "partial"}),
        (TEMPLATE + "template __global__ void k<8>(float*);", {"k<8>": "partial"}),
        (
            TEMPLATE + "void f(float* p) { k<4><<<1, 4>>>(p); enqueue(k<8>, p); }",
            {"k<4>": "checked", "k<8>": "partial"},
        ),
        (
            TEMPLATE + "template <int N> void go(float* p) { k<N><<<1, N>>>(p); }\n"
            "extern template void go<4>(float*); extern template void go<8>(float*); template void go<8>(float*);\n"
            "void f(float* p) { go<4>(p); }",
            {"k<8>": "checked"},
        ),
        (
            PLAIN + "void go(const dim3& block, float* p) { k<<<1, block>>>(p); } void f(float* p) { go(64, p); }",
            {"k": "checked"},
        ),
    ],
)
def test_no_kernel_is_lost(source, expected):
    assert cuda(source) == expected


def test_an_entry_point_whose_head_does_not_parse_is_skipped():
    assert statuses("[numthreads(4, 1, 1)] void a(uint i,, ) {}\n[numthreads(4, 1, 1)] void b() {}", ".hlsl") == {
        "a": "skipped",
        "b": "checked",
    }
    assert statuses(glsl(4, "void main(,) {}")) == {"main": "skipped"}


def test_a_kernel_in_a_header_is_checked_though_nothing_launches_it():
    header = PLAIN.replace("void", "void __launch_bounds__(128)")
    _, analysis = analyse('#include "k.cuh"', ".cu", headers={"k.cuh": header})
    assert [(each.rule, each.span.file.path) for each in faults(analysis)] == [("out-of-bounds", "/kernels/k.cuh")]


@pytest.mark.parametrize(
    "choice",
    [
        "void (*f)(float*); int t; if (n > 9) { f = k<64>; t = 64; } else { f = k<32>; t = 32; }",
        "auto f = n > 9 ? k<64> : k<32>; int t = n > 9 ? 64 : 32;",
        "auto f = pick(n); int t = threads(n);",
    ],
)
def test_a_kernel_that_is_chosen_at_run_time_keeps_its_own_block(choice):
    helpers = """using F = void (*)(float*);
    F pick(int n) { if (n > 9) return k<64>; return k<32>; }
    int threads(int n) { if (n > 9) return 64; return 32; }
    void go(F f, int t, float* p) { f<<<1, t>>>(p); }"""
    source = f"{TEMPLATE}{helpers} void host(float* p, int n) {{ {choice} go(f, t, p); }}"
    assert blocks(source) == [("k<32>", 32), ("k<64>", 64)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("int t = 8; while (t < n && t < 32) t *= 2; k<<<1, t>>>(p);", [8, 16, 32]),
        ("int t = 8; while (t < n && t < 32) t *= 2; if (n == 16) k<<<1, t>>>(p);", [16]),
        ("k<<<1, std::min(n, 64)>>>(p);", [64]),
        ("if (n <= 32) k<<<1, std::min(n, 64)>>>(p); else if (n < 99) k<<<1, n > 200 ? 1 : 16>>>(p);", [16]),
        ("auto sizes = std::make_pair(dim3(1), dim3(4, 2)); k<<<sizes.first, sizes.second>>>(p);", [8]),
        ("int t = n; if (t > 64) t = 64; k<<<1, t>>>(p);", [64]),
        ("dim3 block(8); if (n) block = dim3(4, 4); k<<<1, block>>>(p);", [8, 16]),
        ("if (n / m == 32) k<<<1, n / m>>>(p);", [32]),
    ],
)
def test_a_block_that_the_host_chooses(code, expected):
    assert [lanes for _, lanes in blocks(f"{PLAIN} void f(float* p, int n, int m) {{ {code} }}")] == expected


def test_launch_bounds_pick_this_devices_block_among_the_hosts():
    source = """__global__ void __launch_bounds__(128) k(int* p) { p[threadIdx.y] = 0; }
    void f(int* p, Device d) { int width = d.width, threads = d.major > 7 ? 128 : 256;
        k<<<1, dim3(width, threads / width)>>>(p); }"""
    assert [each.program.workgroup_size for each in analyse(source, ".cu")[1].kernels] == [(32, 4, 1)]


def test_launch_bounds_give_no_flat_block_to_a_kernel_whose_helper_has_two_dimensions():
    source = "__device__ int row() { return threadIdx.y; }"
    source += "__global__ void __launch_bounds__(64) k(int* p) { p[threadIdx.x + row()] = 0; }"
    assert [each.program.workgroup_size for each in analyse(source, ".cu")[1].kernels] == [(8, 8, 1)]


def test_a_launch_after_much_host_code_is_found_or_missed_aloud(monkeypatch):
    helpers = "template <int N> void go(float* p) { int a = 0; k<N><<<1, N>>>(p); }"
    source = f"{TEMPLATE}{helpers} void f(float* p) {{ {'go<4>(p);' * 20} go<8>(p); }}"
    monkeypatch.setattr(host, "MAX_REPEATED_STATEMENTS", 10)
    assert cuda(source) == {"k<4>": "checked", "k<8>": "checked"}
    monkeypatch.setattr(host, "MAX_HOST_STATEMENTS", 10)
    assert cuda(source) == {"k<4>": "checked", "k<...>": "skipped"}


def test_instantiations_past_the_budget_are_skipped_and_set_selects_one(monkeypatch):
    monkeypatch.setattr(budget, "MAX_STATEMENTS", 250)
    source = TEMPLATE + "void f(float* p) {" + "".join(f"k<{n}><<<1, {n}>>>(p);" for n in range(1, 6)) + "}"
    assert list(cuda(source).values()) == ["checked"] * 4 + ["skipped"]
    assert "choose some with --set" in reasons(source)[0]
    assert cuda(source, values={"N": "5"}) == {"k<5>": "checked"}


def test_a_header_of_cutlass_does_not_make_a_kernel_built_on_it():
    assert "give `N` with --set" in reasons("#include <cutlass/cutlass.h>\n" + TEMPLATE)[0]
    assert (
        "CUTLASS (check it with --compile)"
        in reasons("template <class L> __global__ void k(L l) { cute::copy(l, l); }")[0]
    )


LOOP = "shared uint s[4]; void main() { s[tid] = 0; for (uint i = %s; i < STEPS; i++) s[i] = 1; }"
GUARDED = "shared uint s[4]; void main() {\n%s\ns[tid] = 0;\n%s\n}"
ZERO = "layout(constant_id = 0) const uint STEPS = 0;\n"


@pytest.mark.parametrize(
    ("source", "asks", "settings"),
    [
        (ZERO + LOOP % "0", "`STEPS` is 0, which turns off this loop", {"values": {"STEPS": "0"}}),
        (ZERO + LOOP % "tid", "`STEPS` is 0, which turns off this loop", {"values": {"STEPS": "0"}}),
        ("#ifndef STEPS\n#define STEPS 0\n#endif\n" + LOOP % "0", "turns off this loop", {"defines": {"STEPS": "0"}}),
        (ZERO + GUARDED % ("if (STEPS > 0)", ""), "turns off all shared memory", {"values": {"STEPS": "0"}}),
        (GUARDED % ("#ifdef BLUR", "#endif"), "`BLUR` is not defined", {"undefined": frozenset({"BLUR"})}),
    ],
)
def test_a_switch_that_leaves_nothing_to_check_is_asked_for_until_it_is_given(source, asks, settings):
    [reason] = reasons(glsl(4, source), ".comp")
    assert asks in reason
    assert statuses(glsl(4, source), **settings) == {"main": "checked"}


def test_a_switch_that_leaves_shared_memory_in_use_is_not_asked_for():
    assert statuses(glsl(4, GUARDED % ("#ifdef DEBUG", "#endif\ns[tid] = 1;"))) == {"main": "checked"}


def test_a_default_that_turns_off_shared_memory_in_a_module():
    body = """OpSelectionMerge %end None
    OpBranchConditional %on %then %end
    %then = OpLabel
    %at = OpAccessChain %shared_half %tile %lane
    OpStore %at %one
    OpBranch %end
    %end = OpLabel"""
    source = spirv_support.module(body, "%on = OpSpecConstantFalse %bool", notes="OpDecorate %on SpecId 3")
    assert statuses(source, ".spvasm") == {"main": "partial"}
    assert statuses(source, ".spvasm", values={"3": "1"}) == {"main": "checked"}


def test_a_block_of_no_threads_is_not_analysed():
    assert blocks(PLAIN + "void f(float* p, bool some) { k<<<1, some ? 64 : 0>>>(p); }") == [("k", 64)]
    assert "its launch has no threads" in reasons(PLAIN + "void f(float* p) { k<<<1, 0>>>(p); }")[0]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("const int warps = 2, threads = warps * 32; Runner() {}", "checked"),
        ("int threads = 64; Runner() {}", "partial"),
        ("const int threads = 64; Runner(int n) : threads(n) {}", "partial"),
        ("const int threads = 64; Runner(int n);", "partial"),
        ("const int threads = 64;", "partial"),
    ],
)
def test_a_constant_member_fixes_a_block_unless_it_can_be_given_another_value(members, expected):
    assert cuda(f"{PLAIN} struct Runner {{ {members} void go(float* p) {{ k<<<1, threads>>>(p); }} }};") == {
        "k": expected
    }
