"""The models against the documents that describe other hardware, and against plain counting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.hardware import banks, coalescing
from lanewise.hardware.layouts import matrix_layout
from lanewise.hardware.requests import Requests
from lanewise.hardware.targets import load_target
from lanewise.hardware.wording import number_ranges
from lanewise.ir.types import F16, F32, S8, TF32, Matrix, Scope, Use

HOPPER = load_target("nvidia-hopper")
WARPS = st.lists(st.none() | st.integers(-40, 300), min_size=32, max_size=32)


def request(offsets, width=4, load=False):
    active = np.array([[offset is not None for offset in offsets]])
    return Requests(np.array([[offset or 0 for offset in offsets]]), active, width, load)


@pytest.mark.parametrize(
    ("word", "in_order", "segments", "sectors"),
    [
        (lambda lane: lane, [64, 64], [64, 64], 4),
        (lambda lane: lane ^ 5, [32] * 32, [64, 64], 4),
        (lambda lane: lane + 1, [32] * 32, [128, 64, 32], 5),
        (lambda lane: 2 * lane, [32] * 32, [128, 128], 8),
        (lambda lane: lane // 16 * 1024 + lane % 16, [64, 64], [64, 64], 4),
    ],
)
def test_each_generation_coalesces_by_its_own_rules(word, in_order, segments, sectors):
    warp = request([4 * word(lane) for lane in range(32)])
    for name, sizes in (("nvidia-cc1.1", in_order), ("nvidia-cc1.3", segments), ("nvidia-hopper", [32] * sectors)):
        rules = load_target(name).coalescing
        assert [each.size for each in coalescing.transactions(rules, warp)] == sizes
        assert [int(each[0]) for each in coalescing.sectors(rules, warp)] == [sum(sizes) // 32, 4]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(WARPS, st.sampled_from([1, 2, 3, 4, 12, 16, 48]))
def test_sectors_are_those_that_hold_an_asked_byte(offsets, width):
    asked = {offset + byte for offset in offsets if offset is not None for byte in range(width)}
    actual, ideal = coalescing.sectors(HOPPER.coalescing, request(offsets, width))
    assert (actual[0], ideal[0]) == (len({byte // 32 for byte in asked}), -(-len(asked) // 32))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(WARPS, st.sampled_from([1, 2, 4, 8, 16]), st.booleans(), st.sampled_from(["nvidia-hopper", "intel-xe2"]))
def test_the_cost_agrees_with_its_explanation(indices, width, load, name):
    warp = request([index and index * width for index in indices], width, load)
    rules = load_target(name).banks
    phases = banks.phases(rules, warp)
    actual, ideal = banks.wavefronts(rules, warp)
    assert (actual[0], ideal[0]) == (sum(phase.wavefronts for phase in phases), len(phases))


@pytest.mark.parametrize(("component", "k"), [(F16, 8), (F16, 16), (TF32, 4), (TF32, 8), (S8, 16), (S8, 32)])
def test_mma_fragments_follow_the_formulas_of_ptx(component, k):
    run = 32 // component.bits
    formulas = {
        (Use.A, 16, k): lambda g, t, i: [g + 8 * (i // run & 1), run * t + i % run + 4 * run * (i // run >> 1)],
        (Use.B, k, 8): lambda g, t, i: [run * t + i % run + 4 * run * (i // run), g],
        (Use.ACCUMULATOR, 16, 8): lambda g, t, i: [g + 8 * (i >> 1), 2 * t + (i & 1)],
    }
    for (use, rows, columns), formula in formulas.items():
        matrix = Matrix(component, Scope.SUBGROUP, rows, columns, use, "mma", (16, 8, k))
        expected = [[formula(lane >> 2, lane & 3, i) for i in range(rows * columns // 32)] for lane in range(32)]
        assert matrix_layout(HOPPER.layouts, matrix, 32).cells.tolist() == expected


@pytest.mark.parametrize(
    ("name", "wave", "component", "use", "place"),
    [
        ("amd-rdna3", 64, F16, Use.A, lambda i, k: (i + 48, k)),
        ("amd-rdna3", 32, F16, Use.B, lambda k, j: (j + 16, k)),
        ("amd-rdna3", 32, F32, Use.ACCUMULATOR, lambda i, j: (16 * (i % 2) + j, i // 2)),
        ("amd-rdna3", 64, F32, Use.ACCUMULATOR, lambda i, j: (16 * (i % 4) + j, i // 4)),
        ("amd-rdna4", 32, F16, Use.A, lambda i, k: (16 * (k // 4 % 2) + i, 4 * (k // 8) + k % 4)),
        ("amd-rdna4", 32, S8, Use.B, lambda k, j: (16 * (k // 8) + j, k % 8)),
        ("amd-rdna4", 32, F32, Use.ACCUMULATOR, lambda i, j: (16 * (i // 8) + j, i % 8)),
        ("amd-rdna4", 64, F16, Use.B, lambda k, j: (16 * (k // 4) + j, k % 4)),
        ("amd-rdna4", 64, S8, Use.A, lambda i, k: (32 * (k // 4 % 2) + 16 * (k // 8) + i, k % 4)),
        ("amd-rdna4", 64, F32, Use.ACCUMULATOR, lambda i, j: (32 * (i // 4 % 2) + 16 * (i // 8) + j, i % 4)),
    ],
)
def test_amd_layouts_follow_amds_formulas(name, wave, component, use, place):
    cells = matrix_layout(load_target(name).layouts, Matrix(component, Scope.SUBGROUP, 16, 16, use), wave).cells
    assert all(cells[place(row, column)].tolist() == [row, column] for row in range(16) for column in range(16))


def test_sets_of_lanes_are_written_briefly():
    assert number_ranges(range(8)) == "0-7"
    assert number_ranges(range(0, 32, 4)) == "0, 4, ... 28"
    assert number_ranges([0, 1, 2, 16, 17, 20]) == "0-2, 16-17, 20"
