"""What a shared-memory instruction costs.

It is served in phases, each of as many lanes as could fill the banks once: neighbours, unless the device has an order
of its own. A phase takes one wavefront for each distinct word in its busiest bank.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lanewise.hardware.figures import Banks
from lanewise.hardware.requests import Bools, Ints, Requests, distinct

WORD_BYTES = 4
QUAD = 4


class Phase(Struct, frozen=True):
    offsets: dict[int, int]  # Of each active lane.
    wavefronts: int
    bank: int  # The busiest.
    colliding: tuple[int, ...]  # One lane for each distinct word in that bank.


def wavefronts(banks: Banks, requests: Requests) -> tuple[Ints, Ints]:
    """For each instruction, its cost and its cost without conflicts. Offsets are multiples of the width."""
    lanes, order = _phase_lanes(banks, requests), _lane_order(banks, requests)
    if order is not None:
        requests = replace(requests, offsets=requests.offsets[:, order], active=requests.active[:, order])
    costs = _phase_costs(banks, requests, lanes)
    actual, ideal = costs.sum(axis=1), (costs > 0).sum(axis=1)
    paired = _paired(banks, requests)
    if not paired.any():
        return actual, ideal
    costs = _phase_costs(banks, requests, 2 * lanes)
    return np.where(paired, costs.sum(axis=1), actual), np.where(paired, (costs > 0).sum(axis=1), ideal)


def phases(banks: Banks, requests: Requests) -> list[Phase]:
    """Every phase that serves a lane, instruction by instruction."""
    found, order = [], _lane_order(banks, requests)
    lanes = list(range(requests.offsets.shape[1]) if order is None else order)
    for row, paired in enumerate(_paired(banks, requests)):
        size = _phase_lanes(banks, requests) * (2 if paired else 1)
        offsets, active = requests.offsets[row].tolist(), requests.active[row].tolist()
        for start in range(0, len(offsets), size):
            if served := {lane: offsets[lane] for lane in lanes[start : start + size] if active[lane]}:
                found.append(_phase(banks, served))
    return found


def bank_of(banks: Banks, offset: int) -> int:
    return offset // WORD_BYTES % banks.count


def _phase(banks: Banks, offsets: dict[int, int]) -> Phase:
    words: dict[int, dict[int, int]] = {}
    for lane, offset in offsets.items():
        words.setdefault(bank_of(banks, offset), {}).setdefault(offset // WORD_BYTES, lane)
    bank = max(words, key=lambda bank: len(words[bank]))
    return Phase(offsets, len(words[bank]), bank, tuple(words[bank].values()))


def _lane_order(banks: Banks, requests: Requests) -> list[int] | None:
    """None: their own."""
    lanes, span = requests.offsets.shape[1], QUAD * len(banks.quad_order)
    if not span or requests.width != QUAD * WORD_BYTES or lanes % span:
        return None
    starts = [start + QUAD * quad for start in range(0, lanes, span) for quad in banks.quad_order]
    return [start + lane for start in starts for lane in range(QUAD)]


def _phase_lanes(banks: Banks, requests: Requests) -> int:
    return min(int(requests.offsets.shape[1]), banks.count * WORD_BYTES // max(requests.width, WORD_BYTES))


def _phase_costs(banks: Banks, requests: Requests, lanes: int) -> Ints:
    # An aligned wide access takes its neighbouring banks together, so they count as one.
    unit = max(requests.width, WORD_BYTES)
    groups = banks.count * WORD_BYTES // unit
    units, first = distinct(requests.offsets.reshape(-1, lanes) // unit, requests.active.reshape(-1, lanes))
    slots = units % groups + groups * np.arange(len(units))[:, None]
    loads = np.bincount(slots[first], minlength=groups * len(units))
    costs: Ints = loads.reshape(len(requests.offsets), -1, groups).max(axis=2)
    return costs


def _paired(banks: Banks, requests: Requests) -> Bools:
    """Whether every lane has the address of lane `l ^ 1`, or every lane that of `l ^ 2`. Idle lanes match anything."""
    offsets, active = requests.offsets, requests.active
    paired = np.zeros(len(offsets), bool)
    lanes = offsets.shape[1]
    if banks.paired_loads and requests.plain_load and lanes > _phase_lanes(banks, requests) and requests.width > 4:
        for bit in (1, 2):
            other = np.arange(lanes) ^ bit
            paired |= ((offsets == offsets[:, other]) | ~active | ~active[:, other]).all(axis=1)
    return paired
