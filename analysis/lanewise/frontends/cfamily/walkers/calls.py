"""Finds what a call calls."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import (
    Class,
    Closure,
    Entity,
    Foreign,
    Function,
    Template,
)
from lanewise.frontends.cfamily.syntax import NAME_NODES, TEMPLATE_IDS, field, qualifiers
from lanewise.frontends.cfamily.values import conversions, places, pointers, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import (
    FUNCTION,
    FUNCTION_POINTER,
    BuiltInFunction,
    Local,
    Memory,
    Operand,
    Punned,
    Special,
    Value,
    opaque,
)
from lanewise.frontends.cfamily.walkers import (
    class_operators,
    destructors,
    expressions,
    initializers,
    members,
    names,
    overloads,
    typenames,
)
from lanewise.frontends.cfamily.walkers.overloads import POOR_FIT
from lanewise.ir.build import known
from lanewise.ir.nodes import Access, Unmodelled
from lanewise.ir.types import Array, Pointer, Record, Scalar, Type, Unknown

_CASTS = frozenset({"static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"})


def call(lo: Lowering, node: Node, *, is_statement: bool = False) -> Operand:
    return destructors.note_result(lo, _call(lo, node, is_statement), node)


def _call(lo: Lowering, node: Node, is_statement: bool) -> Operand:
    callee, listed = field(node, "function"), field(node, "arguments")
    kind = callee.type
    if node.child_count > 2 and (launch := lo.language.expressions.get(node.children[1].type)):
        return launch(lo, node)
    if kind == "template_function" and lo.word(callee) in _CASTS and listed.named_child_count == 1:
        source, descriptor = listed.named_children[0], field(callee, "arguments").named_children[0]
        return initializers.cast_to(lo, descriptor, expressions.operand(lo, source), node, source)
    if kind == "field_expression":
        return _method(lo, callee, listed, node, is_statement)
    entity: Entity
    if kind in NAME_NODES:
        entity = names.lookup(lo, callee)
    elif kind == "parenthesized_expression" and (type := typenames.in_parentheses(lo, callee)):
        return initializers.cast(lo, expressions.operand(lo, listed.named_children[-1]), type, node, listed)
    else:
        entity = expressions.operand(lo, callee)
    arguments, nodes = expressions.arguments(lo, listed)
    return invoke(
        lo, entity, Call(lo.word(callee), node, lo.site(node), arguments, nodes, is_statement=is_statement), callee
    )


def misread_as_type(lo: Lowering, callee: Node, declarator: Node, node: Node) -> Operand:
    """`f(a, b)` where the parser saw a function's type: its parameters are the arguments."""
    nodes = [field(item, "type") for item in field(declarator, "parameters").named_children]
    arguments = [expressions.named_or_flag(lo, item) for item in nodes]
    if callee.type in TEMPLATE_IDS and lo.word(callee) in _CASTS and len(nodes) == 1:
        return initializers.cast_to(lo, field(callee, "arguments").named_children[0], arguments[0], node, nodes[0])
    return invoke(lo, names.lookup(lo, callee), Call(lo.word(callee), node, lo.site(node), arguments, nodes), callee)


def invoke(lo: Lowering, entity: Entity, made: Call, callee: Node) -> Operand:
    if isinstance(entity, Foreign):
        made.name, made.path, made.template, made.owner = entity.name, entity.path, entity.arguments, entity.owner
        built_in = typenames.built_in_type(lo, entity, callee)
        if built_in is None:
            return lo.language.builtin_call(lo, made) or unknown(lo, made)
        entity = built_in
    if isinstance(entity, (Type, Template)):
        type = typenames.with_lifted_lengths(lo, typenames.as_type(lo, entity, callee) or Unknown(made.name), callee)
        return initializers.construct(lo, type, made.arguments, made.nodes, made.node)
    target = names.as_operand(lo, entity, callee)
    if isinstance(target.type, Class):
        made.receiver = target
        return overloads.overloaded(lo, members.methods(target.type, "operator()"), made) or unknown(lo, made)
    if isinstance(target.type, BuiltInFunction):
        return invoke(lo, Foreign(target.type.name), made, callee)
    if target.type == FUNCTION_POINTER and isinstance(target, Value) and (number := known(target)):
        target = Value(target.expr, lo.unit.closures[number - 1] if 0 < number <= len(lo.unit.closures) else FUNCTION)
    if isinstance(target.type, Special) and (
        result := lo.language.builtin_call(lo, replace(made, receiver=target, name="operator()"))
    ):
        return result
    if not isinstance(target.type, Closure):
        return unknown(lo, made)
    made.name, made.template, made.receiver = target.type.name, target.type.arguments, lo.frame.this
    functions = target.type.functions
    if lo.language.has_pointers and callee.type == "identifier" and lo.word(callee) == made.name:
        functions = _with_other_namespaces(lo, functions, made)
    best = overloads.choose(lo, lo.language.callable(lo, functions), made)
    if (
        best is not None
        and len(functions) > 1
        and lo.word(callee) == made.name
        and _is_declared_later(lo, best.function, made)
    ):
        best.is_guess = True
    # A wrapper of a built-in seems to call itself where we do not know the type of what it passes.
    is_wrapper = best is not None and best.function.template is None and best.function.node.id in lo.frame.callers
    is_outranked = best is not None and best.cost >= 1 and not made.receiver and lo.language.has_exact_overload(made)
    if best is None or best.cost >= POOR_FIT or best.function.body is None or is_wrapper or is_outranked:
        plain = replace(made, receiver=None)
        if (result := lo.language.builtin_call(lo, plain)) is not None:
            return result
        if best is not None and "spirv_instruction" in qualifiers(lo.document, best.function.node):
            return intrinsics.uncomputed(overloads.signature(lo, best.function)[0])(lo, plain)
    return overloads.inlined(lo, best, made) or unknown(lo, replace(made, receiver=None))


def _with_other_namespaces(lo: Lowering, found: tuple[Function, ...], made: Call) -> tuple[Function, ...]:
    """Overloads from the namespaces that are in use, and from those of the arguments' classes."""
    homes = [each.type.scope.namespace for each in made.arguments if isinstance(each.type, Class)]
    scopes = [*homes, *lo.unit.globals.using]
    if not found or not scopes or found[0].scope.namespace is not found[0].scope:
        return found
    others = (entity for scope in scopes if isinstance(entity := scope.names.get(made.name), Value))
    more = [function for each in others if isinstance(each.type, Closure) for function in each.type.functions]
    return tuple(dict.fromkeys([*found, *more]))


def _is_declared_later(lo: Lowering, function: Function, made: Call) -> bool:
    """So a compiler would not see it, unless the call is in a template."""
    is_later = (function.prototype or function).node.start_byte > made.node.start_byte
    is_free = function.scope.namespace is function.scope and not overloads.is_specialization(function)
    return is_later and is_free and lo.language.has_pointers and lo.frame.depth > 0 and not lo.scope.instances


def _method(lo: Lowering, callee: Node, listed: Node, node: Node, is_statement: bool) -> Operand:
    base_node, name_node = field(callee, "argument"), field(callee, "field")
    receiver = receiver_of(lo, base_node)
    name_node = name_node.named_children[0] if name_node.type == "dependent_name" else name_node
    arguments, nodes = expressions.arguments(lo, listed)
    name = "".join(lo.document.tokens(name_node)) if name_node.type == "operator_name" else lo.word(name_node)
    made = Call(name, node, lo.site(node), arguments, nodes, receiver=receiver, is_statement=is_statement)
    if name_node.type in TEMPLATE_IDS:
        made.template = names.template_arguments(lo, field(name_node, "arguments"))
    if not isinstance(receiver.type, Class):
        return lo.language.builtin_call(lo, made) or unknown(lo, made)
    if projections.has_field(receiver.type, made.name):
        made.receiver = None
        return invoke(lo, projections.member(lo, receiver, made.name, lo.site(base_node)), made, callee)
    methods = members.methods(receiver.type, made.name)
    return (overloads.overloaded(lo, methods, made) if methods else lo.language.builtin_call(lo, made)) or unknown(
        lo, made
    )


def unknown(lo: Lowering, made: Call, *, anything: bool = True) -> Value:
    """A function whose body we do not have. `anything`: it may be a barrier, or write memory that it is not given."""
    if (known_result := lo.language.unseen_call(lo, made)) is not None:
        return known_result
    what = f"the call to `{made.path or made.name}`" if made.name.isidentifier() else "a call through a pointer"
    result = Unknown(made.name)
    addresses = []
    given = [(made.receiver, made.node)] if made.receiver is not None else []
    for operand, node in (*given, *zip(made.arguments, made.nodes, strict=True)):
        if isinstance(operand, Memory) and isinstance(operand.type, (Array, Record, Unknown)):
            addresses.append(pointers.address_of(lo, operand).expr)
            continue
        value = places.load(lo, operand, lo.site(node))
        if anything and isinstance(operand, Memory) and isinstance(value.expr, Access):
            value.expr.replaces = True  # The parameter may be a reference that is only written.
        value = storage.reusable(lo, value)
        storage.escape(value)
        if value.target is not None and not anything and not lo.is_host:
            storage.halt(lo, f"it cannot follow {what}", made.site)
        if value.target is None and (value.region is not None or isinstance(value.type, Pointer)):
            addresses.append(value.expr)
        may_be_written = isinstance(operand, (Local, Punned)) and not isinstance(operand.type, (Scalar, Pointer, Array))
        # Other numbers, such as a lane's own, are taken to be passed by value.
        is_blank = isinstance(operand, (Value, Local)) and operand.declaration in lo.unit.blank
        if may_be_written or (anything and is_blank and not lo.is_host):
            places.store(lo, operand, opaque(operand.type, what, varying=True), lo.site(node))
    if not lo.is_host and (anything or addresses):
        site = made.site
        if anything and made.path.isupper():
            names.note_undefined(lo, Foreign(made.path), made.site)
        elif anything and not lo.blame_syntax(made.name):
            if made.path.replace("::", "").isidentifier():
                lo.problems.calls.setdefault(made.path, site)
            else:
                lo.problems.unread.setdefault(site.span, what)
        lo.out.append(Unmodelled(site=site, what=what, pointers=tuple(addresses), anything=anything, reported=anything))
    return opaque(result, f"the result of `{made.name}`", varying=True)


def receiver_of(lo: Lowering, node: Node) -> Operand:
    """The left side of `.` or `->`."""
    base = expressions.operand(lo, node)
    if isinstance(base.type, Class) and members.methods(base.type, "operator->") and _is_before_arrow(node):
        base = class_operators.operator(lo, "->", [base], [node], node) or base
        if isinstance(base.type, Class):
            raise Unreadable("an `operator->` that gives no pointer")
    decays = isinstance(base.type, Array) and _is_before_arrow(node)
    if not isinstance(base.type, Pointer) and not decays:
        return base
    pointer = places.load(lo, base, lo.site(node))
    assert isinstance(pointer.type, Pointer)
    target = pointer.type.target
    # A type that points to itself was not complete when the pointer was declared.
    if isinstance(target, Unknown) and (complete := typenames.declared_type(lo, target.name)) is not None:
        pointer = conversions.convert_pointer_type(
            pointer, complete if isinstance(complete, Pointer) else Pointer(complete)
        )
    return pointers.dereference(lo, pointer)


def _is_before_arrow(node: Node) -> bool:
    return node.next_sibling is not None and node.next_sibling.type == "->"
