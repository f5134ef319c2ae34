import ast
from pathlib import Path

import pytest

import lanewise.rules
from lanewise.rules.core import grading as g
from support import analyse, check, cuda, glsl


@pytest.mark.parametrize(
    ("premises", "label"),
    [
        ([], "error"),
        *(
            ([each], "warning")
            for each in (g.Value("n", 3), g.Null("p"), g.Data(), g.Default("N", 1), g.LargeCount(()))
        ),
        *(([each, g.Data()], "hint") for each in (g.Contract("x"), g.Harmless(), g.Unsure())),
        ([g.Waste(4, False)], "warning"),
        ([g.Waste(2, True)], "warning"),
        ([g.Waste(3.9, False)], "hint"),
        ([g.Waste(1.9, True)], "hint"),
    ],
)
def test_the_weakest_premise_decides(premises, label):
    assert g.severity(premises).label == label


def test_no_rule_chooses_a_severity():
    for path in Path(lanewise.rules.__file__).parent.rglob("*.py"):
        calls = (node.func for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call))
        assert path.name == "grading.py" or "Finding" not in (getattr(each, "id", "") for each in calls), path


@pytest.mark.parametrize(
    ("bound", "mark"),
    [
        ("65", "error out-of-bounds"),
        ("min(p.n, 65)", "warning out-of-bounds: `p.n` to be large enough"),
        ("p.n", "hint out-of-bounds: `p.n` is at most 64"),
        ("ids[0]", "hint out-of-bounds: the count in the data is at most 64"),
        ("uint(exp(p.scale))", "hint out-of-bounds: values that we do not know"),
    ],
)
def test_an_overrun_is_graded_by_what_bounds_it(bound, mark):
    check(glsl(32, f"""
        shared float s[64];
        void main() {{
            for (uint i = tid; i < {bound}; i += 32) s[i] = 1; // {mark}
        }}"""))  # fmt: skip


def test_a_message_names_the_kernel_its_launch_and_the_calls():
    head = """
__device__ void put(float* s, int at) {
    s[at] = 1; // error out-of-bounds: Found in `kernel`, with a workgroup of 64, through `put` (line 8).
}"""
    check(cuda(64, "\n    __shared__ float s[64]; put(s, tid);\n    put(s, tid + 64);", head), ".cu")


def test_a_message_names_only_the_values_that_it_needs():
    analysis = check(glsl(64, """
        void main() {
            if (tid < p.k) data[tid] = 1;
            if (tid >= p.n) return;
            barrier(); // warning divergent-barrier: p.n =
        }"""))  # fmt: skip
    assert "p.k" not in analysis.findings[0].message


def test_a_reduction_that_counts_on_lock_step_is_one_finding():
    steps = "".join(f"\n    if (tid < {n}) s[tid] += s[tid + {n}];" for n in (8, 4, 2, 1))
    body = f"""
    __shared__ float s[32];
    s[tid] = out[tid];
    if (tid < 16) s[tid] += s[tid + 16]; // error missing-barrier{steps}"""
    [finding] = check(cuda(32, body), ".cu").findings
    assert len(finding.echoes) >= 3


def test_a_division_whose_result_is_unused_is_a_hint():
    check(glsl(32, """
        const uint NONE = 16 / 32;
        void main() {
            uint spare = tid / NONE; // hint division-by-zero
            uint used = tid % NONE; // error division-by-zero
            data[used] = NONE > 0 ? tid / NONE : p.n / p.k;
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("header", "mark"),
    [
        ("uint i = 31; i >= 0; i--", "// error endless-loop"),
        ("uint i = 0; i < 8; i += 16 / 32", "// error endless-loop"),
        ("uint i = 5; i != 0; i = i - 3 & 127", ""),
        ("uint i = 0; i < p.n; i += p.k", ""),
        ("uint i = 0; ids[i] != 0; i++", ""),
    ],
)
def test_a_loop_is_endless_only_if_nothing_can_end_it(header, mark):
    check(glsl(32, f"void main() {{\n for ({header}) data[tid] += 1; {mark}\n}}"))


def test_a_loop_that_only_a_break_ends_is_not_endless_for_its_counter_wrapping():
    body = "int id = i * 3, count = -1; if (id < 3000) count = 8; if (count < 0) break; s[tid] = id; barrier();"
    check(glsl(32, f"shared int s[32];\nvoid main() {{\n for (int i = 0; ; i++) {{ {body} }}\n}}"))


def test_a_loop_that_polls_another_warps_flag_is_not_endless():
    source = """
    __global__ void poll(int* out) {
        __shared__ volatile int done, seen[32];
        if (threadIdx.x == 0) done = 0;
        __syncthreads();
        if (threadIdx.x < 32) while (!done) seen[threadIdx.x] = out[0];
        else done = 1;
    }
    void launch(int* out) { poll<<<1, 33>>>(out); }"""
    rules = {each.rule for each in analyse(source, ".cu")[1].findings}
    assert "endless-loop" not in rules and "incomplete-analysis" in rules


@pytest.mark.parametrize(("bound", "mark"), [("p.n", "warning"), ("33", "error")])
def test_the_number_of_lanes_bounds_an_index(bound, mark):
    check(glsl(64, f"shared float s[32];\nvoid main() {{\nif (tid < {bound}) s[tid] = 1; // {mark} out-of-bounds\n}}"))


def test_a_division_by_zero_points_to_the_addresses_that_it_spoils():
    analysis = check(glsl(32, """
        const uint NONE = 16 / 32;
        shared float s[32];
        void main() {
            uint row = tid / NONE; // error division-by-zero
            uint column = tid % NONE;
            s[row + column] = 1; // hint incomplete-analysis
        }"""))  # fmt: skip
    assert "s[row + column]" in [each.span.text for each in analysis.findings[0].related]


def test_a_launch_may_give_zero_for_a_divisor_that_a_null_pointer_turns_off():
    check("""
__global__ void kernel(float* out, const int* tasks, int length) {
    if (tasks != nullptr) out[threadIdx.x] = tasks[threadIdx.x / length]; // hint division-by-zero: `tasks`
}
void launch(float* out, const int* tasks) { kernel<<<1, 32>>>(out, tasks, 0); }""", ".cu")  # fmt: skip


@pytest.mark.parametrize("body", ["v[i] = data[i];", "if (data[i * 32 + tid] > 0) data[tid] += v[i];"])
def test_a_private_array_that_a_count_outgrows_is_the_hosts_affair(body):
    check(glsl(32, f"""
        void main() {{
            float v[8];
            for (uint i = 0; i < p.n; i++) {{ {body} }} // hint out-of-bounds: `p.n` is at most 8
        }}"""))  # fmt: skip


@pytest.mark.parametrize(("test", "severity"), [("__CUDA_ARCH__ >= 700", "warning"), ("1", "error")])
def test_a_block_that_the_host_chooses_may_be_for_another_architecture(test, severity):
    check(f"""
        __global__ void k() {{
        #if {test}
            __shared__ int s[128];
        #else
            __shared__ int s[256];
        #endif
            s[threadIdx.x] = 1; // {severity} out-of-bounds
        }}
        void launch(int capability) {{ k<<<1, capability >= 700 ? 128 : 256>>>(); }}""", ".cu")  # fmt: skip
