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
            data[tid] = s[tid * 2]; // warning bank-conflict: lanes 0, 16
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
            sum += data[tid * 2]; // warning uncoalesced-access: 8 sectors, 2 times the ideal 4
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
