"""Lowers a file's instances, the likeliest to show something first, as far as a budget goes."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.walkers import templates
from lanewise.frontends.instancing import spellings
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.instancing.launch import Launch
from lanewise.frontends.instancing.open_blocks import Inference
from lanewise.frontends.problems import Problems
from lanewise.ir.nodes import Barrier, Const, Operation
from lanewise.ir.program import Program
from lanewise.ir.walk import walk
from lanewise.source.spans import Span

MAX_STATEMENTS = 40_000  # For all the repeats in a file.
STATEMENTS_A_PROGRAM = 100  # What simulating even a small one is charged.
MAX_SAMPLE = 32  # Of a kernel whose instantiations could never all fit.
Key: TypeAlias = tuple[object, ...]


class Uses(Struct):
    """What the host code does with the kernels."""

    launches: list[Launch]
    named: list[tuple[Function, Scope]]
    gaps: dict[str, dict[Span, str]]  # As in `Host`.


def attempts(
    unit: Unit, found: list[Instance], uses: Uses, lower: Callable[[Instance, Lowering], Program | None]
) -> list[Attempt]:
    """In case there are too many: every kernel before any second instantiation, and those before any second launch."""
    found = found if unit.focus is None else _in_focus(unit, unit.focus, found)
    launches: Counter[object] = Counter()
    numbers: dict[Function, dict[object, int]] = {}
    ranked = []
    for instance in (each for each in found if _is_wanted(unit, each)):
        written = instance.written
        identity = (instance.kernel, written) if written else identity_of(unit, instance.kernel, instance.scope)
        own = numbers.setdefault(instance.kernel, {})
        ranked.append((launches[identity], own.setdefault(identity, len(own)), identity, instance))
        launches[identity] += 1
    made: list[tuple[int, Attempt]] = []
    inference, lowered = Inference(unit, lower), list[tuple[Instance, Attempt]]()
    spent, strides, private = 0, dict[Function, int](), set[object]()
    for launch_number, number, identity, instance in sorted(ranked, key=lambda each: each[:2]):
        kernel, launch, start = instance.kernel, instance.launch, unit.statements - inference.statements
        if identity in private and not (launch and isinstance(launch.block, Const)):
            continue
        instance.is_repeat = bool(launch_number or number)
        instance.is_uninferable = launch_number > 0  # Another launch has shown more than an inferred one would.
        instance.is_past_budget = instance.is_repeat and (spent > MAX_STATEMENTS or number % strides[kernel] > 0)
        attempt = inference.attempt(instance)
        lowered.append((instance, attempt))
        cost = unit.statements - inference.statements - start + STATEMENTS_A_PROGRAM * (attempt.program is not None)
        spent += cost * instance.is_repeat
        count = len(numbers[kernel])
        strides.setdefault(kernel, 1 if cost * count < 2 * MAX_STATEMENTS else -(-count // MAX_SAMPLE) | 1)
        if attempt.program is not None and attempt.program.workgroup_size_known and _is_private(attempt.program):
            private.add(identity)
        if gaps := uses.gaps.get(kernel.name):
            is_whole = kernel.template is None or instance.scope is kernel.scope
            rest = attempt if is_whole else Attempt(f"{kernel.name}<...>", attempt.span, None, Problems())
            rest.problems.unread |= gaps
            made += [] if is_whole or instance.is_repeat else [(kernel.node.start_byte + 1, rest)]
        is_unused = launch.is_guess if launch else instance.scope is kernel.scope and not instance.written
        attempt.borrowed = is_unused and attempt.span.file.path != unit.request.file.path
        made.append((kernel.node.start_byte, attempt))
    for attempt, heir in list(inference.reconsidered(lowered)):
        heir.problems.unread |= attempt.problems.unread
        attempt.program, attempt.problems = heir.program, heir.problems
    return [attempt for _, attempt in sorted(made, key=lambda pair: pair[0])]


def among_others(found: list[Instance]) -> list[Instance]:
    is_alone = (
        sum(not (each.launch and isinstance(each.launch.block, Const)) or each.launch.is_block_given for each in found)
        < 2
    )
    return [replace(each, is_alone=is_alone) for each in found]


def _in_focus(unit: Unit, names: list[str], found: list[Instance]) -> list[Instance]:
    """One of the nearest kernel, or else one that has such a function as a template argument."""
    wanted = [each for each in found if _is_wanted(unit, each)]
    own = (each for name in names for each in wanted if each.kernel.name == name)
    given = (each for each in wanted if each.written and not set(names).isdisjoint(unit.document.tokens(each.written)))
    chosen = next(own, None) or next(given, None)
    names += [chosen.kernel.name] if chosen else []
    return [chosen] if chosen else []


def _is_wanted(unit: Unit, instance: Instance) -> bool:
    if instance.name:
        return unit.descriptions.tables.admits(instance.name)
    return instance.written is not None or spellings.is_wanted(unit, instance.kernel, instance.scope)


def _is_private(program: Program) -> bool:
    """Its threads have nothing to do with each other, so another block size can hide no fault."""
    return not program.memory.shared and not any(isinstance(node, (Barrier, Operation)) for node in walk(program.body))


def identity_of(unit: Unit, kernel: Function, scope: Scope) -> Key:
    names = [] if kernel.template is None else templates.parameter_names(unit.document, kernel.template)
    return kernel.node.id, *[templates.identity(scope.names.get(name)) for name in names]
