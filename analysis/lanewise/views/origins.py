"""Which element of which buffer each place holds: in a sentence, a table and a drawing."""

from collections.abc import Iterator
from itertools import groupby, islice, pairwise, takewhile

import numpy as np

from lanewise.emulate.numbers import Array
from lanewise.hardware.wording import number_ranges
from lanewise.infer.holdings import Holding, Place
from lanewise.infer.notation import CONSTANT, OPAQUE, Notation
from lanewise.ir import types
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Region
from lanewise.rules.core.kernel import Kernel
from lanewise.views.document import Block, Cell, Drawing, Origins, Table, code, printable
from lanewise.views.matrices import layout_of

LATER = 2
MAX_SIDE = 64  # Of a drawing.
MAX_ROWS, MAX_RUNS = 128, 16  # Of a shared array, and in one of its rows.
FLAT_ROW_BYTES = 128


def of_holdings(kernel: Kernel, notation: Notation, holdings: Iterator[Holding], verb: str) -> Origins | None:
    """`verb` follows "Warp 0", with braces for the elements."""
    if (first := next(holdings, None)) is None:
        return None
    program, summary = kernel.program, notation.spell(first.notes, " ")
    is_one = program.lanes <= program.subgroup_size or (first.matrix and first.matrix.scope is types.Scope.WORKGROUP)
    who = "It" if is_one else f"{program.dialect.subgroup_noun.capitalize()} {first.subgroup}"
    sentences = [f"{who} {verb.format('computed numbers' if summary == OPAQUE else code(summary))}."]
    slots, lanes = _by_lane(kernel, first)
    if first.matrix:
        row = notation.spell((note for (row, _), place in first.cells.items() if row == 0 for note in place), " ")
        sentences += (
            [f"Row 0{first.name and f' of {code(first.name)}'} is {code(row)}."] if row not in ("", OPAQUE) else []
        )
    table = _lane_table(notation, slots, lanes) if lanes else _row_table(notation, first)
    others = (notation.spell(each.notes, " ") for each in holdings if each.subgroup == first.subgroup)
    told = takewhile(lambda text: OPAQUE not in text, others)
    if later := [text for text, _ in islice(groupby(each for each in told if each != summary), LATER + 1)]:
        sentences.append(f"Then {', then '.join(map(code, later[:LATER]))}{', and so on' * (len(later) > LATER)}.")
    blocks = [" ".join(sentences), _basis(notation, summary), *_sources(notation, slots, lanes), table]
    return Origins(summary, blocks, table)


def of_array(notation: Notation, region: Region, offsets: Array, notes: Array) -> Origins:
    summary, width = notation.spell(notes.tolist(), " "), _row_bytes(region, offsets)
    rows: dict[int, list[tuple[int, int, str]]] = {}
    for row in np.unique(offsets // width)[:MAX_ROWS].tolist():
        start, end = np.searchsorted(offsets, [row * width, (row + 1) * width])
        rows[row] = list(islice(_runs(notation, offsets[start:end] - row * width, notes[start:end]), MAX_RUNS + 1))
    unit = int(np.diff(offsets).min()) if len(offsets) > 1 else width
    texts = [[text if at < MAX_RUNS else "…" for at, (_, _, text) in enumerate(runs)] for runs in rows.values()]
    count = max(map(len, texts))
    table = Table(
        f"What each {f'of its first {MAX_ROWS} rows' if len(rows) == MAX_ROWS else 'row'} of {width} bytes holds:",
        ["row", *[""] * count],
        [[str(row), *own, *[""] * (count - len(own))] for row, own in zip(rows, texts, strict=True)],
    )
    cells = [
        Cell(at, start // unit, text if 2 * size >= len(text) else "", (), size, "shaded" if n & 1 else "plain", text)
        for at, runs in enumerate(list(rows.values())[:MAX_SIDE])
        for n, (start, size, text) in enumerate(runs[:MAX_RUNS])
    ]
    columns = list(map(str, range(-(-width // unit))))
    drawing = Drawing("What each row holds", list(map(str, rows))[:MAX_SIDE], columns, cells)
    sentence = f"When it is first read, it holds {code(summary)}."
    drawn = [drawing] if len(columns) <= 3 * MAX_SIDE else []
    return Origins(summary, [sentence, _basis(notation, summary), *drawn, table], table)


def _basis(notation: Notation, summary: str) -> str:
    chosen = notation.sample.arguments.summary.removeprefix("at ")
    clauses = [f"That is in the first workgroup{chosen and f', at {code(chosen)}'}"]
    clauses += [f"{code(name)} is read as rows of {code(length)}" for name, length in notation.rows(summary)]
    clauses += ["→ marks a result, by the element that it is stored as"] * ("→" in summary)
    clauses += ["Σ names the factors of a sum's longest products"] * ("Σ" in summary)
    clauses += ["loaded data steers it, which we made up"] * notation.sample.is_steered
    return f"{'; '.join(clauses)}."


def _by_lane(kernel: Kernel, holding: Holding) -> tuple[list[str], dict[int, list[Place]]]:
    """A matrix is laid out as on the target. If that is not known, no lanes are named."""
    if holding.matrix is None:
        return holding.slots, holding.lanes
    if (layout := layout_of(kernel, holding.matrix)) is None:
        return [], {}
    lanes = [[holding.cells.get((row, column), ()) for row, column in cells] for cells in layout.cells.tolist()]
    return list(map(str, range(len(lanes[0])))), dict(enumerate(lanes))


def _lane_table(notation: Notation, slots: list[str], lanes: dict[int, list[Place]]) -> Table:
    """Numbered slots that hold neighbouring elements in every lane share a column."""

    def goes_on(at: int) -> bool:
        pairs = ((places[at - 1], places[at]) for places in lanes.values())
        return slots[at].isdecimal() and all(a and b and notation.step(a[-1], b[0]) is not None for a, b in pairs)

    bounds = list(pairwise([0, *(at for at in range(1, len(slots)) if not goes_on(at)), len(slots)]))
    header = [printable(slots[start]) + (f"-{slots[end - 1]}" if end > start + 1 else "") for start, end in bounds]
    rows = [
        [str(lane), *(printable(notation.label(sum(places[start:end], ()))) for start, end in bounds)]
        for lane, places in lanes.items()
    ]
    return Table("What each lane holds, by slot:", ["lane", *header], rows)


def _row_table(notation: Notation, holding: Holding) -> Table:
    rows = groupby(sorted(holding.cells.items()), lambda item: item[0][0])
    labels = [[str(row), printable(notation.label([n for _, place in own for n in place]))] for row, own in rows]
    return Table("What each row holds:", ["row", ""], labels)


def _sources(notation: Notation, slots: list[str], lanes: dict[int, list[Place]]) -> Iterator[Block]:
    """For each buffer, the part that is held, with the lane that has each element."""
    holders: dict[str, dict[tuple[int, ...], list[tuple[int, str]]]] = {}
    for lane, places in lanes.items():
        for slot, note in ((slot, note) for slot, place in zip(slots, places, strict=True) for note in place):
            if found := notation.cell(note):
                holders.setdefault(found[0], {}).setdefault(found[1], []).append((lane, slot))
    for name, elements in holders.items():
        rows = {row: at for at, row in enumerate(sorted({cell[:-1] for cell in elements}))}
        columns = {column: at for at, column in enumerate(sorted({cell[-1] for cell in elements}))}
        if len(rows) > MAX_SIDE or len(columns) > 2 * MAX_SIDE:
            continue
        cells = []
        for cell, owners in elements.items():
            own = tuple(dict.fromkeys(lane for lane, _ in owners))
            hint = f"{name}[{','.join(map(str, cell))}]: lane {number_ranges(own)}, slot {owners[0][1]}"
            tone = "shaded" if own[0] & 1 else "plain"
            cells.append(Cell(rows[cell[:-1]], columns[cell[-1]], str(own[0]), own, 1, tone, hint))  # type: ignore[arg-type]
        labels = [",".join(map(str, row)) for row in rows]
        yield Drawing(f"The lane that has each element of {name}", labels, list(map(str, columns)), cells)


def _row_bytes(region: Region, offsets: Array) -> int:
    """As it is declared, or else as its padding shows."""
    type, found = region.type, 0
    while isinstance(type, types.Array) and isinstance(type.element, types.Array):
        type, found = type.element, type.stride
    steps = np.diff(offsets)
    starts = offsets[1:][steps > steps.min()] if len(steps) else offsets[:0]
    padded = int(starts[0] - offsets[0]) if len(starts) else 0
    return found or (padded if innermost(type).size < padded <= 8 * FLAT_ROW_BYTES else FLAT_ROW_BYTES)


def _runs(notation: Notation, offsets: Array, notes: Array) -> Iterator[tuple[int, int, str]]:
    """The first byte, the length and the name of each stretch of elements that lie in a line in their buffer."""
    own, start = notes.tolist(), 0
    while start < len(own):
        end = start + 1
        while end < len(own) and _continues(notation, own, start, end):
            end += 1
        yield int(offsets[start]), end - start, printable(notation.label(own[start:end]))
        start = end


def _continues(notation: Notation, notes: list[int], start: int, at: int) -> bool:
    if notation.cell(notes[start]) is None:
        return notation.cell(notes[at]) is None and min(notes[at], CONSTANT + 1) == min(notes[start], CONSTANT + 1)
    axis = notation.step(notes[start], notes[start + 1])
    return axis is not None and notation.step(notes[at - 1], notes[at]) == axis
