"""Phrases that several rules' messages share."""

from collections.abc import Sequence
from itertools import groupby

from lanewise.ir.nodes import Access, Region, Rows
from lanewise.ir.program import Program
from lanewise.ir.types import Array, Matrix, Record, Scope, Type
from lanewise.simulate.geometry import scope_of

MAX_RUNS = 3


def element_of(region: Region) -> Type:
    type = region.type
    while isinstance(type, Array):
        type = type.element
    return type


def place(region: Region, byte: int) -> str:
    """`tile[3][5]` or `items[2].mass`; a byte where the region has no parts."""
    type, path = region.type, ""
    while True:
        if isinstance(type, Array) and type.stride:
            index, byte = divmod(byte, type.stride)
            type, path = type.element, f"{path}[{index}]"
        elif isinstance(type, Record) and (fields := [each for each in type.fields if each.offset <= byte]):
            type, path, byte = fields[-1].type, f"{path}.{fields[-1].name}", byte - fields[-1].offset
        else:
            return f"`{region.name}{path}`" if path or not byte else f"byte {byte} of `{region.name}`"


def actor(access: Access, lane: int | None, subgroup: int, program: Program) -> str:
    """Who makes an access: `lane 5`, `subgroup 1's tile load`."""
    if lane is not None:
        return f"lane {lane}"
    owner = "the workgroup" if scope_of(access) is Scope.WORKGROUP else f"{program.dialect.subgroup_noun} {subgroup}"
    return f"{owner}'s {'matrix' if isinstance(access.shape, Rows) else 'tile'} {access.kind}"


def lanes_named(lanes: Sequence[int], size: int, subgroup_noun: str, lane_noun: str) -> str:
    """`warps 0-7`, `thread 256`. The lanes are in order."""
    subgroups = sorted({lane // size for lane in lanes})
    noun, numbers = (subgroup_noun, subgroups) if len(lanes) == len(subgroups) * size else (lane_noun, lanes)
    return f"{noun}{'s' * (len(numbers) > 1)} {ranges(numbers)}"


def ranges(numbers: Sequence[int]) -> str:
    """`0-7, 9`."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    named = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:MAX_RUNS]]
    return ", ".join(named + ["..."] * (len(runs) > MAX_RUNS))


def verb(access: Access) -> str:
    return (
        "copies to" if access.asynchronous else {"load": "reads", "store": "writes", "atomic": "updates"}[access.kind]
    )


def scope_noun(scope: Scope, program: Program) -> str:
    return ("lane", program.dialect.subgroup_noun, "workgroup")[scope]


def shape(matrix: Matrix) -> str:
    return f"{matrix.rows}x{matrix.columns}"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
