"""How front ends make IR: statements through a `Builder`, and expressions with their constants worked out."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct

from lanewise.ir.addresses import AddressSpace
from lanewise.ir.arithmetic import (
    COMPARISONS,
    DIVISIONS,
    FLOAT_BINARY,
    FLOAT_UNARY,
    bounds,
    fold_binary,
    fold_float,
    fold_unary,
    round_float,
    wrap,
)
from lanewise.ir.functions import LIBRARY, Bits, Function, HostFloat, Library, Maths, Same
from lanewise.ir.nodes import (
    FLOAT,
    Argument,
    Binary,
    Builtin,
    Computed,
    Conditional,
    Const,
    Constant,
    Convert,
    Expr,
    Extract,
    Label,
    Make,
    Opaque,
    Operation,
    Stmt,
    Unary,
)
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import F32, S64, Scalar, Scope, Type

T = TypeVar("T")

ZERO = Const(0)
ONE = Const(1)
NO_DEFAULTS: frozenset[str] = frozenset()


class Builder:
    """One program. What has effects is appended to `out`, in the order that it runs."""

    def __init__(self) -> None:
        self.memory = AddressSpace()
        self.exit = Label()
        self.prologue: list[Stmt] = []  # Sets up the global variables that are private to each lane.
        self.out: list[Stmt] = []
        self.context: Context | None = None

    def apart(self, lower: Callable[[], T]) -> tuple[list[Stmt], T]:
        """Gathers what `lower` emits in a list of its own."""
        outer, self.out = self.out, []
        try:
            return self.out, lower()
        finally:
            self.out = outer

    def operation(self, site: Site, subject: object, *operands: Expr, scope: Scope = Scope.LANE) -> None:
        self.out.append(Operation(site=site, context=self.context, subject=subject, operands=operands, scope=scope))


class Typed(Struct, eq=False):
    """Nodes do not carry the types of their results, so a front end keeps them alongside."""

    expr: Expr
    type: Type


def known(value: Typed) -> int | None:
    """The value, if it is a constant integer."""
    expr = value.expr
    return expr.value if type(expr) is Const and isinstance(expr.value, int) else None


def binary(name: str, type: Scalar, left: Expr, right: Expr, site: Site | None = None) -> Expr:
    if right.__class__ is Const:
        if left.__class__ is Const:
            result = _fold(name, type, left.value, right.value)
            if result is not None:
                return Const(result, left.defaults | right.defaults)
        elif right.value == (name == "*") and name in ("+", "-", "*") and not right.defaults:
            return left
    elif name == "+" and left.__class__ is Const and left.value == 0 and not left.defaults:
        return right
    if type.kind != "float":
        return Binary(name, type, left, right, site)
    if name not in COMPARISONS:
        is_data = name not in FLOAT_BINARY or isinstance(left, Opaque) or isinstance(right, Opaque)
        return maths(name, type, left, right) if is_data else Binary(name, type, left, right, site)
    if type == F32 and isinstance(left, Convert) and left.source.kind != "float" and _is_small_integer(right):
        return Binary(name, S64, convert(left.operand, left.source, S64), convert(right, type, S64), site)
    return Binary(name, type, left, right, site)


def computed(function: Function, type: Type, *operands: Expr, cause: str = FLOAT, varying: bool = False) -> Computed:
    return Computed(operands, cause, varying, function=function, type=type)


def maths(name: str, type: Scalar, *operands: Expr) -> Computed:
    """Of operands and a result that have one component type."""
    return computed(Maths(name, type), type, *operands)


def bit_cast(operand: Expr, source: Type, target: Type, cause: str = FLOAT) -> Computed:
    return computed(Bits(source), target, operand, ZERO, cause=cause)


def hidden(operand: Expr, type: Type, cause: str = FLOAT, *, varying: bool = False) -> Computed:
    return computed(Same(), type, operand, cause=cause, varying=varying)


def called(name: str, type: Scalar, result: Type, operands: Sequence[Typed], cause: str = FLOAT) -> Computed:
    """A name of `Maths` or of `Library`, computed in `type`. The operands need not be converted to it."""
    function = Library(name, type, tuple([each.type for each in operands])) if name in LIBRARY else Maths(name, type)
    return computed(function, result, *[each.expr for each in operands], cause=cause)


def divides_by_zero(expr: Expr) -> bool:
    if not isinstance(expr, Binary) or expr.operator not in DIVISIONS or expr.type.kind == "float":
        return False
    divisor = expr.right.value if isinstance(expr.right, Const) else None
    return divisor == 0 or (isinstance(divisor, tuple) and 0 in divisor)


def _is_small_integer(expr: Expr) -> bool:
    """So an integer compares with it as a float just as it does as an integer."""
    return (
        isinstance(expr, Const) and isinstance(expr.value, float) and abs(expr.value) < 1 << 24 and expr.value % 1 == 0
    )


def _fold(name: str, type: Scalar, left: Constant, right: Constant) -> Constant | None:
    if isinstance(left, int) and isinstance(right, int) and type.kind != "float":
        return fold_binary(name, type, left, right)
    if not isinstance(left, tuple) and not isinstance(right, tuple):
        if name in COMPARISONS:
            return int(COMPARISONS[name](round_float(left, type), round_float(right, type)))
        return fold_float(name, type, left, right)
    count = max(len(side) for side in (left, right) if isinstance(side, tuple))
    lefts, rights = (side if isinstance(side, tuple) else (side,) * count for side in (left, right))
    parts = [_fold(name, type, one, other) for one, other in zip(lefts, rights, strict=False)]
    return None if None in parts else tuple(part for part in parts if part is not None)


def unary(name: str, type: Scalar, operand: Expr) -> Expr:
    if type.kind == "float":
        if isinstance(operand, Const) and not isinstance(operand.value, tuple):
            result = -float(operand.value) if name == "-" else fold_float(name, type, operand.value)
            return maths(name, type, operand) if result is None else Const(result, operand.defaults)
        is_data = name not in FLOAT_UNARY or isinstance(operand, Opaque)
        return maths(name, type, operand) if is_data else Unary(name, type, operand)
    if isinstance(operand, Const) and isinstance(operand.value, int):
        return Const(fold_unary(name, type, operand.value), operand.defaults)
    return Unary(name, type, operand)


def convert(operand: Expr, source: Scalar, target: Scalar) -> Expr:
    if source is target or source == target:
        return operand
    if operand.__class__ is Const:
        value = converted(_rounded(operand.value, source) if source.kind == "float" else operand.value, target)
        is_same = isinstance(value, int) and isinstance(operand.value, int) and value == operand.value
        return operand if is_same else Const(value, operand.defaults)  # The same node keeps its `Unit.origins`.
    return Convert(operand, source, target)


def _rounded(value: Constant, type: Scalar) -> Constant:
    return tuple([_rounded(part, type) for part in value]) if isinstance(value, tuple) else round_float(value, type)


def converted(value: Constant, target: Scalar) -> Constant:
    if isinstance(value, tuple):
        return tuple([converted(part, target) for part in value])
    if target.kind == "float":
        return float(value)
    if target.kind == "bool":
        return int(value != 0)
    if isinstance(value, int):
        return wrap(value, target)
    low, high = bounds(target)
    return 0 if math.isnan(value) else int(min(max(value, low), high))


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    """None of them may have effects."""
    if isinstance(condition, Const):
        chosen = then if condition.value else otherwise
        return Const(chosen.value, chosen.defaults | condition.defaults) if isinstance(chosen, Const) else chosen
    if isinstance(then, Const) and isinstance(otherwise, Const) and then.value == otherwise.value:
        return Const(then.value, then.defaults | otherwise.defaults)
    return Conditional(condition, then, otherwise)


def make(items: Sequence[Expr]) -> Expr:
    constants = [item for item in items if isinstance(item, Const)]
    if len(constants) < len(items):
        return Make(tuple(items))
    return Const(tuple([item.value for item in constants]), NO_DEFAULTS.union(*[item.defaults for item in constants]))


def extract(whole: Expr, index: Expr, *, pure: bool = False) -> Expr:
    """`pure`: the other parts have no effects, and can be dropped."""
    if isinstance(index, Const) and isinstance(index.value, int):
        if isinstance(whole, Const) and isinstance(whole.value, tuple) and 0 <= index.value < len(whole.value):
            return Const(whole.value[index.value], whole.defaults | index.defaults)
        if pure and isinstance(whole, Make) and 0 <= index.value < len(whole.items):
            return whole.items[index.value]
    if is_lost(whole) or (isinstance(whole, Const) and not isinstance(whole.value, tuple)):
        cause = whole.cause if isinstance(whole, Opaque) else "a value that is not modelled"
        return whole if isinstance(index, Const) and isinstance(whole, Opaque) else Opaque((whole, index), cause)
    return Extract(whole, index)


def with_arguments(expr: Expr, values: Mapping[str, float]) -> Expr:
    """Of a size, which has only constants and arguments in it."""
    inner = partial(with_arguments, values=values)
    match expr:
        case Argument(name) | Computed(function=HostFloat(name)) if name in values:
            return Const(values[name])
        case Binary(name, type, left, right) | Computed((left, right), function=Maths(name, type)):
            return binary(name, type, inner(left), inner(right))
        case Unary(name, type, operand) | Computed((operand,), function=Maths(name, type)):
            return unary(name, type, inner(operand))
        case Convert(operand, source, target):
            return convert(inner(operand), source, target)
        case Conditional(condition, then, otherwise):
            return choose(inner(condition), inner(then), inner(otherwise))
    return expr


def is_lost(expr: Expr) -> bool:
    """Not even the emulator computes it."""
    return expr.__class__ is Opaque


def is_plain(expr: Expr) -> bool:
    """It has no effects and never changes, so a name can stand for it."""
    if type(expr) in (Const, Argument, Builtin):
        return True
    if type(expr) is Make:
        return all(map(is_plain, expr.items))
    return isinstance(expr, Opaque) and not expr.operands and not expr.varying


def defaults_of(*exprs: Expr) -> frozenset[str]:
    return NO_DEFAULTS.union(*[expr.defaults for expr in exprs if isinstance(expr, Const)])
