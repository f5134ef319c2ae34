"""What a global-memory instruction costs, in sectors moved."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from lanewise.hardware.figures import Coalescing
from lanewise.hardware.requests import Ints, Requests, distinct

HALF_WARP = 16


class Transaction(Struct, frozen=True):
    offset: int
    size: int
    lanes: tuple[int, ...]


def sectors(rules: Coalescing, requests: Requests) -> tuple[Ints, Ints]:
    """For each instruction, the sectors moved and the fewest that could hold the bytes asked for."""
    size = rules.sector_bytes
    if rules.model == "sectors":
        return _covered(requests, size), -(-used_bytes(requests) // size)
    rows = range(len(requests.offsets))
    moved = [sum(each.size for each in transactions(rules, requests.rows(row, row + 1))) for row in rows]
    lanes = min(HALF_WARP, requests.offsets.shape[1])
    halves = Requests(requests.offsets.reshape(-1, lanes), requests.active.reshape(-1, lanes), requests.width)
    return -(-np.array(moved) // size), (-(-used_bytes(halves) // size)).reshape(len(rows), -1).sum(axis=1)


def used_bytes(requests: Requests) -> Ints:
    """For each instruction, how many distinct bytes its lanes ask for."""
    return _covered(requests, 1)


def transactions(rules: Coalescing, request: Requests) -> list[Transaction]:
    """What one instruction moves: each sector, or each transaction of each half-warp."""
    asked = {int(lane): int(request.offsets[0, lane]) for lane in np.flatnonzero(request.active[0])}
    if rules.model == "sectors":
        return list(_segments(asked, request.width, rules.sector_bytes, rules.sector_bytes))
    found: list[Transaction] = []
    for half in sorted({lane // HALF_WARP for lane in asked}):
        offsets = {lane: offset for lane, offset in asked.items() if lane // HALF_WARP == half}
        if rules.model == "half-warp-in-order":
            found += _in_order(offsets, request.width)
        else:
            found += _segments(offsets, request.width, min(32 * request.width, 128), 32)
    return found


def _covered(requests: Requests, unit: int) -> Ints:
    """How many aligned units each instruction touches."""
    starts, first = distinct(requests.offsets, requests.active)
    low, high = starts // unit, (starts + requests.width - 1) // unit
    low[:, 1:] = np.maximum(low[:, 1:], high[:, :-1] + 1)
    counts: Ints = np.where(first, high + 1 - low, 0).sum(axis=1)
    return counts


def _segments(offsets: dict[int, int], width: int, largest: int, smallest: int) -> Iterator[Transaction]:
    """One transaction for each aligned segment touched, halved while only one half of it is used."""
    segments: dict[int, list[int]] = {}
    for lane, offset in offsets.items():
        for segment in range(offset // largest, (offset + width - 1) // largest + 1):
            segments.setdefault(segment * largest, []).append(lane)
    for start, lanes in sorted(segments.items()):
        low = max(start, min(offsets[lane] for lane in lanes))
        high = min(start + largest, max(offsets[lane] for lane in lanes) + width) - 1
        size = largest
        while size > smallest and low // (size // 2) == high // (size // 2):
            size //= 2
        yield Transaction(low - low % size, size, tuple(lanes))


def _in_order(offsets: dict[int, int], width: int) -> Iterator[Transaction]:
    """Thread k must take word k of an aligned segment, or every thread is served alone."""
    start, *others = {offset - lane % HALF_WARP * width for lane, offset in offsets.items()}
    size = min(HALF_WARP * width, 128)
    if others or width not in (4, 8, 16) or start % size:
        yield from (Transaction(offset - offset % 32, 32, (lane,)) for lane, offset in offsets.items())
        return
    for segment in range(start, start + HALF_WARP * width, size):
        yield Transaction(segment, size, tuple(lane for lane, at in offsets.items() if 0 <= at - segment < size))
