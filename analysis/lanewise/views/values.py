"""Hovers that are not about one access: a shared array, and an integer's value in each lane."""

from collections.abc import Sequence
from itertools import groupby

from lanewise.hardware.targets import default_target
from lanewise.hardware.wording import is_progression
from lanewise.ir.nodes import Region
from lanewise.memory.budget import shared_bytes, shared_limit, used_regions
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural
from lanewise.views.document import Block, Document, Table, code

LANES_IN_A_ROW = 8


def explain_region(kernel: Kernel, region: Region) -> Document:
    """A shared array's bytes, and its share of the limit."""
    title = f"shared {code(region.name)}"
    if region.size is None:
        return Document(title, ["Its size is set at the launch, and is not known."])
    used = used_regions(kernel.simulation)
    limit = shared_limit(kernel.program, kernel.target or default_target(kernel.program.dialect.api))
    sentence = plural(region.size, "byte")
    if limit and limit.bytes:
        estimate = "estimated " if limit.estimated else ""
        sentence += (
            f": {region.size / limit.bytes:.1%} of the {estimate}{limit.bytes:,} that {code(limit.owner)} allows"
        )
    blocks: list[Block] = [f"{sentence}."]
    if region not in used:
        blocks.append(f"No live code of {code(kernel.program.name)} uses it.")
    elif len(used) > 1:
        total = shared_bytes(used)
        share = f" ({total / limit.bytes:.1%})" if limit and limit.bytes else ""
        blocks.append(f"The {len(used)} shared variables of {code(kernel.program.name)} take {total:,} bytes{share}.")
    return Document(title, blocks)


def explain_values(title: str, values: Sequence[int | None]) -> Document:
    """`values` has one entry for each lane of the workgroup; None for a lane that is idle."""
    summary = summarise_values(values)
    shown = [value for value in values if value is not None]
    if len(set(shown)) <= 1 or (len(shown) == len(values) and is_progression(shown)):
        return Document(title, [summary])
    rows = [
        [
            f"{start}+",
            *(str(values[lane]) if lane < len(values) and values[lane] is not None else "-" for lane in lanes),
        ]
        for start in range(0, len(values), LANES_IN_A_ROW)
        for lanes in [range(start, start + LANES_IN_A_ROW)]
    ]
    return Document(title, [summary, Table("", ["lane", *map(str, range(LANES_IN_A_ROW))], rows, brief=10)])


def summarise_values(values: Sequence[int | None]) -> str:
    """As in "0, 8, 16, ... 248", "0, 1, 2, 3, each in 32 lanes" or "0, 1, 2, ... 7, repeating"."""
    shown = [value for value in values if value is not None]
    if not shown:
        return "no lane evaluates it"
    idle = f" (in {len(shown)} of {len(values)} lanes)" if len(shown) < len(values) else ""
    if len(set(shown)) == 1:
        return f"{shown[0]}{idle or ' in every lane'}"
    period = next(size for size in range(1, len(shown) + 1) if shown[size:] == shown[: len(shown) - size])
    repeats = 2 * period <= len(shown)
    cycle = shown[:period] if repeats else shown
    lengths = {len(list(run)) for _, run in groupby(cycle)}
    run = lengths.pop() if len(lengths) == 1 else 1
    steps = cycle[::run]
    if len(steps) <= LANES_IN_A_ROW:
        listed = ", ".join(map(str, steps))
    elif is_progression(steps):
        listed = f"{steps[0]}, {steps[1]}, {steps[2]}, ... {steps[-1]}"
    else:
        return f"{', '.join(map(str, shown[:LANES_IN_A_ROW]))}, ...: from {min(shown)} to {max(shown)}{idle}"
    return listed + (f", each in {run} lanes" if run > 1 else "") + (", repeating" if repeats else "") + idle
