"""Infers a block that no launch fixes, by trying those that the source suggests, and asks the user to confirm it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.kernels import table_key
from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.instancing import blocks
from lanewise.frontends.instancing.candidates import Block, Clues
from lanewise.frontends.instancing.instances import Instance, Source
from lanewise.ir.nodes import Assume, Builtin, Const
from lanewise.ir.pipelines import WARP
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.memory.fit import Fit, fit_of

MAX_TRIALS = 12  # For one instantiation, and as many again of odd sizes.
KERNEL_STEPS, FILE_STEPS = 150_000, 500_000  # Of the trials. Past either, the best so far stands.
STEPS_A_STATEMENT = 30  # What lowering is charged.
MUCH_FULLER = 1.4
_KEY = "workgroup-size"


class _Trial(Struct):
    block: Block
    attempt: Attempt
    fit: Fit


class Inference:
    """For the kernels of one file."""

    def __init__(self, unit: Unit, lower: Callable[[Instance, Lowering], Program | None]) -> None:
        self._unit = unit
        self._lower = lower
        self._from_bound = f"from its `{unit.language.bound_mark}`"
        self._without_clues: set[Function] = set()
        self.statements = 0  # Lowered for nothing, in trials.

    def attempt(self, instance: Instance) -> Attempt:
        """With the block that its launch or the settings give, or else with one that is inferred."""
        instance.is_uninferable |= instance.is_repeat and (
            instance.kernel in self._without_clues or self._unit.trial_steps > FILE_STEPS
        )
        first = self._lowered(instance)
        if instance.source is Source.BOUND and first.program is not None:
            if (instance.launch and instance.launch.is_inferred) or not _denies_flat_block(first.program):
                return _inferred(instance, first, self._from_bound, _why_open(instance))
            first = self._lowered(instance := replace(instance, is_survey=True))
        if instance.source is not Source.NOTHING:
            return first
        start = self._unit.statements
        is_stated = self._unit.request.settings.call or (instance.launch and blocks.is_empty(instance.launch.block))
        found = None if is_stated else self._search(instance, first)
        self.statements += self._unit.statements - start
        if found is not None:
            return _inferred(instance, found[0].attempt, found[1], _why_open(instance))
        clause = f"`{first.name}` needs a block size, and {_why_open(instance)}: give it {_how(instance, first.name)}"
        first.problems.needs[Missing(_KEY, kernel=instance.table(first.name))] = first.span, clause
        return first

    def reconsidered(self, made: Sequence[tuple[Instance, Attempt]]) -> Iterator[tuple[Attempt, Attempt]]:
        """A size for the whole file may have been meant for some of it. Gives those that deny it, and their heirs."""
        taking = [
            (instance, attempt, attempt.program)
            for instance, attempt in made
            if instance.source is Source.FILE and attempt.program and not self._unit.request.settings.call
        ]
        allowing = [each for each in taking if not _forbids_its_block(each[2])]
        fits: dict[Program, Fit] = {}
        for instance, attempt, program in taking if allowing else ():
            siblings = [each for other, _, each in allowing if other.kernel is instance.kernel]
            siblings = [each for each in siblings if each.name != program.name]
            is_meant_for_other = any(each.lanes == each.lanes_limit != program.lanes_limit for each in siblings)
            is_denied = _forbids_its_block(program) or is_meant_for_other
            if not is_denied and siblings and program.memory.shared:
                fits |= {each: fit_of(each) for each in (program, *siblings) if each not in fits}
            if is_denied or any(_is_much_better(fits[each], fits[program]) for each in siblings if program in fits):
                heir = self._without_given_size(instance, program)
                if is_denied or (
                    heir.program
                    and heir.program.is_block_inferred
                    and _is_much_better(fit_of(heir.program), fits[program])
                ):
                    yield attempt, heir

    def _without_given_size(self, instance: Instance, program: Program) -> Attempt:
        launch = None if instance.launch and instance.launch.is_block_given else instance.launch
        return self.attempt(
            replace(instance, launch=launch, denied=program.workgroup_size, is_repeat=False, is_uninferable=False)
        )

    def _lowered(self, instance: Instance) -> Attempt:
        return entry.attempt(self._unit, instance.kernel, partial(self._lower, instance))

    def _search(self, instance: Instance, survey: Attempt) -> tuple[_Trial, str] | None:
        """The best block, and what it was inferred from."""
        if (program := survey.program) is None or self._unit.trial_steps > FILE_STEPS:
            return None
        if program.lacks_shared_length:
            return None
        clues = Clues(program, blocks.fixed_sides(instance.launch), instance.template_numbers)
        if not (program.memory.shared or clues.bound or clues.is_tested):
            self._without_clues.add(instance.kernel)
            return None
        limit = min(self._unit.trial_steps + KERNEL_STEPS, FILE_STEPS)
        best = self._best(instance, clues.blocks(), None, limit, clues.named_blocks())
        if (best is None or best.fit.misfits) and self._unit.trial_steps <= limit:
            best = self._best(instance, clues.odd_blocks(), best, limit)
        if best is None or best.fit.is_ruled_out:
            return None
        if clues.is_asserted or clues.is_tested:
            return best, f"from its {'assertions' if clues.is_asserted else 'tests of `blockDim`'}"
        return best, self._from_bound if prod(best.block) == clues.bound else "as one that fits its shared arrays"

    def _best(
        self, instance: Instance, candidates: list[Block], best: _Trial | None, limit: int, named: Sequence[Block] = ()
    ) -> _Trial | None:
        for _ in range(MAX_TRIALS):
            if not candidates:
                break
            trial = self._tried(instance, candidates.pop(0))
            best = trial if best is None or _beats(trial, best) else best
            is_clean = not best.fit.misfits and not best.fit.hazards
            if (is_clean and (best.fit.filled == 1 or best.block in named)) or self._unit.trial_steps > limit:
                break
            if is_clean:  # Only a larger one can do better, by filling more.
                candidates = [each for each in candidates if not _holds(best.block, each)]
            if trial is not best and _holds(trial.block, best.block) and trial.fit.overruns > best.fit.overruns:
                candidates = [each for each in candidates if not _holds(each, trial.block)]
            elif trial.fit.overruns:
                candidates.sort(key=partial(_holds, inner=trial.block))
        return best

    def _tried(self, instance: Instance, block: Block) -> _Trial:
        start = self._unit.statements
        attempt = self._lowered(replace(instance, trial=block, windows=[]))
        is_out = attempt.program is None or _forbids_its_block(attempt.program)
        fit = Fit(is_ruled_out=True) if is_out or attempt.program is None else fit_of(attempt.program)
        self._unit.trial_steps += fit.steps + (self._unit.statements - start) * STEPS_A_STATEMENT
        return _Trial(block, attempt, fit)


def _beats(trial: _Trial, best: _Trial) -> bool:
    """So few lanes as less than a warp hide most faults, so only the arrays' sizes can speak for them."""
    ours, theirs = trial.fit, best.fit
    if prod(trial.block) < WARP and not theirs.is_ruled_out:
        return ours.filled >= theirs.filled and ours.rank[:-1] < theirs.rank[:-1]
    return ours.rank < theirs.rank


def _holds(outer: Block, inner: Block) -> bool:
    return all(one >= other for one, other in zip(outer, inner, strict=True))


def _is_much_better(fit: Fit, other: Fit) -> bool:
    if fit.misfits != other.misfits:
        return fit.misfits < other.misfits
    return fit.filled > other.filled * MUCH_FULLER or (fit.filled >= other.filled and fit.hazards < other.hazards)


def _forbids_its_block(program: Program) -> bool:
    """By its `__launch_bounds__`, or by an assertion that every thread makes."""
    conditions = (each.condition for each in program.body if isinstance(each, Assume))
    is_broken = any(isinstance(each, Const) and not each.value for each in conditions)
    is_broken |= program.lanes != (program.lanes_needed or program.lanes)
    return is_broken or program.lanes > (program.lanes_limit or program.lanes)


def _denies_flat_block(program: Program) -> bool:
    has_rows = any(isinstance(each, Builtin) and each.name == "local_id" and each.axis for each in walk(program.body))
    return has_rows or _forbids_its_block(program)


def _inferred(instance: Instance, attempt: Attempt, basis: str, why: str) -> Attempt:
    assert attempt.program is not None
    attempt.program.is_block_inferred, name = True, attempt.name
    shape = attempt.program.shape
    clause = f"`{name}` was checked with a block of {shape}, inferred {basis}, since {why}"
    missing = Missing(_KEY, "", shape, f"Inferred {basis}.", kernel=instance.table(name))
    attempt.problems.needs[missing] = attempt.span, f"{clause}: confirm it {_how(instance, name)}"
    return attempt


def _why_open(instance: Instance) -> str:
    if instance.denied:
        return f"the file's `{_KEY}` does not suit it"
    if instance.launch is None:
        return "nothing here launches it"
    return "its launch has no threads" if blocks.is_empty(instance.launch.block) else "its launch does not fix one"


def _how(instance: Instance, name: str) -> str:
    if not instance.table(name):
        return "with --workgroup-size"
    own = f"as `{table_key(name)}.{_KEY}`"
    return own if instance.denied else f"{own}, or for all kernels with --workgroup-size"
