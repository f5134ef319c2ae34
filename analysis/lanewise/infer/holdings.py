"""Which elements an access moves, and a variable or a shared array holds, in a trace of the first workgroup."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct

from lanewise.emulate.layouts import cells_of, number_type, part_at, part_count
from lanewise.emulate.machine import first_place
from lanewise.emulate.memory import shared_size
from lanewise.emulate.numbers import Array, Mask, Number, Unsupported, Value, data_of, note_of, parts, typed
from lanewise.emulate.provenance import COMPUTED, UNKNOWN, place_of
from lanewise.emulate.storage import PAGE
from lanewise.infer.notation import CONSTANT, ZERO
from lanewise.infer.samples import Sample
from lanewise.ir import nodes as ir
from lanewise.ir import types
from lanewise.ir.types import U16, Matrix, Scalar, Scope
from lanewise.source.spans import Span

MAX_SLOTS = 256
MAX_EXECUTIONS = 64  # That are looked at.
_FOLLOWS = -1  # In place of a note: the byte belongs to the element before.

Place = tuple[int, ...]  # The notes of the elements in one number.


class Holding(Struct):
    """What one subgroup has at one moment."""

    subgroup: int
    slots: list[str]
    lanes: dict[int, list[Place]]  # The active ones, by their number in the subgroup, each with its slots.
    matrix: Matrix | None = None  # Then `cells` is all that is sure: the lanes are the emulator's own choice.
    cells: dict[tuple[int, int], Place] = {}
    name: str = ""  # Of that matrix among an array of them.
    rest: list[int] = []  # The notes of the others.

    @property
    def notes(self) -> list[int]:
        return [*(note for places in self.lanes.values() for place in places for note in place), *self.rest]


def moved_by(sample: Sample, span: Span, kind: str) -> Iterator[Holding]:
    """The executions of an access that move something from a buffer, in order."""
    moves = sample.trail.shadow.moves
    own = {node for node in {move.node for move in moves} if node.kind == kind and node.site.span == span}
    for move in islice((each for each in moves if each.node in own and each.notes.any()), MAX_EXECUTIONS):
        notes = _bytes(sample, move.notes, move.data, move.type)
        shape = move.node.shape
        if isinstance(shape, ir.Rows) and move.type == U16:
            notes = notes.reshape(*notes.shape[:-2], -1, 4)
        slots = [f"r{at}" if isinstance(shape, ir.Rows) else str(at) for at in range(notes.shape[-2])]
        columns = list(np.moveaxis(notes[0], -2, 0))
        if holding := _holding(sample, slots, columns, move.mask, getattr(shape, "matrix", None)):
            yield holding


def observed(sample: Sample) -> Iterator[Holding]:
    """The executions of the program's `Probe` at which its variable has something from a buffer."""
    for each in sample.trail.shadow.observations:
        if not isinstance(read := each.node.operands[0], ir.Read):
            return
        try:
            leaves = list(islice(_leaves(sample, each.value, read.variable.type, ""), 16 * MAX_SLOTS))
        except Unsupported:
            return
        groups: dict[tuple[str, Matrix | None], list[tuple[str, Array]]] = {}
        for name, slot, matrix, type, number in leaves:
            if matrix or np.any((note_of(number) > 0) & (note_of(number) != UNKNOWN)):
                data, notes = np.broadcast_arrays(np.atleast_2d(typed(data_of(number), type)), note_of(number))
                groups.setdefault((name, matrix), []).append((slot, _bytes(sample, notes, data, type)[0]))
        found = []
        for (name, matrix), slots in groups.items():
            if holding := _holding(
                sample, [slot for slot, _ in slots], [notes for _, notes in slots], each.mask, matrix
            ):
                holding.name = name
                found.append(holding)
        if found:
            found[0].rest = [note for other in found[1:] for note in other.notes]
            yield found[0]


def contents_of(sample: Sample, region: ir.Region) -> tuple[Array, Array] | None:
    """When a shared array is first read after a buffer has filled it: each element's offset and note."""
    notes, is_filled = np.full(shared_size(region), UNKNOWN), False
    moves = (each for each in sample.trail.shadow.moves if each.region is region)
    for move in moves:
        if move.node.kind == "load" and is_filled:
            break
        if move.node.kind == "store":
            active = True if move.mask is None else move.mask[..., None, None]
            offsets = move.offsets[..., None] + np.arange(move.type.size)
            active, offsets, new = np.broadcast_arrays(
                active, offsets, _bytes(sample, move.notes, move.data, move.type)
            )
            active = active & (offsets >= 0) & (offsets < len(notes))
            notes[offsets[active]] = new[active]
            is_filled |= _has_data(new[active])
    starts = np.flatnonzero((notes != _FOLLOWS) & (notes != UNKNOWN))
    return (starts, notes[starts]) if is_filled else None


def _leaves(
    sample: Sample, value: Value, type: types.Type, path: str
) -> Iterator[tuple[str, str, Matrix | None, Scalar, Number]]:
    """Each number, after the name of its matrix, its own name, that matrix and its type."""
    if (scalar := number_type(type)) is not None:
        yield "", path or "value", None, scalar, value
        return
    for at, part in enumerate(parts(value, part_count(type, sample.program))):
        if isinstance(type, Matrix):
            yield path, str(at), type, type.component, part
        else:
            name = f".{type.fields[at].name}" if isinstance(type, types.Record) else f"[{at}]"
            yield from _leaves(sample, part, part_at(type, at)[0], path + name)


def _holding(
    sample: Sample, slots: list[str], columns: Sequence[Array], mask: Mask, matrix: Matrix | None
) -> Holding | None:
    """Of the first subgroup that has something. Each column is by lane and byte."""
    program = sample.program
    width = program.lanes if matrix and matrix.scope is Scope.WORKGROUP else program.subgroup_size
    for first in range(0, program.lanes, width):
        lanes = range(first, min(first + width, program.lanes))
        active = [lane for lane in lanes if mask is None or mask[0, lane % mask.shape[1]]]
        own = [column[np.array(active, int) % len(column)] for column in columns[: None if matrix else MAX_SLOTS]]
        if any(map(_has_data, own)):
            places = [[tuple([n for n in row if n != _FOLLOWS]) for row in column.tolist()] for column in own]
            by_lane = {lane - first: list(row) for lane, row in zip(active, zip(*places, strict=True), strict=True)}
            holding = Holding(first // width, slots[: len(own)], by_lane, matrix)
            holding.rest = [n for column in columns[len(own) :] for n in column[np.array(active) % len(column)].flat]
            if matrix:
                cells = cells_of(matrix, program).tolist()
                pairs = (pair for lane, row in by_lane.items() for pair in zip(cells[lane], row, strict=False))
                holding.cells = {(row, column): place for (row, column), place in pairs}
            return holding
    return None


def _has_data(notes: Array) -> bool:
    return bool(((notes > CONSTANT) & (notes != UNKNOWN)).any())


def _bytes(sample: Sample, notes: Array, data: Array, type: Scalar) -> Array:
    """Along a new axis, for each byte of the numbers: the note of the element that begins there, or `_FOLLOWS`."""
    notes, data = np.broadcast_arrays(notes, typed(data, type))
    split = sample.trail.shadow.split(notes, type.size, 1)
    split = np.where((split >= UNKNOWN) & (split < COMPUTED), UNKNOWN, split)
    begins = np.ones(split.shape, bool)
    begins[..., 1:] = np.diff(split) != 1
    begins[..., 1:] &= split[..., 1:] != split[..., :-1]
    begins |= (split >= COMPUTED) & (split % 8 == 0)
    is_origin = (split > 0) & (split < UNKNOWN)
    if is_origin.any() and type.size > 1:
        at = first_place(is_origin)
        view = sample.views[place_of(int(split[at]))[0]]
        if view.element.size < type.size and _is_unconverted(sample, split[at[:-1]], data[at[:-1]]):
            begins |= is_origin & (split % view.element.size == 0)
    constants = np.where(data == 0, ZERO, CONSTANT)[..., None]
    return np.where(begins, np.where(split == 0, constants, split), _FOLLOWS)


def _is_unconverted(sample: Sample, notes: Array, number: np.generic) -> bool:
    """A wide number is either one element converted or several as they were, and both keep the first one's note."""
    first = int(notes[0])
    if (np.diff(notes) != 1).any() or not 0 < first < UNKNOWN:
        return True
    number_of_buffer, offset = place_of(first)
    page = sample.setup.initial[number_of_buffer](np.array([offset - offset % PAGE]))
    return page[offset % PAGE :][: len(notes)].tobytes() == number.tobytes()
