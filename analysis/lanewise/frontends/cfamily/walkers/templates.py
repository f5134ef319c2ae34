"""Template parameters: deducing and binding them."""

from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Arguments, Class, Closure, Entity, Pack, Scope, Template, TemplateArgument
from lanewise.frontends.cfamily.syntax import (
    CLASS_SPECIFIERS,
    TEMPLATE_IDS,
    declared_name,
    field,
    inner_declarator,
)
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Signature, Value, fixed, integer
from lanewise.frontends.cfamily.walkers import names, typenames
from lanewise.frontends.parsing.document import Document
from lanewise.ir.build import known
from lanewise.ir.nodes import Const
from lanewise.ir.types import Array, Pointer, Scalar, Type, Unknown, Vector

Bindings = dict[str, Entity]


def specialization_scope(lo: Lowering, parameters: Node, name: Node, outer: Scope, full: Arguments) -> Scope | None:
    """Where `name<pattern>` fits the arguments: the scope that binds its own parameters."""
    deduced: Bindings = {}
    patterns = field(name, "arguments")
    open_names = set(parameter_names(lo.document, parameters))
    for pattern, actual in zip(patterns.named_children, full, strict=False):
        deduce(lo, pattern, actual, open_names, deduced)
    scope = bind(lo, parameters, outer, (), deduced)
    if scope is None:
        return None
    try:
        written = lo.within(scope, lambda: names.template_arguments(lo, patterns))
    except Unreadable:
        return None
    return scope if list(map(identity, written)) == list(map(identity, full[: len(written)])) else None


def identity(item: Entity | None) -> object:
    if isinstance(item, Pack):
        return tuple(map(identity, item.items))
    if isinstance(item, Value):
        if isinstance(closure := item.type, Closure):
            return closure.functions, tuple(map(identity, closure.arguments or ()))
        return item.expr.value if isinstance(item.expr, Const) else item
    return item


def parameter_names(document: Document, parameters: Node) -> list[str]:
    return document.once(_parameter_names, parameters)


def _parameter_names(document: Document, parameters: Node) -> list[str]:
    return [_parameter_name(document, parameter) for parameter in parameters.named_children]


def _parameter_name(document: Document, parameter: Node) -> str:
    if parameter.type == "template_template_parameter_declaration":
        return _parameter_name(document, parameter.named_children[-1])
    if is_type_parameter(parameter):
        name = parameter.child_by_field_name("name")
        if name is None and not parameter.type.startswith("optional") and parameter.named_child_count:
            name = parameter.named_children[0]
    else:
        name = declared_name(parameter.child_by_field_name("declarator"))
    return f"({parameter.start_byte})" if name is None else document.word(name)


def is_type_parameter(parameter: Node) -> bool:
    return "type_parameter" in parameter.type or parameter.type.startswith("template")


def default_of(parameter: Node) -> Node | None:
    return parameter.child_by_field_name("default_value") or parameter.child_by_field_name("default_type")


def bind(
    lo: Lowering, parameters: Node, outer: Scope, given: Arguments, deduced: Bindings, *, partly: bool = False
) -> Scope | None:
    """None where a parameter gets the wrong kind or, unless `partly`, is left without a value."""
    scope = Scope(outer)
    items = parameters.named_children
    for number, (parameter, name) in enumerate(zip(items, parameter_names(lo.document, parameters), strict=True)):
        if parameter.type.startswith("variadic"):
            scope.names[name] = Pack(given[number:]) if given[number:] else deduced.get(name, Pack(()))
            given = given[:number]
            continue
        found = given[number] if number < len(given) else deduced.get(name)
        if found is None:
            default = default_of(parameter)
            if default is None:
                return scope if partly else None
            found = lo.within(scope, partial(_default, lo, default))
        if isinstance(found, Value):
            if is_type_parameter(parameter):
                return None
            if (found := lo.within(scope, partial(_as_parameter, lo, parameter, found))) is None:
                return None
        elif not is_type_parameter(parameter) and not isinstance(found, Unknown):
            return None
        scope.names[name] = found
    scope.instance = tuple([identity(item) for item in bound_arguments(lo, parameters, scope)])
    return scope if len(given) <= len(items) else None


def _default(lo: Lowering, node: Node) -> TemplateArgument:
    return typenames.specified(lo, node) if node.type == "sized_type_specifier" else lo.template_argument(node)


def _as_parameter(lo: Lowering, parameter: Node, value: Value) -> Value | None:
    """None: it is a function with another number of parameters."""
    type = typenames.describe(lo, parameter).type
    if isinstance(type, Signature) and isinstance(closure := value.type, Closure):
        counts = {len(each.parameters) for each in closure.functions}
        if type.parameters > 1 and type.parameters not in counts:
            return None
    if isinstance(type, Scalar):
        value = conversions.convert(lo, value, type, lo.site(parameter))
    return fixed(value.expr, value.type)


def bound_arguments(lo: Lowering, parameters: Node, scope: Scope) -> Arguments:
    found = [scope.names[name] for name in parameter_names(lo.document, parameters)]
    flat = [item for entity in found for item in (entity.items if isinstance(entity, Pack) else (entity,))]
    return tuple([item for item in flat if isinstance(item, Value | Type | Template)])


def deduce(lo: Lowering, pattern: Node, actual: TemplateArgument, open_names: set[str], deduced: Bindings) -> None:
    """Matches a parameter's declaration, or a template argument, against what is given for it."""
    specifier = pattern.child_by_field_name("type") or pattern
    layers = []
    declarator = pattern.child_by_field_name("declarator")
    while declarator is not None:
        layers.append(declarator)
        declarator = inner_declarator(declarator)
    for layer in reversed(layers):
        kind = layer.type.removeprefix("abstract_")
        if kind not in ("pointer_declarator", "array_declarator") or isinstance(actual, Closure):
            continue
        if not isinstance(actual, (Array, Pointer)):
            return
        size = layer.child_by_field_name("size")
        if size is not None and isinstance(actual, Array) and actual.count is not None:
            deduce(lo, size, integer(actual.count), open_names, deduced)
        actual = actual.element if isinstance(actual, Array) else actual.target
    while specifier.type == "qualified_identifier":
        specifier = field(specifier, "name")
    if specifier.type in TEMPLATE_IDS:
        given = lo.language.template_arguments(actual) if isinstance(actual, Type) else ()
        given = _arguments_as(lo, actual, lo.word(specifier)) if isinstance(actual, Class) else given
        given = given[-1:] if lo.word(specifier) == "bool_constant" else given  # It leaves out the type.
        for number, inner in enumerate(field(specifier, "arguments").named_children[: len(given)]):
            if inner.type != "parameter_pack_expansion":
                deduce(lo, inner, given[number], open_names, deduced)
            elif (name := lo.word(field(inner, "pattern"))) in open_names:
                # `index_sequence` leaves out the type that `integer_sequence` begins with.
                rest = [each for each in given[number:] if isinstance(actual, Class) or isinstance(each, Value)]
                deduced.setdefault(name, Pack(tuple(rest)))
    elif not specifier.child_count and (name := lo.word(specifier)) in open_names:
        deduced.setdefault(name, actual)


def _arguments_as(lo: Lowering, actual: Class, name: str) -> Arguments:
    """Its own or a base's. There are none if the name is that of another class template."""
    named = lo.scope.find(name)
    is_class = isinstance(named, Template) and named.node.type in CLASS_SPECIFIERS
    if not is_class or actual.name == name:
        return actual.arguments
    return next(filter(None, (_arguments_as(lo, base, name) for base, _ in actual.bases)), ())


def spelled(item: Entity) -> str:
    if isinstance(item, Pack):
        return ", ".join(map(spelled, item.items))
    if isinstance(item, Pointer):
        return spelled(item.target) + "*"
    if isinstance(item, Value):
        number = known(item)
        if isinstance(closure := item.type, Closure):
            return closure.name + (f"<{', '.join(map(spelled, closure.arguments))}>" if closure.arguments else "")
        if number is None:
            return "?"
        return ("false", "true")[number] if isinstance(item.type, Scalar) and item.type.kind == "bool" else str(number)
    if isinstance(item, Class) and item.arguments:
        return f"{item.name}<{', '.join(map(spelled, item.arguments))}>"
    if isinstance(item, Vector):
        return f"{item.element.name}x{item.count}"
    return str(getattr(item, "name", type(item).__name__.lower()))
