"""A lane's own variables: temporaries, and holding a value or a place still."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Local, Memory, Operand, Punned, Swizzle, Value
from lanewise.ir import build
from lanewise.ir.build import ZERO
from lanewise.ir.functions import Address, Halt, Held
from lanewise.ir.nodes import (
    Access,
    Assign,
    Barrier,
    Checked,
    Const,
    Declare,
    Evaluate,
    Expr,
    Opaque,
    Read,
    Stmt,
    Variable,
)
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, U64, VOID, Array, Matrix, Record, Scalar, Type, Unknown, Vector
from lanewise.ir.walk import walk

PUNNED = "a variable that is read as another type"
ADDRESS = "the address of a variable"


def temporary(lo: Emitter, type: Type, value: Expr | None = None) -> Local:
    variable = Variable("", type)
    lo.out.append(Declare(variable, value))
    return Local(type, variable)


def untracked(type: Type) -> Punned:
    """A private place whose contents we do not follow."""
    return Punned(type, Variable("", type, escaped=True))


def punned(place: Local | Punned, type: Type, step: Expr | None = ZERO) -> Punned:
    """`step` bytes further on. Its bytes may reach into neighbouring elements, but are taken to stay in the field."""
    if isinstance(place, Punned):
        return Punned(type, place.variable, place.path, _sum(place.offset, step))
    inner, length = place.variable.type, 0
    for depth, index in enumerate(place.path, 1):
        if not isinstance(index, Const) or not isinstance(index.value, int):
            break
        is_field, inner = isinstance(inner, Record), part_at(inner, index)[0]
        length = depth if is_field and not isinstance(inner, Scalar) and not 0 < inner.size < type.size else length
    inner = type_at(place.variable.type, place.path[:length])
    for index in place.path[length:]:
        inner, start = part_at(inner, index.index if isinstance(index, Checked) else index)
        step = _sum(step, start)
    return Punned(type, place.variable, place.path[:length], step)


def type_at(type: Type, path: tuple[Expr, ...]) -> Type:
    for index in path:
        type = part_at(type, index)[0]
    return type


def part_at(type: Type, index: Expr) -> tuple[Type, Expr | None]:
    """Its type and its offset."""
    if isinstance(type, Record) and isinstance(index, Const) and isinstance(index.value, int):
        return type.fields[index.value].type, Const(type.fields[index.value].offset)
    if not isinstance(type, Array | Vector | Matrix):
        return Unknown(""), None
    element = type.component if isinstance(type, Matrix) else type.element
    stride = type.stride if isinstance(type, Array) else element.size
    return element, build.binary("*", S64, index, Const(stride)) if stride else None


def _sum(offset: Expr | None, step: Expr | None) -> Expr | None:
    return None if offset is None or step is None else build.binary("+", S64, offset, step)


def snapshot(lo: Emitter, expr: Expr, type: Type) -> Expr:
    """Evaluates now, and returns what can be evaluated again and again."""
    if build.is_plain(expr):
        return expr
    variable = Variable("", type)
    lo.out.append(Declare(variable, expr))
    return Read(variable)


def reusable(lo: Emitter, value: Value) -> Value:
    """For use several times over, with no assignment between."""
    if isinstance(value.expr, (Read, Const)) or value.declaration is not None:
        return value
    return replace(value, expr=snapshot(lo, value.expr, value.type))


def pin(lo: Emitter, place: Operand, *, checked: bool = True) -> Operand:
    """Evaluates the subscripts now, so that the place can be used several times and stays the same."""
    if isinstance(place, Local):
        return replace(place, path=tuple([snapshot(lo, index, S64) for index in place.path])) if place.path else place
    if isinstance(place, Memory):
        offset = snapshot(lo, place.checked if checked else place.offset, S64 if place.region else U64)
        return replace(place, offset=offset, checked=offset)
    if isinstance(place, Punned) and place.offset is not None:
        return replace(place, offset=snapshot(lo, place.offset, S64))
    if isinstance(place, Swizzle):
        return replace(place, vector=pin(lo, place.vector))
    return held(lo, place) if isinstance(place, Value) else place


def discard(lo: Emitter, value: Value) -> None:
    if not isinstance(value.expr, Read) and not build.is_plain(value.expr):
        lo.out.append(Evaluate(value.expr))


def give_away(lo: Emitter, value: Value) -> None:
    """The value goes where we do not follow it, such as a texture or the screen. That is still a use of it."""
    if not isinstance(value.expr, Const):
        lo.out.append(Evaluate(Opaque((value.expr,), "a value that leaves the kernel")))


def escape(value: Value) -> Expr:
    """A pointer goes where only the emulator can follow it. Returns what to keep there."""
    if value.target is not None:
        value.target.variable.escaped += 1
    return address_in(value)


def address_in(value: Value) -> Expr:
    """Its expression. That of a pointer to a private place stands for no address until it is asked for."""
    if (target := value.target) is None:
        return value.expr
    type, offset = target.variable.type, target.offset if isinstance(target, Punned) else ZERO
    for index in target.path:
        type, start = part_at(type, index.index if isinstance(index, Checked) else index)
        offset = _sum(offset, start)
    return value.expr if offset is None else build.computed(Address(target.variable), U64, offset, cause=ADDRESS)


def obscured(lo: Emitter, value: Value, cause: str, *operands: Value, varying: bool = False) -> Value:
    """The value, which the quick run takes for an unknown function of the operands."""
    held = Held(temporary(lo, value.type, value.expr).variable)
    shown = build.computed(held, value.type, *[each.expr for each in operands], cause=cause, varying=varying)
    return Value(Read(temporary(lo, value.type, shown).variable), value.type)


def halt(lo: Emitter, why: str, site: Site, *unless: Expr) -> None:
    """Only the emulator stops here: see `Halt`."""
    if not lo.is_host:
        lo.out.append(Evaluate(build.computed(Halt(why, site), VOID, *unless)))


def changed_by(effects: list[Stmt]) -> bool:
    """They may change what an earlier expression reads."""
    own: set[Variable] = set()
    for node in walk(effects):
        if isinstance(node, Declare):
            own.add(node.variable)
        is_store = isinstance(node, Access) and node.kind != "load"
        if is_store or isinstance(node, Barrier) or (isinstance(node, Assign) and node.variable not in own):
            return True
    return False


def hold_before(lo: Emitter, mark: int, values: list[Value]) -> list[Value]:
    """The values as they were before the statements from `mark` on."""
    if len(lo.out) > mark and values and changed_by(lo.out[mark:]):
        lo.out[mark:mark], values = lo.apart(lambda: [held(lo, each) for each in values])
    return values


def held(lo: Emitter, value: Value) -> Value:
    return value if build.is_plain(value.expr) else replace(value, expr=snapshot(lo, value.expr, value.type))
