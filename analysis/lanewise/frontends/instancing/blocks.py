"""Works out the block sizes of a launch, where the host chooses between several."""

from collections.abc import Iterator
from math import prod

from msgspec.structs import replace

from lanewise.frontends import literals
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.cfamily.syntax import declared_name, qualifiers
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.instancing import spellings
from lanewise.frontends.instancing.launch import Launch
from lanewise.frontends.instancing.symbolic import Knowledge, constant, negated, symbol_of
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.nodes import Argument, Binary, Const, Expr
from lanewise.ir.pipelines import WARP
from lanewise.ir.types import U32
from lanewise.ir.walk import walk

MAX_WAYS = 64
MAX_CALLEES = 32  # The ways to a launch that chooses among more kernels are not told apart.
# A side is the host's variable, a fraction of it, or so many warps. These are the variable's 32nds of the side.
_FACTORS = (32, 64, 128, 256, 512, 1024, 2048, 4096, 1)


def sized(unit: Unit, launch: Launch) -> list[Launch]:
    """One launch for each block that the host chooses between. None, if the conditions for it cannot all hold."""
    lo = Walker(unit)
    lo.scope, lo.entry = launch.scope, launch.kernel
    lo.take_settings(spellings.name_of(unit, launch.kernel, launch.scope))
    sides = _sides_from_settings(lo, launch)
    launch = replace(launch, is_block_given=bool(sides))
    knowledge = Knowledge(launch.definitions, sides | _arguments_from_settings(lo, launch)).given(*launch.facts)
    found = []
    if len(set(map(constant, knowledge.alternatives(launch.callee)))) > MAX_CALLEES:
        return [_under(knowledge, launch, [])]
    for way, tests in _ways(knowledge, launch, launch.callee):
        whole = _under(way, launch, tests)
        if unit.request.settings.call:  # Its numbers must not rest on a block that the host only may choose.
            found.append(whole)
            continue
        forks = [_under(end, launch, [*tests, *more]) for end, more in _ways(way, launch, launch.block)]
        if not isinstance(whole.block, Const) and (block := _from_bound(lo, whole, forks)) is not None:
            is_inferred = not any(constant(fork.block) == block.value for fork in forks)
            forks = [replace(whole, block=block, is_cut_short=False, is_inferred=is_inferred)]
        found += [fork for fork in forks if not is_empty(fork.block)] or forks  # No such launch runs.
    return found


def is_empty(block: Expr) -> bool:
    return any(constant(side) == 0 for side in _sides(block))


def launch_bound(lo: Lowering, kernel: Function) -> int | None:
    bounds = qualifiers(lo.document, kernel.node).get("__launch_bounds__")
    try:
        return known(expressions.constant(lo, bounds[0])) or None if bounds else None
    except Unreadable:
        return None


def fixed_sides(launch: Launch | None) -> list[int | None]:
    return [known(Value(side, U32)) or None for side in _sides(launch.block)] if launch else [None] * 3


def with_block(launch: Launch, block: tuple[int, ...]) -> Launch | None:
    """The host's variables get values that give this block, so that the arguments and the shared size agree with it.

    None: the host cannot launch it.
    """
    knowledge = Knowledge(launch.definitions)
    for side, size in zip(_sides(launch.block), block, strict=True):
        side = knowledge.simplified(side)
        symbols = {part.name for part in walk([side]) if isinstance(part, Argument)}
        if constant(side) not in (None, 0, size):
            return None
        for value in (size * factor // WARP for factor in _FACTORS if len(symbols) == 1):
            other = Knowledge(launch.definitions, knowledge.values | dict.fromkeys(symbols, Const(value)))
            if constant(other.simplified(side)) == size:
                knowledge = other
                break
    solved = _under(knowledge, launch, [])
    return None if any(constant(fact) == 0 for fact in solved.facts if fact not in launch.facts) else solved


def _sides_from_settings(lo: Lowering, launch: Launch) -> dict[str, Expr]:
    """What the settings give the kernel, the host had too."""
    symbols = [symbol_of(side) for side in _sides(launch.block)]
    pairs = zip(symbols, (any(symbols) and extents.workgroup_size(lo)) or (), strict=False)
    return {symbol: size for symbol, size in pairs if symbol is not None and symbol not in launch.definitions}


def _arguments_from_settings(lo: Lowering, launch: Launch) -> dict[str, Expr]:
    values = dict[str, Expr]()
    for parameter, given in zip(launch.kernel.parameters, launch.arguments, strict=False):
        name = declared_name(parameter.child_by_field_name("declarator"))
        number = literals.setting(lo.settings.values.get(lo.word(name or parameter), ""))
        if (symbol := symbol_of(given)) is not None and isinstance(number, int):
            values[symbol] = Const(number)
    return values


def _ways(start: Knowledge, launch: Launch, subject: Expr) -> Iterator[tuple[Knowledge, list[Expr]]]:
    """Each outcome of the tests that `subject` waits for, less those that the launch's own conditions deny."""
    pending: list[tuple[Knowledge, list[Expr]]] = [(start, [])]
    for number, (knowledge, tests) in enumerate(pending):
        if any(constant(knowledge.simplified(fact)) == 0 for fact in launch.facts):
            continue
        test = knowledge.open_test(knowledge.simplified(subject))
        if test is None or number > MAX_WAYS:
            yield knowledge, tests
        else:
            pending += [(knowledge.given(fact), [*tests, fact]) for fact in (test, negated(test))]


def _under(knowledge: Knowledge, launch: Launch, tests: list[Expr]) -> Launch:
    """Its facts stay tests, for the kernel's arguments to obey."""
    simple = knowledge.simplified
    stated = Knowledge(knowledge.definitions, knowledge.values).simplified
    return replace(
        launch,
        grid=simple(launch.grid),
        block=simple(launch.block),
        shared=simple(launch.shared),
        arguments=list(map(simple, launch.arguments)),
        allocations={name: simple(size) for name, size in launch.allocations.items()},
        maps={name: each.under(simple) for name, each in launch.maps.items()},
        facts=list(map(stated, (*launch.facts, *tests))),
        is_cut_short=knowledge.open_test(simple(launch.block)) is not None,
    )


def _from_bound(lo: Lowering, launch: Launch, forks: list[Launch]) -> Const | None:
    """The block that fills `__launch_bounds__`, where the host's own cannot be told.

    A kernel that never reads its block's size works with one size only. Where the host has several for it, they are
    for several devices, and the bound says which is this one's.
    """
    threads = launch_bound(lo, launch.kernel)
    is_open = not any(isinstance(fork.block, Const) for fork in forks)
    if not threads or (is_open and lo.settings.workgroup_size):
        return None
    if not is_open and "blockDim" in lo.document.tokens(launch.kernel.node):
        return None
    blocks = [block for fork in forks if (block := _filled(_sides(fork.block), threads, lo.subgroup_size))]
    return Const(min(blocks, key=lambda block: block[0] != lo.subgroup_size)) if blocks else None


def _filled(sides: tuple[Expr, ...], threads: int, warp: int) -> tuple[int, ...] | None:
    numbers = [side.value if isinstance(side, Const) and isinstance(side.value, int) else None for side in sides]
    if numbers[:2] == [None, None] and _is_divided_by(sides[1], symbol_of(sides[0])):
        numbers[0] = warp  # `dim3(width, threads / width)` suits any width, or else that is the warp's.
    others = prod(filter(None, numbers))
    if len(numbers) != 3 or numbers.count(None) > 1 or 0 in numbers or others > threads:
        return None
    return tuple([number or threads // others for number in numbers]) if None in numbers or others == threads else None


def _is_divided_by(expr: Expr, symbol: str | None) -> bool:
    return symbol is not None and any(
        isinstance(part, Binary) and part.operator == "/" and symbol_of(part.right) == symbol for part in walk([expr])
    )


def _sides(block: Expr) -> tuple[Expr, ...]:
    return tuple([build.extract(block, Const(axis), pure=True) for axis in range(3)])
