"""Unary and binary operators on values."""

from lanewise.frontends.cfamily.values import conversions, matrices, pointers, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Columns, Native, Value, opaque, unmodelled
from lanewise.ir import build
from lanewise.ir.arithmetic import BINARY, COMPARISONS, FLOAT_BINARY, SHIFTS
from lanewise.ir.build import known
from lanewise.ir.layout import innermost, is_complete, round_up, scalar_of
from lanewise.ir.nodes import FLOAT, Const, Expr, Opaque, Space
from lanewise.ir.pipelines import WINDOW
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S64, U64, Array, Matrix, Pointer, Record, Scalar, Type, Unknown, Vector

_KEEP_ADDRESS = frozenset({"+", "-", "^", "|", "&"})
_MAX_MASK_OF_OFFSET = 1 << 16


def binary(lo: Emitter, name: str, left: Value, right: Value, site: Site, *, by_component: bool = False) -> Value:
    if name not in BINARY and name not in FLOAT_BINARY:
        raise Unreadable(f"the operator `{name}`")
    left, right = lo.rules.operands(name, left, right)
    one, other = scalar_of(left.type), scalar_of(right.type)
    if one is None or other is None:
        return _binary_on_others(lo, name, left, right, site)
    if (native := left.type if left.type.__class__ is Native else right.type).__class__ is Native:
        if name in COMPARISONS:
            return opaque(native, "a comparison of vectors", left, right)
        sides = (build.convert(side.expr, own, native.element) for side, own in ((left, one), (right, other)))
        return Value(build.binary(name, native.element, next(sides), next(sides), site), native)
    if lo.has_descriptors and left.region and (name, build.known(right)) in ((">>", 4), ("/", 16)):
        # A descriptor's field, which the high bits that name our regions would overflow. A device's are clear.
        left = (
            Value(build.binary("&", one, left.expr, Const(WINDOW)), one) if left.region.space is Space.SHARED else left
        )
    are_scalars = left.type is one and right.type is other
    kept = _vector_element(left.type, right.type) if not are_scalars and lo.rules.keeps_vector_element else None
    if name in SHIFTS:
        type, right_expr = kept if kept is one else conversions.as_operand(lo, one), right.expr
    else:
        type = kept or conversions.common_scalar(lo, one, other)
        right_expr = right.expr if other is type else build.convert(right.expr, other, type)
    expr = build.binary(name, type, left.expr if one is type else build.convert(left.expr, one, type), right_expr, site)
    result = BOOL if name in COMPARISONS else type
    if are_scalars:
        if (left.region is None) == (right.region is None) or not _keeps_address(name, left, right):
            return Value(expr, result)
        return Value(expr, result, left.region or right.region)
    count = min(side.count for side in (left.type, right.type) if isinstance(side, Vector))
    vector = Value(expr, lo.rules.vector(result, count))
    if name in COMPARISONS and lo.rules.compares_wholly:
        return reduce(lo, "&", vector, site)
    if name in ("==", "!=") and not (by_component or lo.rules.compares_components):
        return reduce(lo, "&" if name == "==" else "|", vector, site)
    return vector


def _vector_element(left: Type, right: Type) -> Scalar | None:
    """That of the vectors among the two, if they agree and it is a number."""
    elements = {side.element for side in (left, right) if isinstance(side, Vector)}
    return elements.pop() if len(elements) == 1 and BOOL not in elements else None


def _keeps_address(name: str, left: Value, right: Value) -> bool:
    """An integer that holds an address still holds one afterwards."""
    if name == "&":
        return (
            isinstance(mask := right.expr, Const)
            and isinstance(mask.value, int)
            and not 0 <= mask.value < _MAX_MASK_OF_OFFSET
        )
    return name in _KEEP_ADDRESS and (name != "-" or left.region is not None)


def reduce(lo: Emitter, name: str, vector: Value, site: Site) -> Value:
    """Combines the components."""
    total, *others = conversions.components(lo, vector, site)
    for part in others:
        assert isinstance(part.type, Scalar)
        total = Value(build.binary(name, part.type, total.expr, part.expr), part.type)
    return total


def _binary_on_others(lo: Emitter, name: str, left: Value, right: Value, site: Site) -> Value:
    if lo.rules.has_pointers:  # A constant table is still an array.
        left, right = (
            pointers.decay(lo, each, each.type)
            if isinstance(each.type, Array) and not isinstance(each.type, Columns)
            else each
            for each in (left, right)
        )
    one, other = left.type, right.type
    if isinstance(one, Matrix) or isinstance(other, Matrix):
        return matrices.componentwise(lo, site, left, right, operator=name)
    if isinstance(one, Pointer) or isinstance(other, Pointer):
        return _pointer_arithmetic(lo, name, left, right, site)
    if name in COMPARISONS:
        return _comparison(lo, name, left, right)
    if isinstance(one, Columns) or isinstance(other, Columns):
        return _on_columns(lo, name, left, right)
    return unmodelled(one if isinstance(one, Unknown) or not isinstance(other, Unknown) else other, left, right)


def _comparison(lo: Emitter, name: str, left: Value, right: Value) -> Value:
    """Of structures, arrays and ordinary matrices, as GLSL has it."""
    lost = unmodelled(BOOL, left, right)
    is_whole = all(isinstance(side.type, (Array, Record)) for side in (left, right))
    if name not in ("==", "!=") or not is_whole or lo.rules.compares_components or lo.rules.has_pointers:
        return lost
    assert isinstance(lost.expr, Opaque)
    equal = build.called("equal", BOOL, BOOL, [left, right], lost.expr.cause)
    return Value(equal if name == "==" else build.unary("!", BOOL, equal), BOOL)


def _on_columns(lo: Emitter, name: str, left: Value, right: Value) -> Value:
    one, other = left.type, right.type
    is_product = name == "*" and lo.rules.multiplies_matrices and not any(isinstance(t, Scalar) for t in (one, other))
    first, second = (scalar_of(innermost(each)) for each in (one, other))
    matrix = one if isinstance(one, Columns) else other
    assert isinstance(matrix, Columns)
    if first is None or second is None or (not is_product and Vector in (one.__class__, other.__class__)):
        return opaque(matrix, FLOAT, left, right)
    element = conversions.common_scalar(lo, first, second)
    rows = matrix.count if is_product and isinstance(one, Vector) else getattr(matrix.element, "count", 0)
    column = lo.rules.vector(element, rows or 1)
    type: Type = column
    if not is_product or (isinstance(one, Columns) and isinstance(other, Columns)):
        count = other.count if is_product and isinstance(other, Columns) else matrix.count
        is_same = (column, count) == (matrix.element, matrix.count)
        type = matrix if is_same else Columns(column, count, round_up(column.size, column.alignment))
    return Value(build.called("product" if is_product else name, element, type, [left, right]), type)


def _pointer_arithmetic(lo: Emitter, name: str, left: Value, right: Value, site: Site) -> Value:
    if name in ("==", "!=") and 0 in (known(left), known(right)):
        is_set = conversions.condition(lo, left if known(right) == 0 else right, site)
        return Value(is_set if name == "!=" else build.unary("!", BOOL, is_set), BOOL)
    if name in COMPARISONS:
        one, other = (_address(lo, side, site) for side in (left, right))
        return Value(build.binary(name, U64, one, other, site), BOOL)
    if isinstance(left.type, Pointer) and isinstance(right.type, Pointer):
        if name != "-" or not is_complete(left.type.target):
            return opaque(S64, "a difference of pointers", left, right)
        distance = build.convert(build.binary("-", U64, storage.address_in(left), storage.address_in(right)), U64, S64)
        return Value(build.binary("/", S64, distance, Const(left.type.target.size)), S64)
    if name not in ("+", "-"):
        raise Unreadable(f"`{name}` on a pointer")
    pointer, count = (left, right) if isinstance(left.type, Pointer) else (right, left)
    return pointers.advance(lo, pointer, count, backward=name == "-")


def _address(lo: Emitter, value: Value, site: Site) -> Expr:
    return (
        storage.address_in(value) if isinstance(value.type, Pointer) else conversions.convert(lo, value, U64, site).expr
    )


def unary(lo: Emitter, name: str, value: Value, site: Site) -> Value:
    if name not in ("+", "-", "~", "!"):
        raise Unreadable
    type = scalar_of(value.type)
    if isinstance(value.type, Matrix):
        return matrices.componentwise(lo, site, value, operator={"+": "same", "-": "negate"}.get(name, name))
    if name == "!" and not isinstance(value.type, Vector):
        return Value(build.unary("!", BOOL, conversions.condition(lo, value, site)), BOOL)
    if isinstance(value.type, Columns) and name in "+-" and (element := scalar_of(innermost(value.type))):
        return value if name == "+" else Value(build.maths("negate", element, value.expr), value.type)
    if type is None:
        return unmodelled(value.type, value)
    if lo.rules.promotes and value.type is type:
        type = conversions.as_operand(lo, type)
        value = conversions.convert(lo, value, type, site)
    return value if name == "+" else Value(build.unary(name, type, value.expr), value.type)
