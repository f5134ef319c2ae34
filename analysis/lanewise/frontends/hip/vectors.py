"""Clang's own vector types, which an attribute makes of a scalar one."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Native, Value
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.parsing.respelling import Respeller, drop_with_arguments
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.types import Scalar, Type, Unknown, Vector

MAX_COMPONENTS = 1024
_KINDS = frozenset({"ext_vector_type", "vector_size"})
_BEFORE_TYPE = frozenset(words("typedef const constexpr static extern volatile __shared__ __device__"))


def native(element: Scalar, count: int) -> Native:
    size = element.size << (count - 1).bit_length()
    return Native(element, count, size, size)


def respell_attribute(respeller: Respeller, index: int) -> None:
    """Wherever it stands in a declaration, its list is lifted to the type's first token."""
    end = respeller.closer(index + 1)
    if end is None or _KINDS.isdisjoint(token.strip("_") for token in respeller.tokens[index:end]):
        drop_with_arguments(respeller, index)
        return
    first = index
    while respeller.at(first - 1) not in (";", "{", "}", "=", "(", ":", ""):
        first = (respeller.opener(first - 1) or first - 1) if respeller.at(first - 1) == ")" else first - 1
    while respeller.at(first) in _BEFORE_TYPE or respeller.at(first) == "__attribute__":
        first = (first if respeller.at(first) in _BEFORE_TYPE else respeller.closer(first + 1) or first) + 1
    respeller.blank(index, index + 1)
    respeller.blank(end, end)
    respeller.lift(first, index + 2)


def attributed(lo: Lowering, type: Type, node: Node) -> Type:
    calls = [item for items in lo.document.lifted(node, "(") for item in items if item.type == "call_expression"]
    numbers = {
        lo.word(each).strip("_"): known(expressions.constant(lo, argument))
        for each in calls
        for argument in each.named_children[-1].named_children[:1]
    }
    if _KINDS.isdisjoint(numbers):
        return type
    if not isinstance(type, Scalar):
        return Unknown("a vector")
    count = numbers.get("ext_vector_type") or (numbers.get("vector_size") or 0) // type.size
    if not 0 < count <= MAX_COMPONENTS:
        return Unknown("a vector")
    vector = native(type, count)
    return replace(vector, alignment=max(numbers.get("aligned") or vector.alignment, 1))


def cast(to: Type, arguments: list[Value]) -> Value | None:
    """None: it converts numbers, or repeats one."""
    if (
        len(arguments) != 1
        or not isinstance(to, Vector | Scalar)
        or not isinstance(source := arguments[0].type, Vector)
    ):
        return None
    is_native = isinstance(source, Native) or isinstance(to, Native)
    if not is_native or source.size != to.size or (isinstance(to, Vector) and to.element == source.element):
        return None
    return Value(build.bit_cast(arguments[0].expr, source, to, "the bits of a vector"), to)


def _convert(lo: Lowering, call: Call) -> Value:
    if not call.template or not isinstance(type := call.template[0], Vector):
        raise Unreadable(f"`{call.name}` to a type that is not known")
    return value_at(lo, call, 0, type)


def _shuffle(lo: Lowering, call: Call) -> Value:
    parts = [part for number in (0, 1) for part in conversions.components(lo, value_at(lo, call, number), call.site)]
    picks = [constant_at(lo, call, number) for number in range(2, len(call.arguments))]
    chosen = [parts[pick] for pick in picks if pick is not None and -1 <= pick < len(parts)]
    if not 0 < len(chosen) == len(picks) or not isinstance(element := parts[0].type, Scalar):
        raise Unreadable(f"this `{call.name}`")
    return conversions.fill(lo, native(element, len(chosen)), chosen, call.site)


FUNCTIONS: dict[str, Intrinsic] = {"__builtin_convertvector": _convert, "__builtin_shufflevector": _shuffle}
