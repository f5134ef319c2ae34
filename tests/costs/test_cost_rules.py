import pytest

from lanewise.hardware.targets import load_target
from support import check, glsl


def costs(lanes, source, target=None):
    return check(glsl(lanes, source), costs=True, target=target and load_target(target))


def test_a_column_conflicts_and_a_row_or_a_broadcast_does_not():
    costs(32, """
        shared float s[32 * 32];
        void main() {
            for (uint i = 0; i < 32; ++i) s[i * 32 + tid] = data[i * 32 + tid];
            barrier();
            data[tid] = s[tid] + s[7] + s[tid / 8] + s[tid * 33];
            data[tid] = s[tid * 32]; // warning bank-conflict: 32 times the ideal 1: lanes 0-31 want
            data[tid] = s[tid * 2 + 8]; // hint bank-conflict: lanes 0, 16
        }""")  # fmt: skip


def test_the_worst_subgroup_and_trip_give_one_finding():
    costs(64, """
        shared float s[1024];
        void put(uint at) {
            s[at] = 0.0; // warning bank-conflict: takes 8 wavefronts
            barrier();
        }
        void main() {
            put(tid);
            for (uint step = 1; step <= 8; step *= 2) put(tid < 32 ? tid : tid * step);
        }""")  # fmt: skip


def test_a_handful_of_lanes_is_not_worth_a_warning_and_data_makes_it_a_hint():
    costs(32, """
        shared float s[1024], t[1024];
        void main() {
            if (tid < 4) s[tid * 32] = data[tid * 64];
            if (data[tid] > 0.0) t[tid * 32] = 1.0; // hint bank-conflict: if the data lets
        }""")  # fmt: skip


def test_a_tile_is_told_a_better_stride():
    costs(32, """
        shared float16_t s[16 * 72];
        void main() {
            for (uint i = tid; i < 16 * 72; i += 32) s[i] = float16_t(0);
            barrier();
            TILE(16, 16) a;
            coopMatLoad(a, s, 0, 72, ROWS);
            coopMatLoad(a, s, 0, 64, ROWS); // warning bank-conflict: With stride 72 instead of 64 it would take 4
        }""")  # fmt: skip


def test_sectors_that_are_filled_are_coalesced_however_they_are_split():
    costs(32, """
        void main() {
            float sum = data[tid / 8 * 4096 + tid % 8] + data[31 - tid] + data[tid + 1] + data[tid / 16 * 4096];
            sum += data[tid * 2]; // hint uncoalesced-access: 8 sectors, 2 times the ideal 4
            sum += data[tid * p.n]; // warning uncoalesced-access: taking `p.n` as large and aligned
            sum += data[tid % 8 * p.n + tid / 8 * p.k]; // hint uncoalesced-access: `p.k`, `p.n`
            data[p.k * 32 + tid] = sum + data[ids[tid]];
        }""")  # fmt: skip


@pytest.mark.parametrize(
    ("target", "mark"),
    [("nvidia-cc1.1", "// warning uncoalesced-access: 32 transactions"), ("nvidia-cc1.3", ""), (None, "")],
)
def test_only_the_first_generation_minds_the_order(target, mark):
    costs(32, f"""
        void main() {{
            float value = data[tid ^ 1]; {mark}
            data[tid / 16 * 1024 + tid % 16] = value;
        }}""", target)  # fmt: skip


def test_twice_the_ideal_is_a_warning_only_in_a_loop_or_for_a_matrix():
    costs(32, """
        shared float a[256], b[256], c[256], d[256];
        shared float16_t tile[256];
        void main() {
            a[tid * 2] = 0.0; // hint bank-conflict: 2 times
            b[tid * 4] = 0.0; // warning bank-conflict: 4 times
            for (uint i = 0; i < p.n; ++i) c[tid * 2] = data[i]; // warning bank-conflict: 2 times
            do { d[tid * 2] = 0.0; } while (false); // hint bank-conflict: 2 times
            TILE(16, 16) m = TILE(16, 16)(0.0);
            coopMatStore(m, tile, 0, 16, ROWS); // warning bank-conflict: 2 times
        }""")  # fmt: skip


def test_one_array_and_pattern_give_one_finding_at_the_gravest_place():
    analysis = costs(32, """
        shared float s[1024], t[64];
        void main() {
            s[tid * 2] = 0.0;
            barrier();
            for (uint i = 0; i < p.n; ++i) data[tid] += s[tid * 2]; // warning bank-conflict: `s`
            barrier();
            s[tid * 32] = 0.0; // warning bank-conflict: 32 times
            t[tid * 2] = 0.0; // hint bank-conflict: `t`
        }""")  # fmt: skip
    first = analysis.findings[0]
    assert [each.span.text for each in first.related] == [span.text for span in first.echoes] == ["s[tid * 2]"]
    assert first.echoes[0].line == first.span.line - 2


def test_a_gemm_reads_its_thread_tiles_merged():
    gemm = """
        shared float a[128 * 8], b[8 * 128];
        void main() {
            for (uint i = tid; i < 1024; i += 256) { a[i] = data[i]; b[i] = data[1024 + i]; }
            barrier();
            const uint row = tid / 16 * 8, column = tid % 16 * COLUMNS;
            float sum = 0.0;
            for (uint k = 0; k < 8; ++k)
                for (uint i = 0; i < 8; ++i)
                    for (uint j = 0; j < COLUMNS; ++j)
                        sum += a[(row + i) * 8 + k] * b[k * 128 + column + j];MARK
            data[tid] = sum;
        }"""
    costs(256, gemm.replace("COLUMNS", "4").replace("MARK", ""))
    mark = " // warning bank-conflict: merged with its neighbours into 16 bytes a lane, takes 8 wavefronts, 2 times"
    costs(256, gemm.replace("COLUMNS", "8").replace("MARK", mark))


def test_global_neighbours_are_costed_by_the_sectors_that_they_fill_together():
    costs(32, """
        void main() {
            data[2 * tid] = 1.0;
            data[2 * tid + 1] = 2.0;
            for (uint i = 0; i < 8; ++i) if (tid * 8 + i < p.n) data[1024 + tid * 8 + i] = 0.0;
            for (uint i = 0; i < 4; ++i) data[2048 + (tid / 4 + i / 2 * 8) * p.k + tid % 4 * 2 + i % 2] = 0.0;
            for (uint i = 0; i < 2; ++i) ids[tid * 16 + i] = 0; // warning uncoalesced-access: with 1 neighbour,
            for (uint i = 0; i < 64; ++i) ids[4096 + tid * 64 + i] = 0; // warning uncoalesced-access: 8 times
        }""")  # fmt: skip


@pytest.mark.parametrize(
    "second",
    [
        "barrier(); data[2 * tid + 1] = 2.0;",
        "else data[2 * tid + 1] = 2.0;",
        "ids[tid] = uint(data[2 * tid + 1]);",
        "data[2 * tid] = 2.0;",
        "data[2 * tid + 65] = 2.0;",
    ],
)
def test_what_does_not_fill_the_same_sectors_at_the_same_time_is_no_neighbour(second):
    costs(32, f"""
        void main() {{
            if (p.flag > 0) data[2 * tid] = 1.0; // hint uncoalesced-access: 8 sectors, 2 times the ideal 4
            {second}
        }}""")  # fmt: skip


def test_a_device_with_no_cache_has_no_neighbours():
    costs(32, """
        void main() {
            data[4 * tid] = 1.0; // warning uncoalesced-access
            data[4 * tid + 1] = data[4 * tid + 2] = data[4 * tid + 3] = 2.0;
        }""", "nvidia-cc1.3")  # fmt: skip
