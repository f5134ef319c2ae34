"""Whether an access goes too far only for a large count, and whether anything in the kernel bounds that count."""

from collections.abc import Callable, Collection, Iterable, Sequence

from lanewise.ir.nodes import Access, Checked, Loop, Node
from lanewise.rules.core.grading import Contract, Data, LargeCount, Premise, Unsure
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.witnesses import LARGER, inputs_tested, scaled
from lanewise.simulate.geometry import runs
from lanewise.simulate.slices import tests_behind, tests_behind_address
from lanewise.simulate.terms import Input, Origin, Term, sources
from lanewise.simulate.trace import Ending, Limit, Run, Touch

MAX_SUSPECTS = 8
_UNSURE = Unsure("A test on values that we do not know may well rule that out.", leaves_unchecked=True)


def count_behind(
    kernel: Kernel, node: Node, run: Run, limit: Limit | None, excess: Callable[[Run], int]
) -> list[Premise]:
    """`excess` tells how far the node overruns in a run. If that grows with the sizes, nothing bounds it."""
    if limit and limit.doubt and _is_no_bounds_check(kernel, node, run, limit.doubt, excess):
        limit = None
    tests = tests_behind_address(kernel.simulation.relevance, node)
    steering = [*inputs_tested(run, tests), *(run.picks[node].term.inputs if node in run.picks else ())]
    if (limit and not limit.inputs) or any(each.is_guess for each in (*steering, *(limit.inputs if limit else ()))):
        return [_UNSURE]
    endings = [run.loops[each.node].ending for each in tests if isinstance(each.node, Loop) and each.node in run.loops]
    if limit is not None and Ending.CUT_OFF in endings:  # We saw no bound, however far we went.
        grows = True
    else:
        grows = excess(larger) > excess(run) if (larger := scaled(kernel, run)) else limit is not None
    if grows and (contract := _contract(kernel, node, run, _suspects(kernel, node, run, limit), excess, limit)):
        return [contract]
    if limit:
        return [LargeCount(_names(limit.inputs))]
    if not any(each.origin is Origin.DATA for each in steering):
        return []
    return [Contract("the data keeps this index in range") if Ending.CUT_OFF in endings else Data()]


def _is_no_bounds_check(kernel: Kernel, node: Node, run: Run, test: Term, excess: Callable[[Run], int]) -> bool:
    """A test is no bounds check if it knows nothing of the inputs that make the node overrun."""
    runner = kernel.simulation.runner
    assert runner is not None
    usual, changed = runner.run(runner.base), {each.family for each in runner.steering(run)}
    fits = bool(kernel.events_of(usual, node)) and not excess(usual)
    return fits and changed.isdisjoint(each.family for each in sources(test))


def spilling_over(
    kernel: Kernel, node: Access, run: Run, shows: Callable[[Run], bool], names: Collection[str] | None = None
) -> list[Premise]:
    """For a fault that comes of an access reaching as far as a count says, with nothing to stop it."""

    def excess(other: Run) -> int:
        touches = kernel.events_of(other, node)
        is_faulty = shows(other) or not all(each.fits for each in touches)
        return max(int(runs(each, kernel.program)[1].max()) for each in touches) + 1 if is_faulty else 0

    suspects = (each for each in _suspects(kernel, node, run, None) if names is None or each.name in names)
    return [contract] if (contract := _contract(kernel, node, run, suspects, excess)) else []


def chosen_layout(kernel: Kernel, touches: Sequence[Touch], run: Run, shows: Callable[[Run], bool]) -> list[Premise]:
    """For accesses that meet only because of the value that we chose for an argument in their addresses."""
    runner = kernel.simulation.runner
    assert runner is not None
    inputs = {source for touch in touches if touch.assumed for term in touch.terms for source in term.inputs}
    counts = [each for each in inputs if each.origin is Origin.ARGUMENT]

    def fails(other: Run | None) -> bool:
        return other is None or shows(other) or not all(kernel.events_of(other, touch.node) for touch in touches)

    for source in sorted(counts, key=lambda each: each.number)[:MAX_SUSPECTS]:
        larger = {source: min(run.world.value_of(source) * LARGER, source.high)}
        if not fails(runner.attempt(runner.steering(run) | larger, trusted=True)):
            return [Contract(f"`{source.name}` is large enough to keep the two apart")]
    found = runner.largest(run, counts, fails, trusted=True)
    return [_at_most(counts, found)] if found and found[0] > 1 else []


def _contract(
    kernel: Kernel,
    node: Node,
    run: Run,
    suspects: Iterable[Input],
    excess: Callable[[Run], int],
    limit: Limit | None = None,
) -> Contract | None:
    """None if it overruns however small the suspects are."""
    runner = kernel.simulation.runner
    assert runner is not None
    steering, counts = runner.steering(run), []
    for source in list(dict.fromkeys(each.family for each in suspects))[:MAX_SUSPECTS]:
        value = run.world.value_of(source)
        other = (
            runner.attempt(steering | {source: min(value * LARGER, source.high)}) if isinstance(value, int) else None
        )
        counts += [source] if other is not None and excess(other) > excess(run) else []
    counts = counts or [each.family for each in (limit.inputs if limit else ()) if each.origin <= Origin.DATA]
    found = runner.largest(run, counts, lambda other: excess(other) > 0)
    # A trace holds an index check only where it fails.
    is_spared = found is not None and (isinstance(node, Checked) or bool(kernel.events_of(found[1], node)))
    return _at_most(counts, found) if limit or is_spared else None


def _at_most(counts: list[Input], found: tuple[int, Run] | None) -> Contract:
    names = " and ".join(f"`{name}`" for name in _names(counts)) or "the count in the data"
    bound = f"at most {found[0]:,}" if found and len(counts) == 1 else "small enough"
    return Contract(f"{names} {'are' if len(_names(counts)) > 1 else 'is'} {bound}")


def _suspects(kernel: Kernel, node: Node, run: Run, limit: Limit | None) -> list[Input]:
    assert kernel.simulation.runner is not None
    tested = inputs_tested(run, tests_behind(kernel.simulation.relevance, node))
    return [*(limit.inputs if limit else ()), *kernel.simulation.runner.steering(run), *tested]


def _names(inputs: Collection[Input]) -> tuple[str, ...]:
    named = [each for each in inputs if each.origin is Origin.ARGUMENT]
    return tuple(sorted({each.name for each in named or inputs if each.origin is not Origin.DATA}))
