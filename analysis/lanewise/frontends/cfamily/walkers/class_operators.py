"""The operators and conversions that the source declares for its classes."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, CONVERSION, Class, Closure, Function
from lanewise.frontends.cfamily.values import conversions, places
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.frontends.cfamily.walkers import expressions, members, overloads, typenames
from lanewise.frontends.cfamily.walkers.overloads import POOR_FIT
from lanewise.ir.types import Pointer, Record, Scalar, Type, Vector


def is_made_from(lo: Lowering, type: Class, source: Operand, node: Node) -> bool:
    """A constructor takes this pointer, or this other class."""
    best = overloads.choose(
        lo, members.methods(type, CONSTRUCTOR), Call(type.name, node, lo.site(node), [source], [node])
    )
    return best is not None and best.cost < POOR_FIT


def has_operator(lo: Lowering, type: Class, sign: str) -> bool:
    own = any(function.body for function in members.methods(type, "operator" + sign))
    return own or (sign != "=" and lo.scope.find("operator" + sign) is not None)


def vector_operator(lo: Lowering, sign: str, operands: list[Operand], nodes: list[Node], node: Node) -> Operand | None:
    """In C++, what the source declares for exactly these vectors. It need not work component by component."""
    if not lo.language.has_pointers or not any(isinstance(each.type, Vector) for each in operands):
        return None
    found, made = lo.scope.find("operator" + sign), Call("operator" + sign, node, lo.site(node), operands, nodes)
    if not isinstance(found, Value) or not isinstance(found.type, Closure):
        return None
    best = overloads.choose(lo, found.type.functions, made)
    if best is None or len(best.parameters) != len(operands):
        return None
    pairs = [(given.type, wanted.type) for given, wanted in zip(operands, best.parameters, strict=True)]
    fits = all(given == wanted or (isinstance(given, Scalar) and isinstance(wanted, Scalar)) for given, wanted in pairs)
    return overloads.overloaded(lo, (best.function,), made) if fits else None


def operator(lo: Lowering, sign: str, operands: list[Operand], nodes: list[Node], node: Node) -> Operand | None:
    name, first = "operator" + sign, operands[0]
    if isinstance(first.type, Class) and (own := members.methods(first.type, name)):
        result = overloads.overloaded(lo, own, Call(name, node, lo.site(node), operands[1:], nodes[1:], receiver=first))
        if result is not None:
            return result
    scopes = [operand.type.scope for operand in operands if isinstance(operand.type, Class)]
    for scope in (lo.scope, *[scope.parent for scope in scopes if scope.parent]):
        found = scope.find(name)
        if isinstance(found, Value) and isinstance(found.type, Closure):
            made = Call(name, node, lo.site(node), operands, nodes)
            best = overloads.choose(lo, found.type.functions, made)
            # A class that converts to a number has the built-in operator, if this one is for others.
            has_own = all(
                not isinstance(each.type, Class) or members.methods(each.type, CONVERSION) for each in operands
            )
            result = None if best is None or (has_own and not best.is_viable) else overloads.inlined(lo, best, made)
            if result is not None:
                return result
    return None


def converted(lo: Lowering, operand: Operand, source: Class, to: Type | None, node: Node) -> Value | None:
    """Through an `operator T()`."""
    functions = members.methods(source, CONVERSION)
    if isinstance(to, Record):
        functions = tuple([each for each in functions if _converts_to(lo, each) is to])
    if not functions:
        return None
    # Of several, the one for this very type, or else one of its kind that is not `explicit`.
    types = {function: _converts_to(lo, function) for function in functions}
    function = min(functions, key=lambda each: _conversion_rank(lo, each, types[each], to))
    result = overloads.overloaded(lo, (function,), Call(CONVERSION, node, lo.site(node), [], [], receiver=operand))
    if result is None:
        return None
    value = places.load(lo, result, lo.site(node))
    if isinstance(value.type, Scalar) and isinstance(declared := types[function], Scalar):
        value = conversions.convert(lo, value, declared, lo.site(node))
    return value if to is None else conversions.convert(lo, value, to, lo.site(node))


def _converts_to(lo: Lowering, function: Function) -> Type | None:
    """None, unless it is a plain name."""
    cast = function.node.child_by_field_name("declarator")
    name = cast.child_by_field_name("type") if cast and function.template is None else None
    if cast is None or name is None or "*" in lo.document.tokens(cast):
        return None
    return lo.within(function.scope, lambda: typenames.specified(lo, name))


def _conversion_rank(lo: Lowering, function: Function, gives: Type | None, to: Type | None) -> tuple[bool, ...]:
    is_explicit = "explicit" in lo.document.head(function.node, function.body or function.node)
    return to is None or gives != to, is_explicit, isinstance(to, Pointer) == isinstance(gives, Scalar)


def as_number(lo: Lowering, operand: Operand, node: Node) -> Value:
    if type(operand.type) is Class and (value := converted(lo, operand, operand.type, None, node)) is not None:
        return value
    return expressions.for_arithmetic(lo, operand, node)
