"""Types as they are written: specifiers, qualifiers and declarators."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Member, Template, Undeduced
from lanewise.frontends.cfamily.syntax import (
    CLASS_SPECIFIERS,
    NAME_NODES,
    NAMES,
    field,
    inner_declarator,
    qualifiers,
    unparenthesized,
)
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import AUTO, FUNCTION, Operand, Reference, Signature, VolatilePointer
from lanewise.frontends.cfamily.walkers import enumerations, expressions, names
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.layout import array_of
from lanewise.ir.types import F64, S8, S16, S32, S64, U8, U16, U32, U64, VOID, Array, Pointer, Type, Unknown


def specified(lo: Lowering, node: Node) -> Type:
    """The type that a specifier names."""
    kind = node.type
    if kind in NAME_NODES:
        type = as_type(lo, names.lookup(lo, node), node)
        if type is None:
            raise Unreadable
        return lo.language.attributed(lo, with_lifted_lengths(lo, type, node), node)
    if kind == "sized_type_specifier":
        # The tokens are not there for an expression of the settings.
        return lo.language.attributed(lo, sized((node.text or b"").decode().split()), node)
    if kind in CLASS_SPECIFIERS:
        return _class(lo, node)
    if kind == "enum_specifier":
        return enumerations.enumeration(lo, node)
    if kind == "decltype":
        return _declared_as(lo, node.named_children[0]) if node.named_child_count else AUTO
    if kind in ("placeholder_type_specifier", "auto"):
        return AUTO
    raise Unreadable


def _declared_as(lo: Lowering, node: Node) -> Type:
    """`decltype`, which is a reference for an element or for a name in parentheses."""
    type, inner = type_of(lo, node), unparenthesized(node)
    is_place = inner.type == "subscript_expression" or (inner.type == "pointer_expression" and lo.word(inner) == "*")
    if is_place and isinstance(type_of(lo, inner.named_children[0]), Pointer | Array):
        return Reference(type)
    return Reference(type) if inner != node and inner.type == "identifier" else type


def as_type(lo: Lowering, entity: Entity, node: Node) -> Type | None:
    """None: it is declared as something else."""
    if type(entity) is Foreign:
        built_in = built_in_type(lo, entity, node)
        if built_in is None and not lo.language.is_harmless(entity):
            names.note_undefined(lo, entity, lo.site(node))
        return built_in or Unknown(entity.path)
    if isinstance(entity, Template) and lo.language.has_pointers and entity.node.type in CLASS_SPECIFIERS:
        return Undeduced(entity.name, template=entity)
    if isinstance(entity, Template):
        entity = lo.instantiate(entity, (), node)
    return entity if isinstance(entity, Type) else None


def built_in_type(lo: Lowering, name: Foreign, node: Node) -> Type | None:
    return VOID if name.path == "void" else lo.language.builtin_type(lo, name, node)


def declared_type(lo: Lowering, name: str) -> Type | None:
    found = lo.scope.find(name)
    found = None if found is None else names.resolved(lo, found)
    return found if isinstance(found, Type) else None


def with_lifted_lengths(lo: Lowering, type: Type, node: Node) -> Type:
    """`float[4]`."""
    for items in reversed(lo.document.lifted(node, "[")):
        type = array_of(type, known(expressions.constant(lo, items[0])) if items else None)
    return type


def sized(words: list[str]) -> Type:
    if "double" in words:
        return F64
    sizes = {"char": (S8, U8), "short": (S16, U16), "long": (S64, U64)}
    return next((pair for word, pair in sizes.items() if word in words), (S32, U32))["unsigned" in words]


def describe(lo: Lowering, node: Node) -> Declared:
    """A type descriptor, or the declaration of a parameter."""
    base = specified(lo, field(node, "type"))
    return apply(lo, base, node.child_by_field_name("declarator"), qualifiers(lo.document, node), node)


def apply(lo: Lowering, type: Type, declarator: Node | None, written: dict[str, list[Node]], around: Node) -> Declared:
    is_reference = type.__class__ is Reference
    declared = Declared("", around, referent(type) if is_reference else type, written, is_reference)
    is_volatile = "volatile" in written
    node = declarator
    while node is not None:
        kind = node.type.removeprefix("abstract_")
        if kind in NAMES:
            declared.name, declared.node = lo.word(node), node
            break
        if kind == "init_declarator":
            declared.initializer = node.child_by_field_name("value")
        elif kind == "array_declarator":
            _add_dimension(lo, declared, node.child_by_field_name("size"))
        elif kind == "pointer_declarator":
            target = FUNCTION if isinstance(declared.type, Signature) else declared.type
            declared.type = (VolatilePointer if is_volatile else Pointer)(target)
            declared.dimensions, is_volatile = (), False
            declared.qualifiers = {word: items for word, items in written.items() if word not in ("const", "volatile")}
        elif kind == "reference_declarator":
            declared.is_reference, declared.takes_temporary = True, node.children[0].type == "&&"
        elif kind == "function_declarator":
            declared.type = Signature(FUNCTION.name, parameters=field(node, "parameters").named_child_count)
        elif kind not in ("parenthesized_declarator", "variadic_declarator", "attributed_declarator"):
            declared.node = node
            break
        node = node.named_children[0] if kind == "attributed_declarator" else inner_declarator(node)
    return declared


def referent(type: Type) -> Type:
    return type.target if isinstance(type, Reference) else type


def _add_dimension(lo: Lowering, declared: Declared, size: Node | None) -> None:
    count = None
    if size is not None:
        length = expressions.size(lo, size)
        count = known(length)
        storage.discard(lo, length)
        declared.dimensions = (lo.site(size), *declared.dimensions)
        declared.defaults |= build.defaults_of(length.expr)
    declared.type = array_of(declared.type, None if count is None else max(count, 0))


def type_of(lo: Lowering, node: Node) -> Type:
    """Of a type, or of an expression that is not evaluated: the parser cannot always tell which it has."""
    node = unparenthesized(node)
    if node.type == "type_descriptor":
        misread = misread_as_type(lo, node)
        return describe(lo, node).type if misread is None else misread.type
    if node.type in NAME_NODES:
        entity = names.lookup(lo, node)
        if isinstance(entity, (Type, Template)) or (isinstance(entity, Foreign) and built_in_type(lo, entity, node)):
            return referent(specified(lo, node))
        if isinstance(entity, Member) and not isinstance(entity.type, Reference):
            return entity.type
    return lo.apart(lambda: expressions.operand(lo, node))[1].type


def misread_as_type(lo: Lowering, descriptor: Node) -> Operand | None:
    """What a lone name stands for, if that is a value."""
    node = field(descriptor, "type")
    if descriptor.child_count > 1 or node.type not in NAME_NODES:
        return None
    entity = names.lookup(lo, node)
    if isinstance(entity, Foreign):
        return None if built_in_type(lo, entity, node) else lo.language.builtin_value(lo, entity, node)
    return names.as_operand(lo, entity, node) if isinstance(entity, Operand | Member) else None


def in_parentheses(lo: Lowering, node: Node) -> Type | None:
    """The type of a cast that the parser took for an expression: `(T)(x)`."""
    inner = node.named_children[0]
    if inner.type not in NAME_NODES:
        return None
    entity = names.lookup(lo, inner)
    if isinstance(entity, Foreign):
        return built_in_type(lo, entity, inner)
    return entity if isinstance(entity, Type) else None


def _class(lo: Lowering, node: Node) -> Type:
    """`struct S`, with or without its body."""
    name = node.child_by_field_name("name")
    if node.child_by_field_name("body") is None:
        return specified(lo, field(node, "name"))
    if name is not None and lo.scope.names.get(lo.word(name)) is not None:
        return specified(lo, name)
    type = lo.define_class(node, lo.scope)
    if name is not None:
        lo.scope.names[lo.word(name)] = type
    return type
