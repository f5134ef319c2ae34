"""Measured accesses, written as CUDA kernels and costed through the whole pipeline."""

import json
from pathlib import Path

from lanewise.views.accesses import access_views
from support import analyse

MEASURED = Path(__file__).parents[1] / "hardware" / "measured" / "access-costs.jsonl"
TYPES = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "uint2", 16: "uint4"}
SAMPLE_EVERY = 11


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
