import pytest

from support import analyse, check, cuda, faults, fix, glsl


def test_a_read_of_another_lanes_write_needs_a_barrier():
    check(glsl(64, """
        shared float a[64], b[64], own[64];
        void main() {
            a[tid] = 1; b[tid] = 1; own[tid] = 1;
            data[tid] = own[tid] + a[63 - tid]; // error missing-barrier: Lane 63 reads `a[0]`, which lane 0 writes
            barrier();
            data[tid] = b[63 - tid];
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("between", "within_subgroup", "across"),
    [
        ("barrier();", True, True),
        ("subgroupBarrier();", True, False),
        ("memoryBarrierShared();", False, False),
        ("groupMemoryBarrier();", False, False),
        ("memoryBarrierShared(); barrier();", True, True),
        ("if (tid % 32 == 5) subgroupBarrier();", False, False),
        ("controlBarrier(2, 2, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);", True, True),
        ("controlBarrier(3, 3, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);", True, False),
        ("controlBarrier(2, 3, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);", True, False),
        ("controlBarrier(2, 2, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);", False, False),
        ("controlBarrier(2, 2, gl_StorageSemanticsShared, gl_SemanticsRelaxed);", False, False),
    ],
)
def test_each_barrier_orders_what_its_scopes_say(between, within_subgroup, across):
    for partner, ordered in ((1, within_subgroup), (32, across)):
        source = f"shared float s[64]; void main() {{ s[tid] = 1; {between} data[tid] = s[tid ^ {partner}]; }}"
        found = [finding.rule for finding in faults(analyse(glsl(64, source))[1])]
        assert found == ([] if ordered else ["missing-barrier"])


def test_a_tile_needs_a_barrier_even_against_its_own_subgroup():
    check(glsl(32, """
        shared float s[256];
        void main() {
            SUMS m = SUMS(0.0);
            coopMatStore(m, s, 0, 16, ROWS);
            coopMatLoad(m, s, 0, 16, ROWS); // error missing-barrier: tile store
        }"""))  # fmt: skip


def test_a_reduction_without_its_barrier_is_one_finding():
    check(glsl(128, """
        shared float s[128];
        void main() {
            s[tid] = data[tid];
            barrier();
            for (uint step = 64; step > 0; step /= 2) {
                if (tid < step) s[tid] += s[tid + step]; // error missing-barrier
            }
            if (tid == 0) data[0] = s[0];
        }"""))  # fmt: skip


@pytest.mark.parametrize(("slots", "racy"), [(1, True), (2, False), (3, False)])
def test_a_ring_needs_one_barrier_a_trip(slots, racy):
    source = f"""
        shared float s[{slots}][64];
        void main() {{
            for (uint k = 0; k < p.k; k += 64) {{
                s[k / 64 % {slots}][tid] = data[k + tid]; {"// error missing-barrier" * racy}
                barrier();
                data[k + tid] = s[k / 64 % {slots}][63 - tid];
            }}
        }}"""
    check(glsl(64, source))


def test_tests_that_mean_the_same_go_the_same_way():
    check(glsl(64, """
        shared float s[64], t[64], u[64];
        void main() {
            if (p.n / 32 >= 3) s[tid] = 1;
            if (p.n >= 96) barrier();
            if (p.n > 95) data[tid] = s[63 - tid];
            if (p.scale > 0.5) t[tid] = 1;
            if (p.scale > 0.25) barrier();
            if (!(p.scale <= 0.5)) data[tid] = t[63 - tid];
            const uint mode = ids[gl_WorkGroupID.x];
            if (mode == 2) u[tid] = 1;
            if (mode != 0) barrier();
            if (mode > 1 && mode < 3) data[tid] = u[63 - tid];
        }"""))  # fmt: skip


def test_a_race_that_takes_a_particular_argument_names_it():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            if (p.flag != 7) barrier();
            data[tid] = s[63 - tid]; // warning missing-barrier: p.flag = 7
        }"""))  # fmt: skip


def test_a_loop_of_no_trips_holds_no_barrier():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            for (uint k = 0; k < p.k; k += 16) barrier();
            data[tid] = s[63 - tid]; // warning missing-barrier: p.k = 0
        }"""))  # fmt: skip


def test_data_may_skip_the_barrier_of_the_last_trip():
    check(glsl(64, """
        shared float s[64];
        void main() {
            for (uint k = 0; k < p.k; ++k) {
                barrier();
                s[tid] = data[k * 64 + tid];
                barrier();
                if (s[0] + s[63 - tid] < 0.0) continue;
                barrier();
            }
            s[tid] = 0; // warning missing-barrier: particular data
        }"""))  # fmt: skip


def test_atomics_race_only_with_plain_accesses():
    check(glsl(64, """
        shared uint count;
        void main() {
            if (tid == 0) count = 0;
            barrier();
            atomicAdd(count, 1u);
            atomicMax(count, tid);
            ids[tid] = count; // error missing-barrier
        }"""))  # fmt: skip


def test_lanes_that_data_picks_are_not_taken_to_collide():
    check(glsl(64, """
        shared uint winner;
        void main() {
            if (data[tid] == 1.0) winner = tid;
            barrier();
            ids[tid] = winner;
        }"""))  # fmt: skip


def test_a_barrier_that_lanes_miss():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            if (tid >= 40) return;
            barrier(); // error divergent-barrier: Only 40 of the workgroup's 64 lanes
            data[tid] = s[39 - tid];
            barrier();
        }"""))  # fmt: skip


RAGGED_EXIT = """
    shared float s[64];
    void main() {
        if (gl_GlobalInvocationID.x >= p.n) return;
        s[tid] = 1;
        barrier(); // warning divergent-barrier: p.n =
        data[tid] = s[63 - tid];
    }"""


def test_an_early_exit_diverges_only_at_ragged_sizes():
    check(glsl(64, RAGGED_EXIT))


def test_an_assumption_rules_ragged_sizes_out():
    assert analyse(glsl(64, RAGGED_EXIT), assume=("p.n % 64 == 0",))[1].findings == []


def test_data_that_only_looks_varying_may_guard_a_barrier():
    check(glsl(64, """
        shared float s[64];
        void main() {
            const bool on = subgroupMax(data[tid]) > 0.0;
            if (on) s[tid] = 1;
            if (on) barrier();
            if (on) data[tid] = s[63 - tid];
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("partner", "size", "barrier"), [(1, 32, "subgroupBarrier();"), (32, 32, "barrier();"), (1, None, "barrier();")]
)
def test_the_fix_is_the_narrowest_barrier_at_a_uniform_place(partner, size, barrier):
    source = f"""
        shared float s[64];
        void main() {{
            s[tid] = 1;
            if (tid < 5) {{
                data[tid] = s[tid ^ {partner}];
            }}
        }}"""
    _, fixed = fix(glsl(64, source), subgroup_size=size)
    assert f"s[tid] = 1;\n    {barrier}\n    if (tid < 5)" in fixed
    check(fixed)


def test_a_race_between_two_thresholds():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 1;
            if (p.n / 32 >= 3) barrier();
            if (p.n >= 95) data[tid] = s[63 - tid]; // warning missing-barrier: p.n = 95
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("clear", "first", "second", "index", "rule"),
    [
        ("bins[tid] = 0;", "barrier();", "barrier();", "ids[tid] & 63", None),
        ("bins[tid] = 0;", "", "barrier();", "ids[tid] & 63", "missing-barrier"),
        ("bins[tid] = 0;", "barrier();", "", "ids[tid] & 63", "missing-barrier"),
        ("", "barrier();", "barrier();", "ids[tid] & 63", "uninitialized-read"),
        ("bins[tid] = 0;", "", "", "tid + ids[tid]", None),
    ],
)
def test_an_index_from_data_meets_whatever_covers_the_whole_array(clear, first, second, index, rule):
    body = f"{clear} {first} atomicAdd(bins[{index}], 1u); {second} ids[tid] = bins[tid];"
    analysis = analyse(glsl(64, f"shared uint bins[64]; void main() {{ {body} }}"))[1]
    assert [finding.rule for finding in faults(analysis)] == [rule] * bool(rule)


def test_one_barrier_mends_all_the_arrays_that_lack_it():
    _, fixed = fix(glsl(64, """
        shared float near[64], far[64];
        void main() {
            for (uint k = 0; k < p.k; ++k) {
                near[tid] = 1;
                far[tid] = 1;
                barrier();
                data[k] = near[tid ^ 1] + far[tid ^ 32];
            }
        }"""))  # fmt: skip
    check(fixed)


def test_a_race_that_takes_one_switch_on_and_another_off():
    check(glsl(64, """
        shared float s[64];
        void main() {
            s[tid] = 0;
            barrier();
            if (p.flag != 0) s[tid] = 1;
            if (p.n != 0) barrier();
            if (p.k == 1) data[tid] = s[63 - tid]; // warning missing-barrier: p.k = 1
        }"""))  # fmt: skip


def test_a_barrier_that_only_a_late_trip_skips():
    check(glsl(64, """
        shared float s[64];
        void main() {
            for (uint k = 0; k < p.k; k += 16) {
                s[tid] = 1; // error missing-barrier
                barrier();
                data[k] = s[63 - tid];
                if (k % 128 != 112) barrier();
            }
        }"""))  # fmt: skip


def test_lanes_under_one_test_on_data_may_all_pass_it():
    check(glsl(64, """
        shared float s[64], best;
        void main() {
            if (tid == 0) best = 0;
            barrier();
            if (data[tid] > 0.0) {
                best += 1;
                s[tid] = 1;
                data[tid] = s[tid ^ 32]; // warning missing-barrier: particular data
            }
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("faulty", "mended"),
    [
        (
            "for (uint k = 32; k > 0; k /= 2)\n  if (tid < k) s[tid] += s[tid + k];",
            "for (uint k = 32; k > 0; k /= 2) {\n  barrier();\n  if (tid < k) s[tid] += s[tid + k];\n}",
        ),
        (
            "s[tid] = 2;\nif (tid > 60) return;\ndata[tid] = s[63 - tid];",
            "s[tid] = 2;\nbarrier();\nif (tid > 60) return;\ndata[tid] = s[63 - tid];",
        ),
        (
            "s[tid] = 2;\n[[unroll]]\nfor (uint i = 0; i < 64; ++i) data[tid] += s[i];",
            "s[tid] = 2;\nbarrier();\n[[unroll]]\nfor (uint i = 0; i < 64; ++i) data[tid] += s[i];",
        ),
    ],
)
def test_a_barrier_goes_where_it_can_stand(faulty, mended):
    source = "shared float s[64];\nvoid main() {{ s[tid] = 1; barrier();\n{}\n}}"
    assert fix(glsl(64, source.format(faulty)))[1] == glsl(64, source.format(mended))


def test_a_reduction_that_trusts_volatile_is_one_finding():
    _, analysis = analyse("""
        __global__ void k(float* out) {
            __shared__ volatile float s[64];
            int t = threadIdx.x;
            s[t] = out[t]; s[t + 32] = 0; __syncthreads();
            s[t] += s[t + 16];
            s[t] += s[t + 8];
            s[t] += s[t + 4];
        }
        void run(float* out) { k<<<1, 32>>>(out); }""", ".cu")  # fmt: skip
    (finding,) = analysis.findings
    assert (finding.rule, finding.severity.label) == ("missing-barrier", "warning")
    assert {each.span.line for each in finding.related} == {6, 7, 8}


def test_a_flag_must_be_cleared_before_any_lane_may_raise_it():
    check(glsl(64, """
        shared uint found;
        void main() {
            if (tid == 0) found = 0;
            if (data[tid] > 0) found = 1; // warning missing-barrier: particular data
            barrier();
            data[tid] = found;
        }"""))  # fmt: skip


@pytest.mark.parametrize(("value", "severity"), [("subgroupAdd(own)", "hint"), ("own", "error")])
def test_a_write_that_pools_the_reads_cannot_overtake_them(value, severity):
    check(glsl(32, f"""
        shared float s[32];
        void main() {{
            s[tid] = data[tid];
            barrier();
            float own = s[tid];
            float total = {value};
            if (tid == 0) s[1] = total; // {severity} missing-barrier
        }}"""))  # fmt: skip


def test_a_list_that_a_ballot_compacts_needs_a_barrier_before_it_is_read():
    def rules(between):
        return [each.rule for each in analyse(glsl(32, f"""
            shared uint list[32];
            void main() {{
                bool keep = data[tid] > 0;
                uint rank = subgroupBallotExclusiveBitCount(subgroupBallot(keep));
                if (keep) list[rank] = tid;
                {between}
                data[tid] = list[tid];
            }}"""))[1].findings]  # fmt: skip

    assert sorted(rules("")) == ["incomplete-analysis", "missing-barrier"]
    assert rules("barrier();") == ["incomplete-analysis"]


def test_a_round_size_that_is_too_small_is_named_with_its_value():
    check(glsl(1024, """
        void main() {
            if (tid * 2 >= gl_NumWorkGroups.y) return;
            barrier(); // warning divergent-barrier: workgroups in y = 1024
        }"""))  # fmt: skip


def test_a_helper_that_lacks_a_barrier_is_one_finding_for_all_its_arrays():
    helper = """__device__ void fold(volatile float* s, int tid) {
        s[tid] += s[tid + 32];
        s[tid] += s[tid + 16]; // warning missing-barrier
    }"""
    check(cuda(32, """
        __shared__ float a[64], b[64];
        a[tid] = a[tid + 32] = b[tid] = b[tid + 32] = out[tid];
        __syncthreads();
        fold(a, tid);
        __syncthreads();
        fold(b, tid);
        out[tid] = a[tid] + b[tid];""", head=helper), ".cu")  # fmt: skip
