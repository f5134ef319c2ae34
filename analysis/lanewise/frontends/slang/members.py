"""What C++ has no form for: properties, extensions, atomic variables, and overloads across scopes."""

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library import between_lanes, intrinsics
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Class, Closure, Function, Scope
from lanewise.frontends.cfamily.syntax import child_of_type, field
from lanewise.frontends.cfamily.values import operators, places, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Special, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import calls, expressions, namespaces, objects, overloads, templates, typenames
from lanewise.frontends.cfamily.walkers.members import methods
from lanewise.frontends.cfamily.walkers.overloads import POOR_FIT
from lanewise.frontends.slang.declarations import GETTER, SETTER, SUBSCRIPT
from lanewise.ir.build import known
from lanewise.ir.nodes import Unmodelled
from lanewise.ir.types import Type

_ATOMIC_NAMES = {
    **dict.fromkeys(("+=", "++", "increment"), "add"),
    **dict.fromkeys(("-=", "--", "decrement"), "sub"),
    "&=": "and",
    "|=": "or",
    "^=": "xor",
}


class Atomic(Special, frozen=True):
    """`Atomic<T>`. Every use of one is an atomic access."""

    element: Type | None = None


class Extension(Struct):
    extended: Node
    template: Node | None
    members: Scope


def extension(unit: Unit, node: Node, scope: Scope) -> Extension | None:
    """None: the declaration is something else."""
    template = node.child_by_field_name("parameters") if node.type == "template_declaration" else None
    node = node if template is None else node.named_children[-1]
    bases = child_of_type(node, "base_class_clause") if unit.document.word(node) == "extension" else None
    if bases is None:
        return None
    members = Scope(scope)
    for member in field(node, "body").named_children:
        namespaces.declare(unit, member, members, owner="")
    return Extension(bases.named_children[0], template, members)


def extension_method(lo: Lowering, call: Call, extensions: list[Extension]) -> Operand | None:
    receiver = call.receiver or (None if call.owner else lo.frame.this)
    if receiver is None:
        return None
    bound = _extending(lo, receiver.type, call.name, extensions)
    return (
        overloads.overloaded(lo, lo.language.callable(lo, bound), replace(call, receiver=receiver)) if bound else None
    )


def extension_constructor(
    lo: Lowering, type: Class, arguments: list[Value], node: Node, extensions: list[Extension]
) -> Value | None:
    bound = _extending(lo, type, type.name, extensions)
    made = Call(type.name, node, lo.site(node), list(arguments), [node] * len(arguments))
    if (best := overloads.choose(lo, bound, made)) is None or best.cost >= POOR_FIT:
        return None
    this = storage.temporary(lo, type, objects.construct(lo, type, [], [], node).expr)
    overloads.overloaded(lo, (best.function,), replace(made, receiver=this))
    return places.load(lo, this, made.site)


def _extending(lo: Lowering, type: Type, name: str, extensions: list[Extension]) -> tuple[Function, ...]:
    found: list[Function] = []
    for each in extensions:
        if (functions := _functions(each.members, name)) and (scope := _scope_for(lo, each, type)):
            found += [replace(function, scope=scope) for function in functions]
    return tuple(found)


def _scope_for(lo: Lowering, extension: Extension, type: Type) -> Scope | None:
    """What the extension's methods see, if it extends this type."""
    outer = extension.members.parent or extension.members
    scope: Scope | None = Scope(outer)
    if extension.template is not None:
        deduced: templates.Bindings = {}
        names = set(templates.parameter_names(lo.document, extension.template))
        templates.deduce(lo, extension.extended, type, names, deduced)
        scope = templates.bind(lo, extension.template, outer, (), deduced)
    if scope is None or lo.within(scope, lambda: typenames.specified(lo, extension.extended)) != type:
        return None
    scope.names["This"] = type
    scope.using = (type.scope,) if isinstance(type, Class) else ()
    return scope


def outer_overload(lo: Lowering, call: Call) -> Operand | None:
    """A function does not hide those of the same name in the scopes around it."""
    functions: list[Function] = []
    scope: Scope | None = lo.scope
    while scope is not None:
        functions += [function for each in (scope, *scope.using) for function in _functions(each, call.name)]
        scope = scope.parent
    best = overloads.choose(lo, tuple(functions), call)
    if best is None or best.cost >= POOR_FIT:
        return None
    return overloads.overloaded(lo, (best.function,), replace(call, receiver=lo.frame.this))


def _functions(scope: Scope, name: str) -> tuple[Function, ...]:
    found = scope.names.get(name)
    return found.type.functions if isinstance(found, Value) and isinstance(found.type, Closure) else ()


def read_property(lo: Lowering, owner: Operand | None, name: str, node: Node) -> Operand | None:
    if owner is None or not isinstance(owner.type, Class):
        return None
    return overloads.overloaded(
        lo, methods(owner.type, GETTER + name), Call(name, node, lo.site(node), [], [], receiver=owner)
    )


def change(lo: Lowering, node: Node) -> Operand | None:
    """An assignment, `++` or `--` that calls a setter or changes an atomic. None: it is an ordinary one."""
    target = node.child_by_field_name("left") or field(node, "argument")
    setter = _setter(lo, target)
    if setter is None and not isinstance(typenames.type_of(lo, target), Atomic):
        return None
    source, sign = node.child_by_field_name("right"), lo.word(field(node, "operator"))
    value = integer(1) if source is None else expressions.value(lo, source)
    if setter is None:
        return atomic(
            lo, Call(sign, target, lo.site(target), [value], [node], receiver=expressions.operand(lo, target))
        )
    if sign != "=":
        value = operators.binary(lo, sign[:-1], expressions.value(lo, target), value, lo.site(node))
    owner, *rest = target.named_children
    arguments, nodes = expressions.arguments(lo, rest[0]) if target.type == "subscript_expression" else ([], [])
    receiver = calls.receiver_of(lo, owner)
    result = overloads.overloaded(
        lo, setter, Call(sign, node, lo.site(node), [*arguments, value], [*nodes, node], receiver=receiver)
    )
    if result is None:
        raise Unreadable("an assignment that fits no setter")
    return result


def _setter(lo: Lowering, target: Node) -> tuple[Function, ...] | None:
    if target.type not in ("field_expression", "subscript_expression"):
        return None
    type = typenames.type_of(lo, target.named_children[0])
    name = lo.word(field(target, "field")) if target.type == "field_expression" else SUBSCRIPT
    return (methods(type, SETTER + name) or None) if isinstance(type, Class) else None


def atomic(lo: Lowering, call: Call) -> Value:
    assert call.receiver is not None and isinstance(call.receiver.type, Atomic)
    place = replace(call.receiver, type=call.receiver.type.element or call.receiver.type)
    operands = intrinsics.values(lo, call)
    steps = [integer(1)] * (call.name in ("increment", "decrement"))
    name = _ATOMIC_NAMES.get(call.name, call.name)
    result = between_lanes.atomic(lo, replace(call, name=name, nodes=[]), place, *steps, *operands)
    if call.name[0] in "+-&|^" and lo.is_launched:  # Whether it gives the old value or the new is not ours to guess.
        result = opaque(result.type, f"the result of `{call.name}` on an atomic", varying=True)
    orders = any(getattr(each.type, "name", "") == "MemoryOrder" and known(each) != 0 for each in operands)
    if orders:
        lo.out.append(Unmodelled(site=call.site, what="an atomic that orders memory", synchronizes=True))
    return result
