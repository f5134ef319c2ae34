"""The blocks that a kernel's own source suggests, likeliest first."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import TypeAlias

from lanewise.frontends.instancing.symbolic import bare, symbol_of
from lanewise.ir import build
from lanewise.ir.nodes import Argument, Assume, Binary, Builtin, Const, Declare, Expr, Extract, Node, Read, Variable
from lanewise.ir.pipelines import WARP
from lanewise.ir.program import Program
from lanewise.ir.types import U32, Array, Record, Type
from lanewise.ir.walk import children, walk

Block: TypeAlias = tuple[int, ...]
_Firsts: TypeAlias = dict[Variable, Expr]  # The value that each starts with.

MAX_THREADS, MAX_DEPTH = 1024, 64
# Stand for `blockDim` in the lowering that is only read for clues.
OPEN_SIDES = tuple([Argument(f"blockDim.{axis}", U32) for axis in "xyz"])
_AXES = {side.name: axis for axis, side in enumerate(OPEN_SIDES)}
_USUAL: dict[int, list[Block]] = {
    0: [()],
    1: [(size,) for size in (256, 128, 512, 64, 1024, 32, 16, 8, 4, 2)],
    2: [(32, 8), (32, 4), (16, 16), (32, 32), (8, 8), (32, 16), (64, 4), (32, 2), (32, 1), (128, 2), (4, 4)],
    3: [(32, 2, 2), (32, 4, 2), (8, 8, 4), (8, 8, 8), (16, 4, 4), (4, 4, 4)],
}


class Clues:
    def __init__(self, survey: Program, launched: Sequence[int | None], template_numbers: Sequence[int]) -> None:
        """`survey` was lowered with `OPEN_SIDES`, but for the sides that are `launched`."""
        nodes = list(walk(survey.body))
        self.bound = survey.lanes_needed or survey.lanes_limit
        self._arrays = [lengths for region in survey.memory.shared for lengths in _lengths(region.type)]
        self._template_numbers = [number for number in template_numbers if number % WARP == 0]
        firsts = {node.variable: node.value for node in nodes if isinstance(node, Declare) and node.value}
        binaries = [node for node in nodes if isinstance(node, Binary)]
        self._tested = dict(pair for node in binaries for pair in _tested_side(node, firsts))
        self._strides = dict(pair for node in binaries for pair in _stride_between_blocks(node, firsts))
        conditions = [node.condition for node in nodes if isinstance(node, Assume)]
        self.is_asserted = any(symbol_of(part) in _AXES for part in walk(conditions))
        self.is_tested = bool(self._tested)
        used = {*_axes_told_apart(survey, is_width_open=not launched[0]), *_axes_of_subgroups(nodes), *self._tested}
        used = used or {0}
        self._sides = [side or (None if axis in used else 1) for axis, side in enumerate(launched)]
        self._open = [axis for axis, side in enumerate(self._sides) if side is None]

    def blocks(self) -> list[Block]:
        return self._allowed([*self._named(), *self._from_arrays(exact=False), *_USUAL[len(self._open)]])

    def odd_blocks(self) -> list[Block]:
        """The arrays' own lengths. Padding would pass for lanes, so these are for when nothing else fits."""
        return [block for block in self._allowed([*self._from_arrays(exact=True)]) if block not in self.blocks()]

    def _allowed(self, shapes: list[Block]) -> list[Block]:
        found = [self._block(shape) for shape in shapes]
        found = [*(self._with(self._tested, block) for block in found), *found]
        if self.bound:
            filling = [block for block in found if prod(block) == self.bound]
            found = [*filling, *filter(None, map(self._filling_bound, found)), *found]
        most = min(self.bound or MAX_THREADS, MAX_THREADS)
        return [block for block in dict.fromkeys(found) if 0 < prod(block) <= most and block[2] <= MAX_DEPTH]

    def named_blocks(self) -> list[Block]:
        """By a number that is likely to be the block's size itself."""
        return [self._block(shape) for shape in self._named()]

    def _named(self) -> Iterator[Block]:
        if self._strides.keys() >= {*self._open}:
            yield tuple([self._strides[axis] for axis in self._open])
        if len(self._open) == 1:
            yield from ((number,) for number in self._template_numbers)

    def _from_arrays(self, *, exact: bool) -> Iterator[Block]:
        """The innermost length goes with x. Unless `exact`, each is taken to end in some padding or a halo."""
        count = len(self._open)
        for lengths in self._arrays if count else ():
            shape = [length if exact else _without_padding(length) for length in lengths[::-1][:count]]
            if len(shape) == count and (exact or count > 1 or (len(lengths) == 1 and shape[0] > WARP)):
                yield from (tuple(shape), tuple(shape[::-1]))
                yield (*shape[:-1], min(shape[-1], MAX_THREADS // 4 // prod(shape[:-1]))) if count > 1 else (*shape,)

    def _block(self, shape: Block) -> Block:
        return self._with(dict(zip(self._open, shape, strict=True)), tuple([side or 1 for side in self._sides]))

    def _with(self, sides: dict[int, int], block: Block) -> Block:
        return tuple([sides.get(axis, side) if axis in self._open else side for axis, side in enumerate(block)])

    def _filling_bound(self, block: Block) -> Block | None:
        """By its last open side."""
        if not self._open or not self.bound or 0 in block:
            return None
        axis = self._open[-1]
        side, left = divmod(self.bound, prod(block) // block[axis])
        return None if left or (side == 1 and axis) else self._with({axis: side}, block)


def _axes_told_apart(survey: Program, *, is_width_open: bool) -> Iterator[int]:
    """One that only goes into `y * blockDim.x + x` needs no side of its own: a flat block does the same."""
    pending: list[Node] = [*survey.body]
    seen: set[Node] = set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, Builtin) and node.name in ("local_id", "local_index"):
            yield node.axis
        is_product = isinstance(node, Binary) and node.operator == "*"
        if not (is_width_open and is_product and any(part is OPEN_SIDES[0] for part in walk([node]))):
            pending += children(node)


def _axes_of_subgroups(nodes: Sequence[Node]) -> Iterator[int]:
    """Lanes that ask for their place in a subgroup lie along x. If only the height is read, it counts the subgroups."""
    if any(isinstance(node, Builtin) and node.name in ("lane", "subgroup") for node in nodes):
        yield 0
        if {_AXES.get(node.name) for node in nodes if isinstance(node, Argument)} & {0, 1} == {1}:
            yield 1


def _without_padding(length: int) -> int:
    return length - length % WARP if length >= WARP else 1 << length.bit_length() - 1


def _lengths(type: Type) -> Iterator[list[int]]:
    """Of each array in a shared variable, outermost first."""
    lengths = []
    while isinstance(type, Array):
        lengths += [type.count] if type.count else []
        type = type.element
    if lengths:
        yield lengths
    elif isinstance(type, Record):
        yield from (each for part in type.fields for each in _lengths(part.type))


def _tested_side(node: Binary, firsts: _Firsts) -> Iterator[tuple[int, int]]:
    """As in `blockDim.x == 256`."""
    if node.operator in ("==", "!="):
        for side, other in _both_ways(node, firsts):
            if isinstance(side, Argument) and side.name in _AXES and (number := _size(other)):
                yield _AXES[side.name], number


def _stride_between_blocks(node: Binary, firsts: _Firsts) -> Iterator[tuple[int, int]]:
    """As in `blockIdx.x * 256 + threadIdx.x`."""
    for lane, start in _both_ways(node, firsts) if node.operator == "+" else ():
        if _is_built_in(lane, "local_id") and isinstance(start, Binary) and start.operator == "*":
            for group, stride in _both_ways(start, firsts):
                if isinstance(lane, Builtin) and _is_built_in(group, "group_id") and (number := _size(stride)):
                    yield lane.axis, number


def _both_ways(node: Binary, firsts: _Firsts) -> tuple[tuple[Expr, Expr], ...]:
    left, right = _plain(node.left, firsts), _plain(node.right, firsts)
    return (left, right), (right, left)


def _plain(expr: Expr, firsts: _Firsts) -> Expr:
    expr = bare(expr)
    if isinstance(expr, Extract) and isinstance(expr.index, Const):
        return bare(build.extract(_plain(expr.whole, firsts), expr.index, pure=True))
    return bare(firsts.get(expr.variable, expr)) if isinstance(expr, Read) else expr


def _is_built_in(expr: Expr, name: str) -> bool:
    return isinstance(expr, Builtin) and expr.name == name


def _size(expr: Expr) -> int | None:
    return expr.value if isinstance(expr, Const) and isinstance(expr.value, int) and expr.value > 0 else None
