"""Faults that only a particular trip, mode or input shows, and what is said when the search gives up."""

import pytest

from lanewise.explore import explorer
from support import analyse, check, cuda, glsl


@pytest.mark.parametrize("trips", [65, 1000, 100_000])
def test_the_last_trip_of_a_loop_with_a_constant_bound(trips):
    check(glsl(32, f"""
        shared float s[32];
        void main() {{
            for (uint i = 0; i < {trips}; i++) {{
                s[tid + (i + 1) / {trips}] = 1; // error out-of-bounds: element 32
                barrier();
            }}
        }}"""))  # fmt: skip


@pytest.mark.parametrize("test", ["i == 777", "i % 1000 == 999", "i > 3000 && i < 3002", "(i & 511) == 300"])
def test_each_outcome_of_a_test_in_a_long_loop(test):
    check(glsl(64, f"""
        shared float s[64];
        void main() {{
            for (uint i = 0; i < 4096; i++) {{
                s[tid] = data[i];
                if (!({test})) barrier();
                data[tid] += s[63 - tid]; // error missing-barrier
                barrier();
            }}
        }}"""))  # fmt: skip


def test_a_trip_that_only_a_long_run_of_an_open_loop_gets_to():
    check(glsl(64, """
        shared float s[64];
        void main() {
            for (uint i = 0; i < p.n; i++) {
                s[tid] = data[i];
                if (i != 5000) barrier();
                data[tid] += s[63 - tid]; // error missing-barrier
                barrier();
            }
        }"""))  # fmt: skip


def test_a_pointer_that_is_null():
    body = """
    __shared__ float s[64];
    s[tid] = 1;
    if (in != nullptr) { out[tid] = in[tid].x; __syncthreads(); }
    out[tid] += s[63 - tid]; // warning missing-barrier: a null `in`"""
    check(cuda(64, body), ".cu")


def test_a_grid_of_one_workgroup():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            if (gl_NumWorkGroups.y > 1) barrier();
            data[tid] = s[63 - tid]; // warning missing-barrier: workgroups in y = 1
        }"""))  # fmt: skip


def test_lanes_whose_own_data_differs():
    check(glsl(64, """
        void main() {
            if (data[tid] < 0) return;
            barrier(); // warning divergent-barrier: data that differs between lanes
        }"""))  # fmt: skip


@pytest.mark.parametrize("value", ["data[gl_WorkGroupID.x]", "data[tid / 64]", "subgroupMax(data[tid])"])
def test_data_that_lanes_share_does_not_part_them(value):
    check(glsl(32, f"void main() {{ if ({value} < 0) return; barrier(); }}"))


def test_two_modes_at_once():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            if (p.flag != 3) barrier();
            if (p.k == 5) data[tid] = s[63 - tid]; // warning missing-barrier: p.flag = 3, p.k = 5
        }"""))  # fmt: skip


def modes(count):
    arms = "\n".join(
        f"if (p.flag == {n}) {{ s[tid] = {n}; barrier(); data[tid] = s[63 - tid]; }}" for n in range(count)
    )
    return glsl(64, f"shared float s[64];\nvoid main() {{\n{arms}\n}}")


def test_many_modes_are_each_run():
    analysis = check(modes(40))
    assert analysis.resolved == analysis.accesses == 80


def test_goals_that_are_given_up_are_reported(monkeypatch):
    monkeypatch.setattr(explorer, "MAX_RUNS", 4)
    [finding] = analyse(modes(10))[1].findings
    assert finding.rule == "incomplete-analysis" and "4 runs, with 7 cases left to try" in finding.message


def test_a_middle_that_was_skipped_is_reported():
    source = glsl(32, """
        shared float s[64];
        void main() {
            for (uint i = 0; i < 1000000; i++) { // hint incomplete-analysis: its middle was not checked
                s[tid + (i * i >> 7) % 31] = 1;
                barrier();
            }
        }""")  # fmt: skip
    check(source)


@pytest.mark.parametrize(
    ("body", "mark"),
    [
        ("s[tid] = 0; barrier(); if (data[tid] > 0) s[tid] = 1; else data[tid] = s[tid ^ 32];", "missing-barrier"),
        ("s[tid] = 0; if (data[tid] > 0) s[tid ^ 32] = 1;", "missing-barrier"),
        ("if (ids[tid] > 0) s[tid] = 1; barrier(); data[tid] = s[63 - tid];", "uninitialized-read"),
        ("if (ids[0] > 0) s[tid] = 1; barrier(); data[tid] = s[63 - tid];", "uninitialized-read"),
        ("if (tid < 63 || p.flag == 4) s[tid + 1] = 0;", "out-of-bounds"),
        ("if (tid <= p.n % 64) s[tid + 1] = 0;", "out-of-bounds"),
        ("s[tid] = 1; if (p.n * p.k != 6) barrier(); data[tid] = s[63 - tid];", "missing-barrier"),
        ("if (ids[tid] > 0) s[tid] = 1; else s[tid] = 0; barrier(); data[tid] = s[63 - tid];", ""),
        ("s[tid] = 0; barrier(); if (ids[tid / 64] > 0) s[tid] = 1; else data[tid] = s[tid ^ 32];", ""),
    ],
)
def test_faults_that_take_particular_values(body, mark):
    check(glsl(64, f"shared float s[64];\nvoid main() {{\n{body} {mark and '// warning ' + mark}\n}}"))


def test_a_private_index_that_wraps_too_late():
    check(glsl(32, """
        void main() {
            float ring[8];
            for (uint i = 0; i < p.n; i++) ring[i % 9] = data[i]; // error out-of-bounds: index is 8
        }"""))  # fmt: skip


def test_a_barriers_test_that_we_cannot_turn_is_reported():
    check(glsl(64, """
        void main() {
            if (p.n * 2654435761u >> 7 != 31337) barrier(); // hint incomplete-analysis: the other way
        }"""))  # fmt: skip


def test_a_loop_whose_count_earlier_loops_use_up():
    check(glsl(32, """
        shared float s[32];
        void main() {
            uint k = 0;
            for (; k < p.n && k < 16; k++) s[tid] = 1;
            for (; k < p.k && k < 16; k++) s[tid] = 2;
            for (; k < p.flag && k < 16; k++) s[tid + 1] = 3; // warning out-of-bounds
        }"""))  # fmt: skip


@pytest.mark.parametrize(("rows", "mark"), [(2560, ""), (2559, "// error out-of-bounds")])
def test_the_last_workgroup_of_a_grid_that_is_known(rows, mark):
    check(f"""
__global__ void kernel(int rows) {{
    __shared__ float s[64];
    if (blockIdx.x * 64 + threadIdx.x >= rows) s[threadIdx.x + 1] = 0; {mark}
}}
void launch() {{ kernel<<<40, 64>>>({rows}); }}""", ".cu")  # fmt: skip


def test_a_skipped_barrier_is_tried_with_a_second_trip_of_its_loop():
    check(cuda(64, """
        __shared__ float s[64];
        for (int i = 0; i < n / 32 / split; i++) {
            if (mode != 2 || size >= mode * 8) __syncthreads();
            s[tid] = out[i * 64 + tid]; // warning missing-barrier
            __syncthreads();
            out[tid] += s[63 - tid];
        }
    """, parameters="float* out, int n, int split, int mode, int size"), ".cu")  # fmt: skip


def test_a_skipped_barrier_is_tried_at_another_turn_of_a_ring():
    check(cuda(64, """
        __shared__ float s[2][64];
        s[0][tid] = s[1][tid] = 0;
        int stage = 0;
        for (int i = 0; i < n; i++) { __syncthreads(); stage ^= 1; }
        __syncthreads();
        out[tid] = s[stage][63 - tid];
        if (mode != 3) __syncthreads();
        s[1][tid] = 1; // warning missing-barrier
    """, parameters="float* out, int n, int mode"), ".cu")  # fmt: skip


def nest(body):
    return cuda(32, f"""
        __shared__ float s[64];
        for (int a = 0; a < n; a++)
            for (int b = 0; b < m; b++) {{
                {body}
                for (int i = 0; i < k; i++)
                    for (int j = 0; j < k; j++)
                        if (a + i < w && b + j < w) s[tid] += out[i * w + j];
                __syncthreads();
                if (tid == 0) out[a * m + b] = s[1];
                __syncthreads();
            }}""", parameters="float* out, int n, int m, int k, int w")  # fmt: skip


def test_a_deep_nest_of_open_loops_is_checked_with_few_outer_trips():
    analysis = check(nest("s[tid] = 0;"), ".cu")
    assert analysis.kernels[0].simulation.runner.lowered
    assert [row.status.label for row in analysis.statuses] == ["checked"]


def test_a_short_outer_loop_is_no_proof_for_an_index_that_it_moves():
    analysis = analyse(nest("s[tid] = 0; if (tid == 0) s[32 + a / 2] = 0;"), ".cu")[1]
    is_seen = "out-of-bounds" in [each.rule for each in analysis.findings]
    assert is_seen or analysis.statuses[0].status.label == "partial"


def test_an_overrun_in_a_loop_that_only_runs_when_another_does_not():
    check(cuda(32, """
        __shared__ float s[64];
        s[tid] = s[tid + 32] = 0;
        __syncthreads();
        int k = 0;
        for (; k < first && k < 8; k++) out[k] = s[k];
        for (; k < second && k < 8; k++) out[k] = s[k + (mode == 2 ? 64 : 0)]; // warning out-of-bounds
        """, parameters="float* out, int first, int second, int mode"), ".cu")  # fmt: skip


def test_what_the_first_trip_of_an_open_loop_sets_is_known_after_it():
    check(glsl(64, """
        shared float s[64];
        void main() {
            uint offset = 0;
            for (uint i = 0; i < p.n; i++) {
                data[tid + 64 * i] = 0;
                if (p.flag == 7) offset = 1;
            }
            s[tid + offset] = 1; // warning out-of-bounds: p.flag = 7
        }"""))  # fmt: skip
