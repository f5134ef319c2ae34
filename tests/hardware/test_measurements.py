"""The models against an H200."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from lanewise.hardware import banks, coalescing, shapes
from lanewise.hardware.layouts import ldmatrix_layout, matrix_layout
from lanewise.hardware.requests import Requests
from lanewise.hardware.targets import load_target
from lanewise.hardware.tiles import tile_requests
from lanewise.ir import types
from lanewise.ir.types import Matrix, Scope, Use

MEASURED = Path(__file__).parent / "measured"
HOPPER = load_target("nvidia-hopper")
USES = {"A": Use.A, "B": Use.B, "Accumulator": Use.ACCUMULATOR}


def rows(name):
    return [json.loads(line) for line in (MEASURED / name).read_text().splitlines()]


def request(row):
    offsets = row["offsets"]
    if matrices := re.search(r"matrix\.x(\d)", row["op"]):
        offsets = [offset if lane < 8 * int(matrices[1]) else None for lane, offset in enumerate(offsets)]
    active = np.array([[offset is not None for offset in offsets]])
    return Requests(np.array([[each or 0 for each in offsets]]), active, row.get("bytes", 16), row["op"] == "ld.shared")


def wmma(shape, use, component):
    size = shapes.operand_shape(shape, USES[use])
    return Matrix(getattr(types, component.upper()), Scope.SUBGROUP, *size, USES[use], "wmma", shape)


def predicted(row):
    if "sectors" in row:
        return coalescing.sectors(HOPPER.coalescing, request(row))[0].sum()
    if "offsets" in row:
        return banks.wavefronts(HOPPER.banks, request(row))[0].sum()
    matrix = wmma(tuple(row.get("shape", (16, 16, 16))), row["use"], row["type"])
    stride = row["ldm"] * matrix.component.size
    requests = tile_requests(HOPPER.layouts, matrix, 32, row["major"] == "column", 0, stride)
    return banks.wavefronts(HOPPER.banks, requests)[0].sum()


@pytest.mark.parametrize(("name", "count"), [("access-costs.jsonl", 970), ("wmma-costs.jsonl", 224)])
def test_every_measured_cost_is_predicted(name, count):
    measured = rows(name)
    assert len(measured) == count
    assert [row for row in measured if predicted(row) != row.get("sectors", row.get("wavefronts"))] == []


def test_the_phases_shown_add_up_to_the_measured_cost():
    for row in rows("access-costs.jsonl"):
        if "offsets" in row and "wavefronts" in row:
            assert sum(phase.wavefronts for phase in banks.phases(HOPPER.banks, request(row))) == row["wavefronts"]


def test_an_asynchronous_copy_costs_at_least_what_a_store_does():
    for row in rows("async-copy-costs.jsonl"):
        assert predicted(row) <= row["wavefronts"]
        if row["op"] == "cp.async.ca" and row["sources"] == [lane * row["bytes"] for lane in range(32)]:
            assert predicted(row) == row["wavefronts"]


@pytest.mark.parametrize("row", rows("lane-layouts.jsonl"), ids=lambda row: row["what"])
def test_lane_layouts_equal_the_registers_written_out(row):
    family, *words = row["what"].split()
    if family.startswith("ldmatrix"):
        layout = ldmatrix_layout(4, family.endswith(".trans"))
    elif family == "wmma":
        layout = matrix_layout(HOPPER.layouts, wmma(tuple(map(int, re.findall(r"\d+", words[0]))), *words[1:3]), 32)
    else:
        matrix = Matrix(getattr(types, words[2].upper()), Scope.SUBGROUP, row["rows"], row["cols"], USES[words[1]])
        layout = matrix_layout(HOPPER.layouts, matrix, 32)
    assert layout.cells.tolist() == row["lanes"]
    assert layout.basis != "estimated"


def test_hopper_lists_exactly_what_the_device_reports():
    reported = json.loads((MEASURED / "vulkan-h200.json").read_text())
    expected = {
        (
            f"{entry['M']}x{entry['N']}x{entry['K']}",
            entry["A"],
            entry["C"],
            flexible,
            entry.get("workgroupInvocations", 0),
        )
        for key, flexible in (("shapes", False), ("flexibleGranularities", True))
        for entry in reported[key]
    }
    assert expected == {
        (shape, a, c, products.flexible, lanes)
        for products in HOPPER.matrices["coopmat"].products
        for shape in products.shapes
        for a in products.a
        for c in products.c
        for lanes in products.workgroup_lanes or (0,)
    }
    assert HOPPER.shared_memory["vulkan"].bytes == reported["maxComputeSharedMemorySize"]
