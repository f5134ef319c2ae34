"""Measured accesses, written as CUDA kernels and costed through the whole pipeline."""

import json
from pathlib import Path

import pytest

from lanewise.views.accesses import access_views
from support import analyse

MEASURED = Path(__file__).parents[1] / "hardware" / "measured" / "access-costs.jsonl"
TYPES = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "uint2", 16: "uint4"}
SAMPLE_EVERY = 11
MERGED = [json.loads(line) for line in MEASURED.with_name("merged-costs.jsonl").read_text().splitlines()]
# One access stands for all its trips, so a leftover that takes a narrower instruction is not seen.
WITH_LEFTOVERS = {"loop6", "off1", "off2", "stores3", "stores_off1", "half5"}
# Where the model is wrong today: what it gives for each instruction, as kind, bytes and wavefronts.
MISSED = {
    # The IR has no `#pragma unroll 1` or 2, and `blockDim` is a constant in it.
    "nounroll": {("load", 16, 8)},
    "unroll2": {("load", 16, 8)},
    "bdim": {("load", 16, 32)},
    # The body is too large for nvcc to unroll unasked, and it loses the alignment in the loop that it keeps.
    "heavy": {("load", 16, 32)},
    "outer8x8x8": {("load", 16, 2), ("load", 16, 8)},
    "outer16x8x8": {("load", 16, 2), ("load", 16, 8)},
    "outer64x8x8": {("load", 16, 2), ("load", 16, 4)},
    # ptxas merges less for sm_90 than it does for sm_120.
    "load_then_store": {("load", 16, 4), ("store", 16, 4)},
    # nvcc does more: it unrolls an open loop, sees through a division or half an XOR, or loads ahead of a test.
    "open": {("load", 4, 32)},
    "divpadu": {("load", 4, 4)},
    "xor4": {("load", 4, 4)},
    "first_then_guarded": {("load", 4, 4), ("load", 16, 4)},
    # It makes one store of the two arms.
    "ifelse_st": {("store", 4, 1), ("store", 4, 3)},
}


def statement(row):
    if "ldm" in row:
        kind, element = row["op"].removeprefix("wmma."), {"f16": "half", "f32": "float"}[row["type"]]
        major, place = f"{row['major'][:3]}_major", f"({element}*)tile"
        if row["use"] != "Accumulator":
            fragment = f"fragment<matrix_{row['use'].lower()}, 16, 16, 16, {element}, {major}> f;"
            return f"{fragment} load_matrix_sync(f, {place}, {row['ldm']});"
        operands = f"f, {place}" if kind == "load" else f"{place}, f"
        fragment = f"fragment<accumulator, 16, 16, 16, {element}> f;"
        return f"{fragment} {kind}_matrix_sync({operands}, {row['ldm']}, mem_{major});"
    if "bytes" in row:
        place = f"*({TYPES[row['bytes']]}*)({'data' if 'global' in row['op'] else 'tile'} + offset)"
        access = f"{place} = value" if row["op"].startswith("st") else f"value = {place}"
        return f"{TYPES[row['bytes']]} value = {{}}; if (offset >= 0) {access};"
    name, count, *transposed = row["op"].split(".")
    opcode, count = ".".join([name, "sync.aligned.m8n8", count, *transposed, "shared.b16"]), int(count[1])
    registers = "{" + ", ".join(f"%{number}" for number in range(count)) + "}"
    values = ", ".join(f'"{"=" * (name == "ldmatrix")}r"(r[{number}])' for number in range(count))
    start = "unsigned r[4] = {}; unsigned at = __cvta_generic_to_shared(tile + offset);"
    if name == "ldmatrix":
        return f'{start} asm volatile("{opcode} {registers}, [%{count}];" : {values} : "r"(at));'
    return f'{start} asm volatile("{opcode} [%{count}], {registers};" :: {values}, "r"(at));'


def inspected(row):
    offsets = ", ".join(str(-1 if offset is None else offset) for offset in row.get("offsets", [0]))
    source = f"""
        #include <mma.h>
        using namespace nvcuda::wmma;
        __constant__ const int OFFSETS[32] = {{{offsets}}};
        __global__ void measured(char* data) {{
            __shared__ __align__(128) char tile[49152];
            const int offset = OFFSETS[threadIdx.x];
            {statement(row)}
        }}
        void launch(char* data) {{ measured<<<1, 32>>>(data); }}"""
    [view] = access_views(analyse(source, ".cu")[1].variants[0].kernels)
    return view.record()


def test_a_table_of_offsets_costs_what_was_measured():
    for line in MEASURED.read_text().splitlines()[::SAMPLE_EVERY]:
        row = json.loads(line)
        key = "sectors" if "sectors" in row else "wavefronts"
        assert inspected(row)[key] == row[key], row


def merged_costs(row):
    frame = MEASURED.with_name("merged-frame.cu").read_text().replace("ELEMENT", row["element"])
    source, start = frame.replace("BODY", row["body"]), frame.index("BODY")
    _, analysis = analyse(source, ".cu", values={"n": str(row["n"])} if "n" in row else {})
    views = [view for view in access_views(analysis.kernels) if 0 <= view.span.start - start < len(row["body"])]
    return {
        (view.node.kind, view.model.requests(view.touch, view.cost).width, view.cost.actual)
        for view in views
        if view.space == "shared" and view.cost
    }


@pytest.mark.parametrize("row", MERGED, ids=lambda row: row["name"])
def test_neighbours_cost_what_nvcc_makes_of_them(row):
    measured = set()
    for each in row["instructions"]:
        name, _, bits = each["op"].partition(".")
        measured.add(({"LDS": "load", "STS": "store"}[name], int(bits.lstrip("US") or 32) // 8, each["wavefronts"]))
    if row["name"] in MISSED:
        assert merged_costs(row) == MISSED[row["name"]] != measured
    elif row["name"] in WITH_LEFTOVERS:
        assert merged_costs(row) == {max(measured)}
    else:
        assert merged_costs(row) == measured
