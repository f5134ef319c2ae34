"""Whether lanes hold the same value, where the value itself is not known."""

from typing import Any

import numpy as np

from lanewise.ir.nodes import Opaque
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import Known, Lanes, active, spread
from lanewise.simulate.machine import Machine
from lanewise.simulate.terms import Source, Term, Value
from lanewise.simulate.world import World


def agrees(value: Value, key: Known, mask: Known, machine: Machine) -> bool | None:
    """Of active lanes with equal keys. None: nothing shows that they differ, but it passes through what we lose."""
    present = active(mask, machine.program.lanes)
    leaders = present[:1]
    if isinstance(key, Lanes):
        _, firsts, groups = np.unique(key.array[present], return_index=True, return_inverse=True)
        leaders = present[firsts][groups]
    return _agree(value, present, leaders, machine)


def _agree(value: Value, present: Any, leaders: Any, machine: Machine) -> bool | None:
    """Each of these lanes with its leader."""
    size, lanes = machine.program.subgroup_size, machine.program.lanes
    seen: set[Any] = set()
    stack: list[Any] = [value]
    differs = unsure = False
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            stack += item
        elif isinstance(item, Lanes):
            unsure |= item is machine.algebra.varying
            pattern = item.pattern.array
            differs |= item is not machine.algebra.varying and bool((pattern[present] != pattern[leaders]).any())
        elif isinstance(item, Term) and item.varies and item not in seen:
            seen.add(item)
            source = item.input
            if not item.scattered:  # `(start + lane) / 4` is the same for four lanes, where `start` is round.
                stack.append(machine.evaluate(item))
            elif source is not None and source.source is Source.POOLED and source.operands[0] is source.node:
                pairs = np.unique(np.stack(np.broadcast_arrays(present, leaders)) // size, axis=1)
                if (pairs[0] == pairs[1]).all():
                    return True
                # Subgroups that pool the same values, lane for lane, get the same result.
                ones, others = (pairs[..., None] * size + np.arange(size)).reshape(2, -1).clip(max=lanes - 1)
                return _agree(source.operands[1], ones, others, machine)
            elif source is not None and isinstance(source.node, Opaque) and source.node.varying:
                unsure = True  # What we do not follow may be a broadcast, however its operands differ.
            else:
                stack += item.operands if source is None else source.operands
    return False if differs else None if unsure else True


def coincide(values: tuple[Value, Value], lanes: tuple[Any, Any], algebra: Algebra) -> bool:
    """Whether each of the first lanes surely holds of the first value what its partner holds of the second."""
    stack: list[tuple[Any, Any]] = [values]
    seen = set()
    while stack:
        if (pair := stack.pop()) in seen:
            continue
        seen.add(pair)
        one, other = (_probed(each) if isinstance(each, Term) and each.cause is None else each for each in pair)
        if one is algebra.varying or other is algebra.varying:
            return False
        if isinstance(one, int | Lanes) and isinstance(other, int | Lanes):
            if (spread(one, algebra.lanes)[lanes[0]] != spread(other, algebra.lanes)[lanes[1]]).any():
                return False
        elif isinstance(one, tuple) and isinstance(other, tuple) and len(one) == len(other):
            stack += zip(one, other, strict=True)
        elif isinstance(one, Term) and isinstance(other, Term) and _maker(one) is _maker(other):
            parts = (one.input or one).operands, (other.input or other).operands
            if one is not other and parts[0] == parts[1]:
                return False  # Data that was made afresh.
            stack.append(parts)
        elif one != other:
            return False
    return True


def _maker(term: Term) -> object:
    return term.table if term.input is None else term.input.family


def _probed(term: Term) -> Any:
    """With a value of its own for each input, since round ones make different arguments look alike."""
    return World(0, {each: min(1021 + 6 * each.number, each.high) for each in term.inputs})[term]
