"""What an access costs: wavefronts in shared memory, sectors in global memory."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from msgspec import Struct

from lanewise.hardware import banks, coalescing
from lanewise.hardware.banks import Phase
from lanewise.hardware.figures import Banks, Coalescing, Layouts, Target
from lanewise.hardware.requests import Bools, Ints, Requests
from lanewise.hardware.targets import default_target
from lanewise.hardware.tiles import MATRIX_ROWS, ROW_BYTES, tile_requests
from lanewise.ir.nodes import Rows, Space, TensorTile, Tile
from lanewise.ir.program import Program
from lanewise.ir.types import Matrix
from lanewise.simulate.lanes import Known, Lanes
from lanewise.simulate.trace import Touch

WIDEST = 16  # Bytes that one lane can move in one instruction.
GLOBAL_PERIOD = 256  # No line or segment is longer.
MAX_BYTES = 1024  # A lane that moves more runs a loop, not an access.


class Merge(Struct, frozen=True):
    """What a lane moves when an access is taken together with its neighbours."""

    width: int  # In shared memory: of the one aligned instruction. In global memory: of each piece.
    count: int  # How many accesses that serves.
    pieces: tuple[int, ...] = (0,)  # Where each starts.
    places: tuple[int, ...] = ()  # In global memory: where the access itself may start, among the pieces.

    @property
    def bytes(self) -> int:
        return self.width * len(self.pieces)


class Cost(Struct, frozen=True):
    """Of one execution by one subgroup."""

    actual: int
    ideal: int
    subgroup: int
    lanes: int  # How many of its lanes take part.
    merge: Merge | None = None  # The figures are of these accesses together.

    @property
    def count(self) -> int:
        return self.merge.count if self.merge else 1

    @property
    def share(self) -> float:
        """What falls to one access."""
        return self.actual / self.count

    @property
    def ratio(self) -> float:
        return self.actual / self.ideal

    @property
    def excessive(self) -> bool:
        return self.actual >= 2 * self.ideal

    @property
    def times(self) -> str:
        """The multiple of the ideal: "8", "2.5"."""
        return f"{round(self.ratio, 1):g}"


class Execution(Struct, frozen=True):
    """All that a cost depends on, by value, so that costs are remembered from one edit to the next."""

    shared: bool
    plain_load: bool
    stores: bool
    width: int
    must_align: bool
    row_matrices: int  # Of an `ldmatrix`, or 0.
    matrix: Matrix | None
    column_major: bool
    address: bytes | int  # From `start`.
    start: int
    mask: bytes | int
    stride: bytes | int
    merge: Merge | None


class CostModel(Struct, frozen=True, cache_hash=True):
    """One device running one size of workgroup."""

    banks: Banks | None
    coalescing: Coalescing | None
    layouts: Layouts | None
    lanes: int
    subgroup_size: int

    @staticmethod
    def of(program: Program, target: Target | None) -> "CostModel":
        device = target or default_target(program.dialect.api)
        return CostModel(device.banks, device.coalescing, device.layouts, program.lanes, program.subgroup_size)

    def worst(self, touches: Iterable[Touch], merge: Merge | None = None) -> tuple[Touch, Cost] | None:
        """The dearest execution of one access."""
        distinct: dict[object, Touch] = {}
        for touch in touches:
            address, period = touch.address, _period(touch)
            pattern, low = (address.pattern, address.low) if isinstance(address, Lanes) else (None, address)
            start = _start(touch, low, merge) if merge else low
            distinct.setdefault((pattern, period, start % period, touch.mask, touch.stride, touch.maybe is None), touch)
        costed = [(touch, cost) for touch in distinct.values() if (cost := self.cost(touch, merge))]
        # An execution that data may prevent counts only if there is no other.
        return max(costed, key=lambda each: (each[0].maybe is None, each[1].actual, -each[1].ideal), default=None)

    def cost(self, touch: Touch, merge: Merge | None = None) -> Cost | None:
        """Of the subgroup that pays most. None where no model applies."""
        execution = None if touch.node.any_lane else self._execution(touch, merge, _period(touch))
        return None if execution is None else _cost(self, execution)

    def requests(self, touch: Touch, cost: Cost) -> Requests:
        """The instructions behind a cost, with their true offsets. A merge's pieces follow each other in one row."""
        return _requests(self, self._execution(touch, cost.merge, None), cost.subgroup)

    def phases(self, touch: Touch, cost: Cost) -> list[Phase]:
        """How shared memory serves those instructions."""
        return _phases(self, self._execution(touch, cost.merge, None), cost.subgroup)

    def estimated(self, touch: Touch) -> bool:
        """Whether the cost rests on anything that was neither measured nor documented."""
        shared, shape = touch.region.space is Space.SHARED, touch.node.shape
        figures = self.banks if shared else self.coalescing
        if figures is None or figures.estimated or touch.node.kind == "atomic":
            return True
        if isinstance(shape, Tile):
            return not shared or shape.matrix.family != "wmma"
        return self.subgroup_size != 32 and figures.basis == "measured"

    def is_from_documents(self, touch: Touch) -> bool:
        """Whether a cost in shared memory rests on what was published of the banks, which we did not measure."""
        return touch.region.space is Space.SHARED and self.banks is not None and self.banks.basis == "documented"

    def _execution(self, touch: Touch, merge: Merge | None, period: int | None) -> Execution | None:
        node, space = touch.node, touch.region.space
        shape = node.shape
        width = merge.width if merge else ROW_BYTES if isinstance(shape, Rows) else node.type.size
        figures = {Space.SHARED: self.banks, Space.GLOBAL: self.coalescing}.get(space)
        if figures is None or isinstance(shape, TensorTile) or not 0 < width <= MAX_BYTES:
            return None
        address = touch.address
        pattern, low = (address.pattern.at(0), address.low) if isinstance(address, Lanes) else (0, address)
        start = _start(touch, low, merge) if merge else low
        return Execution(
            shared=space is Space.SHARED,
            plain_load=node.kind == "load" and shape is None,
            stores=node.kind != "load",
            width=width,
            must_align=shape is not None or (node.alignment is not None and node.alignment.bytes >= width),
            row_matrices=shape.matrices if isinstance(shape, Rows) else 0,
            matrix=shape.matrix if isinstance(shape, Tile) else None,
            column_major=isinstance(shape, Tile) and shape.column_major,
            address=_packed(pattern),
            start=start % period if period else start,
            mask=_packed(touch.mask),
            stride=_packed(touch.stride),
            merge=merge,
        )


def _start(touch: Touch, low: int, merge: Merge) -> int:
    """Where the merged access starts, for the lane whose own address is `low`."""
    if touch.region.space is Space.SHARED:
        return low - low % merge.width
    # The trace does not tell which trip this is. Buffers are taken to be aligned.
    return min((low - place for place in merge.places), key=lambda start: start % GLOBAL_PERIOD)


def _period(touch: Touch) -> int:
    """Moving all addresses by this many bytes leaves the cost as it is."""
    return WIDEST if touch.region.space is Space.SHARED else GLOBAL_PERIOD


def _packed(value: Known) -> bytes | int:
    return value.array.tobytes() if isinstance(value, Lanes) else value


@lru_cache(512)
def _cost(model: CostModel, execution: Execution) -> Cost | None:
    if execution.matrix:
        return _tile_cost(model, execution)
    requests = _lane_requests(model, execution)
    if requests is None:
        return None
    active = _active(model, execution)
    actual, ideal = (each.reshape(len(active), -1).sum(axis=1) for each in _price(model, execution, requests))
    worst = int(np.lexsort((ideal, -actual))[0])
    lanes = int(active[worst].sum())
    return Cost(int(actual[worst]), int(ideal[worst]), worst, lanes, execution.merge) if ideal[worst] else None


def _requests(model: CostModel, execution: Execution | None, subgroup: int) -> Requests:
    assert execution is not None
    return next(requests for each, requests in _by_subgroup(model, execution) if each == subgroup)


@lru_cache(64)
def _phases(model: CostModel, execution: Execution | None, subgroup: int) -> list[Phase]:
    assert model.banks and execution
    return banks.phases(model.banks.serving(stores=execution.stores), _requests(model, execution, subgroup))


def _tile_cost(model: CostModel, execution: Execution) -> Cost | None:
    costs = []
    for subgroup, requests in _by_subgroup(model, execution):
        actual, ideal = _price(model, execution, requests)
        costs.append(Cost(int(actual.sum()), int(ideal.sum()), subgroup, model.subgroup_size))
    return max(costs, key=lambda cost: cost.actual, default=None)


def _price(model: CostModel, execution: Execution, requests: Requests) -> tuple[Ints, Ints]:
    if execution.shared:
        assert model.banks
        return banks.wavefronts(model.banks.serving(stores=execution.stores), requests)
    assert model.coalescing
    return coalescing.sectors(model.coalescing, requests)


def _by_subgroup(model: CostModel, execution: Execution) -> Iterable[tuple[int, Requests]]:
    """Of the subgroups that move a matrix, only the first at each alignment and stride."""
    active = _active(model, execution)
    if not execution.matrix:
        if requests := _lane_requests(model, execution):
            pieces = len(requests.offsets) // len(active)
            yield from ((each, requests.rows(each * pieces, (each + 1) * pieces)) for each in range(len(active)))
        return
    offsets, strides = _subgroups(model, execution.address) + execution.start, _subgroups(model, execution.stride)
    seen = set()
    for subgroup in np.flatnonzero(active.any(axis=1)).tolist():
        lane = active[subgroup].argmax()
        offset, stride = int(offsets[subgroup, lane]), int(strides[subgroup, lane])
        key = offset % (WIDEST if execution.shared else GLOBAL_PERIOD), stride
        if key not in seen and (requests := _matrix_requests(model, execution, offset, stride)):
            yield subgroup, requests
        seen.add(key)


def _matrix_requests(model: CostModel, execution: Execution, offset: int, stride: int) -> Requests | None:
    matrix, column_major = execution.matrix, execution.column_major
    assert matrix
    if execution.shared:
        return tile_requests(model.layouts, matrix, model.subgroup_size, column_major, offset, stride)
    lines, length = (matrix.columns, matrix.rows) if column_major else (matrix.rows, matrix.columns)
    if not (model.coalescing and model.coalescing.model == "sectors" and 0 < lines <= MAX_BYTES and length > 0):
        return None
    # However the driver divides the work, it has to fetch the tile's footprint.
    starts = offset + stride * np.arange(lines)[None, :]
    return Requests(starts, np.ones(starts.shape, bool), -(-length * matrix.component.bits // 8))


def _lane_requests(model: CostModel, execution: Execution) -> Requests | None:
    """Subgroup by subgroup. None for an access that is misaligned, which is a fault and has no cost."""
    offsets = _subgroups(model, execution.address) + execution.start
    active, width = _active(model, execution), execution.width
    if not execution.shared:
        starts = execution.merge.pieces if execution.merge else (0,)
        if len(starts) == 1:
            return Requests(offsets, active, width)
        return Requests(np.hstack([offsets + each for each in starts]), np.tile(active, len(starts)), width)
    bits = int(np.bitwise_or.reduce(offsets[active])) | WIDEST
    alignment = bits & -bits
    if width <= alignment:
        return Requests(offsets, active, 1 << (width - 1).bit_length(), execution.plain_load)
    if execution.must_align and width <= WIDEST:
        return None
    piece = min(alignment, width & -width)
    pieces = offsets[:, None, :] + np.arange(0, width, piece)[:, None]
    active = np.repeat(active, width // piece, axis=0)
    return Requests(pieces.reshape(active.shape), active, piece, execution.plain_load)


def _active(model: CostModel, execution: Execution) -> Bools:
    active: Bools = _subgroups(model, execution.mask) != 0
    if execution.row_matrices:
        active[:, MATRIX_ROWS * execution.row_matrices :] = False
    return active


def _subgroups(model: CostModel, packed: bytes | int) -> Ints:
    """One row for each subgroup. The lanes that the last one lacks hold 0."""
    values = np.zeros(-(-model.lanes // model.subgroup_size) * model.subgroup_size, np.int64)
    values[: model.lanes] = np.frombuffer(packed, np.int64) if isinstance(packed, bytes) else packed
    return values.reshape(-1, model.subgroup_size)
