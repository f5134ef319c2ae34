"""Loops within loops, each up to a round size, multiply past any budget. So the outer ones are kept short."""

from collections.abc import Iterable

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.walk import shape_operands
from lanewise.simulate.relevance import Relevance
from lanewise.simulate.terms import Input, Origin, Term
from lanewise.simulate.trace import Run

FEW_TRIPS = 2  # The second is where a barrier is missed between trips.


def outer_counts(run: Run) -> dict[Input, int]:
    """The arguments that count the trips around other open loops, each with a value that gives only a few.

    One that a loop takes in larger steps stays: a small value would be a ragged one.
    """
    loops = {branch.unit: visits.first.term for branch, visits in run.visits.items() if branch.trip == 0}
    found: dict[Input, int] = {}
    for unit, test in loops.items():
        is_outer = any(unit is not other and unit.encloses(other) for other in loops)
        if is_outer and _counts_by_one(unit.node) and test.operator in COMPARISONS and not test.varies:
            start, bound = sorted(test.operands, key=lambda each: isinstance(each, Term))
            if isinstance(start, int) and (count := _argument(bound)) and run.world.value_of(count) == run.world.size:
                found[count] = max(start + FEW_TRIPS, found.get(count, FEW_TRIPS))
    return found


def reaching_counts(runs: Iterable[Run], relevance: Relevance) -> set[Input]:
    """Those of the loops that move an index into an array from trip to trip. Other loops only repeat themselves."""
    indices = [unit.node.index for unit in relevance.order if isinstance(unit.node, ir.Checked)]
    accesses = (unit.node for unit in relevance.order if isinstance(unit.node, ir.Access))
    indices += [
        part for node in accesses if relevance.shared_targets(node) for part in (node.address, *shape_operands(node))
    ]
    behind = {node.variable for node in Dataflow(relevance.program).sources(indices) if isinstance(node, ir.Read)}
    found: set[Input] = set()
    for branch, visits in (each for run in runs for each in run.visits.items() if each[0].trip == 0):
        carried = (
            each for arm in branch.unit.arms for each in arm.writes if relevance.depths.get(each, 0) <= arm.depth
        )
        found |= visits.first.term.inputs if behind.intersection(carried) else set()
    return found


def _counts_by_one(loop: ir.Loop) -> bool:
    steps = (step.value for step in loop.step if isinstance(step, ir.Assign))
    sums = (value for value in steps if isinstance(value, ir.Binary) and value.operator == "+")
    return any(isinstance(value.right, ir.Const) and value.right.value == 1 for value in sums)


def _argument(term: Term) -> Input | None:
    while term.operator == "convert":
        term = term.operands[0]
    return term.input if term.input and term.input.origin is Origin.ARGUMENT else None
