"""Binds the names that a file, a namespace or a class declares. Nothing is worked out until a name is used."""

from functools import partial

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import (
    CONSTRUCTOR,
    CONVERSION,
    Closure,
    Entity,
    Function,
    Lazy,
    Scope,
    Template,
)
from lanewise.frontends.cfamily.syntax import (
    CLASS_SPECIFIERS,
    TEMPLATE_IDS,
    child_of_type,
    declared_name,
    field,
    function_declarator,
    qualifiers,
)
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import enumerations, names, typenames, variables
from lanewise.ir.types import Type

MAX_NESTING = 120


def declare(unit: Unit, node: Node, scope: Scope, *, owner: str | None = None, template: Node | None = None) -> None:
    """`owner` is the class that `scope` belongs to."""
    try:
        if template is not None or not unit.language.declare_global(unit, node, scope):
            _declare(unit, node, scope, owner, template)
    except Unreadable as error:
        unit.problems.give_up(unit.document.site(node).span, error.what, past_limit=type(error) is PastLimit)


def _declare(unit: Unit, node: Node, scope: Scope, owner: str | None, template: Node | None) -> None:
    kind, word = node.type, unit.document.word
    if kind == "function_definition":
        _declare_function(unit, node, field(node, "declarator"), scope, owner, template)
    elif kind in ("declaration", "field_declaration", "type_definition"):
        _declare_each(unit, node, scope, owner, template)
    elif kind in CLASS_SPECIFIERS:
        _declare_class(unit, node, scope, template)
    elif kind == "enum_specifier":
        enumerations.declare_enumeration(unit, node, scope)
    elif kind == "template_declaration":
        declare(unit, node.named_children[-1], scope, owner=owner, template=field(node, "parameters"))
    elif kind == "template_instantiation":
        found = unit.extern_templates if "extern" in unit.document.head(node, node) else unit.instantiations
        found.append((declared_name(node.child_by_field_name("declarator")) or node, scope))
    elif kind == "alias_declaration" and template is not None:
        scope.names[word(field(node, "name"))] = Template(word(field(node, "name")), template, node, scope)
    elif kind == "alias_declaration":
        descriptor = field(node, "type")
        scope.names[word(field(node, "name"))] = Lazy(lambda lo: typenames.describe(lo, descriptor).whole_type, scope)
        enumerations.pass_on_enumerators(scope, word(field(node, "name")), field(descriptor, "type"))
    elif kind == "namespace_definition":
        _declare_namespace(unit, node, scope)
    elif kind == "namespace_alias_definition":
        scope.names[word(field(node, "name"))] = Lazy(lambda lo: names.lookup(lo, node.named_children[-1]), scope)
    elif kind == "using_declaration":
        _declare_using(unit, node, scope)
    elif kind in ("linkage_specification", "declaration_list", "friend_declaration", "ERROR"):
        for child in node.named_children:
            declare(unit, child, (scope.parent or scope) if kind == "friend_declaration" else scope)


def _declare_namespace(unit: Unit, node: Node, scope: Scope) -> None:
    name = node.child_by_field_name("name")
    for word in [word for word in unit.document.tokens(name) if word != "::"] if name else [""]:
        inner = scope.names.get(word)
        if not isinstance(inner, Scope):
            inner = scope.names[word] = Scope(scope, word)
            if not word or unit.document.word(node) == "inline":
                scope.using += (inner,)
        scope = inner
        if scope.depth > MAX_NESTING:
            raise PastLimit(f"namespaces nested more than {MAX_NESTING} deep")
    declare(unit, field(node, "body"), scope)


def _declare_using(unit: Unit, node: Node, scope: Scope) -> None:
    target = node.named_children[-1]
    path = [word for word in unit.document.tokens(target) if word != "::"]
    found: Entity | None = scope.find(path[0])
    owner = None
    for word in path[1:]:
        owner, found = found, found.own(word) if isinstance(found, Scope) else None
    if child_of_type(node, "namespace") is not None:
        scope.using += (found,) if isinstance(found, Scope) else ()
    elif path[-2:-1] != path[-1:]:  # That would inherit constructors.
        scope.names[path[-1]] = found or Lazy(lambda lo: names.lookup(lo, target), scope)
        if isinstance(owner, Scope) and (enumerators := owner.own(path[-1] + "::")) is not None:
            scope.names[path[-1] + "::"] = enumerators


def _declare_each(unit: Unit, node: Node, scope: Scope, owner: str | None, template: Node | None) -> None:
    specifier = node.child_by_field_name("type")
    if specifier is not None and specifier.child_by_field_name("body") is not None:
        _declare(unit, specifier, scope, owner, None)
        if specifier.child_by_field_name("name") is not None:
            specifier = field(specifier, "name")
    base: Lazy | None = None
    for declarator in node.children_by_field_name("declarator"):
        name = declared_name(declarator)
        if name is None:
            continue
        if node.type != "type_definition" and function_declarator(declarator) is not None:
            _declare_function(unit, node, declarator, scope, owner, template)
        elif specifier is None or name.type == "qualified_identifier":
            continue
        elif template is not None:
            _declare_template(unit, node, name, scope, template)
        elif unit.document.word(name) != unit.document.word(specifier):  # As in `typedef struct S {...} S`.
            base = base or Lazy(partial(_base_type, specifier), scope)
            scope.names[unit.document.word(name)] = Lazy(partial(_resolve, node, base, declarator), scope)
            if node.type == "type_definition":
                enumerations.pass_on_enumerators(scope, unit.document.word(name), specifier)


def _base_type(specifier: Node, lo: Lowering) -> Type:
    return typenames.specified(lo, specifier)


def _resolve(node: Node, base: Lazy, declarator: Node, lo: Lowering) -> Entity:
    type = names.resolved(lo, base)
    assert isinstance(type, Type)
    declared = typenames.apply(lo, type, declarator, qualifiers(lo.document, node), node)
    if node.type == "type_definition":
        return declared.whole_type
    following = declarator.next_named_sibling
    if following is not None and following in node.children_by_field_name("default_value"):
        declared.initializer = following
    return variables.define(lo, declared, is_global=True)


def _declare_class(unit: Unit, node: Node, scope: Scope, template: Node | None) -> None:
    name = node.child_by_field_name("name")
    if name is None:
        return
    if node.child_by_field_name("body") is not None and (scope is unit.globals or scope.name):
        unit.classes.append((node, scope))
    if template is not None:
        _declare_template(unit, node, name, scope, template)
    elif node.child_by_field_name("body") is not None:
        scope.names[unit.document.word(name)] = Lazy(lambda lo: lo.define_class(node, scope), scope)


def _declare_template(unit: Unit, node: Node, name: Node, scope: Scope, parameters: Node) -> None:
    word = unit.document.word(name)
    earlier = scope.find(word) if name.type in TEMPLATE_IDS else scope.names.get(word)
    if not isinstance(earlier, Template):
        scope.names[word] = Template(word, parameters, node, scope)
    elif name.type in TEMPLATE_IDS:
        earlier.specializations.append((parameters, node))
    elif node.child_by_field_name("body") is not None:
        earlier.node = node
        earlier.parameters = max(parameters, earlier.parameters, key=lambda list: "=" in unit.document.tokens(list))


def _declare_function(
    unit: Unit, node: Node, declarator: Node, scope: Scope, owner: str | None, template: Node | None
) -> None:
    name_node = declared_name(declarator)
    if name_node is None:
        return
    qualifier = None
    while name_node.type == "qualified_identifier":
        qualifier = unit.document.word(name_node)
        is_of_template = name_node.children[0].type == "template_type"
        outer = node.parent and node.parent.parent
        if is_of_template and (outer is None or outer.type != "template_declaration"):
            template = None  # The parameters are the class's.
        if isinstance(inner := scope.find(qualifier), Scope):
            scope, qualifier = inner, None
        name_node = field(name_node, "name")
    name = _function_name(unit, name_node, owner or qualifier)
    function = Function(name, node, function_declarator(declarator), scope, template)
    if qualifier is not None:
        unit.outside_methods.setdefault(qualifier, []).append(function)
        return
    if node.child_by_field_name("body") is not None:
        is_specialization = template is not None and not template.named_child_count
        function.prototype = None if is_specialization else _take_prototype(unit, function, scope)
        if owner is None:
            unit.functions.append(function)
    names.add_overload(unit, scope, name, Closure(name, functions=(function,)))


def _function_name(unit: Unit, node: Node, owner: str | None) -> str:
    if node.type == "operator_cast":
        return CONVERSION
    if node.type in ("operator_name", "destructor_name"):
        return "".join(unit.document.tokens(node))
    name = unit.document.word(node)
    return CONSTRUCTOR if name == owner else name


def _take_prototype(unit: Unit, function: Function, scope: Scope) -> Function | None:
    """Removes the earlier declaration of a function that is now defined."""
    earlier = scope.names.get(function.name)
    if not isinstance(earlier, Value) or not isinstance(closure := earlier.type, Closure):
        return None
    for other in closure.functions:
        if other.node.type != "function_definition" and len(other.parameters) == len(function.parameters):
            rest = tuple([kept for kept in closure.functions if kept is not other])
            scope.names[function.name] = unit.function_value(replace(closure, functions=rest))
            return other
    return None
