"""Leads from a wrong element of the output to the terms that it got, and to the access where they went wrong."""

from collections.abc import Iterable
from math import isclose

import numpy as np
from msgspec import Struct

from lanewise.emulate.comparison import Cell, compare
from lanewise.emulate.provenance import Move, NoPolynomial, Polynomial, place_of
from lanewise.emulate.setups import Shaped, binding_of
from lanewise.emulate.trails import Trail
from lanewise.ir.launch import Formula
from lanewise.ir.nodes import Access

Term = tuple[int, ...]


class Cause(Struct):
    clause: str  # Follows the element's name.
    culprit: Access | None = None  # None: the store of the output.
    path: list[tuple[Access, str]] = []  # The accesses that moved an element, with its name.


def cause_of(trail: Trail, formula: Formula, output: Shaped, cell: Cell, value: float) -> Cause | None:
    """None if the workgroup that wrote the element does not make it alone, of sums and products."""
    try:
        traced, held = trail.held(output, cell)
        due = trail.due(formula, cell)
    except NoPolynomial:
        return None
    extra, missing = _beyond(held, due), _beyond(due, held)
    if trail.outcome.stop or traced != value or not (extra or missing):
        return None
    spelled = _Speller(trail, formula)
    if not missing:
        return Cause(f"has {spelled(extra[0], held)}, which does not belong{_more(extra)}")
    needed = _needed(trail, formula, due)
    if not extra:
        clause = f"lacks {spelled(missing[0], due)}{_more(missing)}"
        return _traced(trail, clause, next(iter(held), ()), missing[0], needed)
    wrong = extra[0]
    right = max(missing, key=lambda term: (len(set(term) & set(wrong)), _buffers(term) == _buffers(wrong)))
    cause = _traced(trail, f"has {spelled(wrong, held)} where {spelled(right, due)} belongs", wrong, right, needed)
    if _is_another_sum(trail, formula, held):
        carriers = trail.carriers(trail.final(output, cell)[1], output.view.element.size)
        cause.path += [(node, "that sum") for node in dict.fromkeys(move.node for move in carriers)]
    elif cause.culprit is None and cause.path:
        cause.culprit = cause.path[-1][0]  # The right element came as far, so it is this load that mixes them up.
    return cause


def _traced(trail: Trail, clause: str, had: Term, lacked: Term, needed: set[int]) -> Cause:
    """Blames the first stage, of those that a wrong element went through, that not all the needed ones reached."""
    cause = Cause(clause)
    for right in (each for each in lacked if each not in had):
        other = next((each for each in had if each not in lacked and _buffers([each]) == _buffers([right])), None)
        if other is None or (element := trail.element_at(right)) is None:
            continue
        size, wanted = element[0].view.element.size, [each for each in needed if _buffers([each]) == _buffers([right])]
        nodes: dict[object, Access] = {}
        for move in trail.carriers(other, size):
            nodes.setdefault(_stage(move), move.node)
        culprit = next((node for stage, node in nodes.items() if not _passes(trail, stage, wanted, size)), None)
        if culprit or not cause.path:
            cause = Cause(clause, culprit, [(node, trail.name(other)) for node in nodes.values()])
        if culprit:
            break
    return cause


def _passes(trail: Trail, stage: object, elements: list[int], size: int) -> bool:
    left = np.unique(elements)
    for move in (each for each in trail.shadow.moves if _stage(each) == stage and len(left)):
        moved = trail.elements(move, size)
        moved = moved if move.mask is None else moved * move.mask[..., None, None]
        at = left.searchsorted(moved).clip(max=len(left) - 1)
        left = np.delete(left, at[left[at] == moved])
    return not len(left)


def _needed(trail: Trail, formula: Formula, due: Polynomial) -> set[int]:
    """By this element and by the workgroup's last. A wrong pitch may well load all that the first row needs."""
    compared = compare(trail.outcome, formula)
    last = np.flatnonzero(compared.is_written)[-1] == np.arange(compared.is_written.size)
    other = trail.due(formula, compared.cell(last.reshape(compared.is_written.shape))[1])
    return {note for term in (*due, *other) for note in term}


def _stage(move: Move) -> object:
    return move.node.kind, binding_of(move.region)


def _is_another_sum(trail: Trail, formula: Formula, held: Polynomial) -> bool:
    """It is just what belongs in some other element."""
    indices: dict[str, int] = {}
    factors = {each.view: each.indices for term in formula.terms for each in term.factors}
    longest: Term = max(held, key=len, default=())
    for element in filter(None, map(trail.element_at, longest)):
        indices |= dict(zip(factors.get(element[0].view, ()), element[1], strict=False))
    if not indices.keys() >= set(formula.output.indices):
        return False
    due = trail.due(formula, tuple([indices[index] for index in formula.output.indices]))
    extra = _beyond(held, due)
    return not extra or max(map(len, extra)) < max(map(len, due))


def _beyond(one: Polynomial, other: Polynomial) -> list[Term]:
    return sorted(term for term, scale in one.items() if not isclose(scale, other.get(term, 0.0), rel_tol=1e-3))


def _buffers(term: Iterable[int]) -> list[int]:
    return [place_of(note)[0] for note in term]


def _more(terms: list[Term]) -> str:
    return f", and {len(terms) - 1:,} more like it" if len(terms) > 1 else ""


class _Speller:
    """Writes factors in the formula's order."""

    def __init__(self, trail: Trail, formula: Formula) -> None:
        self.trail = trail
        numbers = (trail.buffers[each.view.region].number for term in formula.terms for each in term.factors)
        self.order = {number: at for at, number in enumerate(dict.fromkeys(numbers))}

    def __call__(self, term: Term, polynomial: Polynomial) -> str:
        notes = sorted(term, key=lambda note: self.order.get(place_of(note)[0], len(self.order)))
        scale = [f"{polynomial[term]:g}"] if polynomial[term] != 1 or not term else []
        return " * ".join([*scale, *map(self.trail.name, notes)])
