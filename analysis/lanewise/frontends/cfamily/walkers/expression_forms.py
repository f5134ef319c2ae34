"""How each form of expression is lowered."""

import re
from collections.abc import Callable

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Class, Lazy, Pack
from lanewise.frontends.cfamily.syntax import child_of_type, field, unparenthesized
from lanewise.frontends.cfamily.values import operators, places, pointers, projections, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import (
    BRACES,
    Local,
    Memory,
    Operand,
    Special,
    Value,
    fixed,
    integer,
    opaque,
)
from lanewise.frontends.cfamily.walkers import (
    assignments,
    calls,
    captures,
    choices,
    class_operators,
    destructors,
    expressions,
    folds,
    initializers,
    names,
    statements,
    typenames,
)
from lanewise.ir import build
from lanewise.ir.arithmetic import wrap
from lanewise.ir.build import ZERO
from lanewise.ir.layout import is_complete
from lanewise.ir.nodes import Declare, Opaque, Read, Variable
from lanewise.ir.types import S8, U32, U64, VOID, Pointer, Record, Scalar, Vector

_SPELLED_OPERATORS = {"and": "&&", "or": "||", "not": "!", "xor": "^", "bitand": "&", "bitor": "|", "^^": "!="}
_CHARACTER = re.compile(r"""'([ -[\]-~]|\\([abfnrtv'"\\]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}))'""")


def effect(lo: Lowering, node: Node) -> None:
    """An expression whose value is dropped."""
    node = unparenthesized(node)
    kind = node.type
    if kind == "update_expression" and kind not in lo.language.expressions:
        assignments.update(lo, node, keeps_old=False)
    elif kind == "assignment_expression" and kind not in lo.language.expressions:
        assignments.assignment(lo, node, is_used=False)
    elif kind == "comma_expression":
        for side in node.named_children:
            effect(lo, side)
    else:
        result = calls.call(lo, node, is_statement=True) if kind == "call_expression" else expressions.operand(lo, node)
        if isinstance(result, Value) and kind != "assignment_expression":
            storage.discard(lo, result)


def _identifier(lo: Lowering, node: Node) -> Operand:
    found = lo.scope.find(lo.word(node))
    if type(found) is Lazy:
        found = lo.variables.get(found)
    if type(found) is Value or type(found) is Local or type(found) is Memory:
        return lo.meet(node, found) if lo.keeps_steps else found
    return lo.meet(node, names.operand(lo, node))


def _character(lo: Lowering, node: Node) -> Value:
    text = lo.word(node)
    if not _CHARACTER.fullmatch(text):
        return opaque(S8, "a character")
    return integer(wrap(ord(text[1:-1].encode().decode("unicode_escape")), S8), S8)


def _parenthesized(lo: Lowering, node: Node) -> Operand:
    if node.named_child_count != 1:
        raise Unreadable
    return expressions.operand(lo, node.named_children[0])


def _binary(lo: Lowering, node: Node) -> Operand:
    try:
        left_node, sign, right_node = node.children
    except ValueError:
        raise Unreadable from None
    name = lo.word(sign)
    if name in _SPELLED_OPERATORS:
        name = _SPELLED_OPERATORS[name]
    if name == "&&" or name == "||":
        return choices.logical(lo, name, left_node, right_node)
    first = expressions.operand(lo, left_node)
    if type(first.type) is Class:
        second = expressions.operand(lo, right_node)
        overloaded = class_operators.operator(lo, name, [first, second], [left_node, right_node], node)
        if overloaded is not None:
            return overloaded
        left, right = class_operators.as_number(lo, first, left_node), class_operators.as_number(lo, second, right_node)
        return operators.binary(lo, name, left, right, lo.site(node))
    left = expressions.for_arithmetic(lo, first, left_node)
    mark = len(lo.out)
    second = expressions.operand(lo, right_node)
    if len(lo.out) > mark and not build.is_plain(left.expr):
        earlier = Variable("", left.type)  # The right side has effects, which must come second.
        lo.out.insert(mark, Declare(earlier, left.expr))
        left = replace(left, expr=Read(earlier))
    if type(second.type) is Class:
        overloaded = class_operators.operator(lo, name, [left, second], [left_node, right_node], node)
        return overloaded or operators.binary(
            lo, name, left, class_operators.as_number(lo, second, right_node), lo.site(node)
        )
    if (type(left.type) is not Scalar or type(second.type) is not Scalar) and (
        overloaded := class_operators.vector_operator(lo, name, [left, second], [left_node, right_node], node)
    ):
        return overloaded
    return operators.binary(lo, name, left, expressions.for_arithmetic(lo, second, right_node), lo.site(node))


def _unary(lo: Lowering, node: Node) -> Operand:
    name = lo.word(node)
    return _prefixed(lo, _SPELLED_OPERATORS.get(name, name), expressions.operand(lo, field(node, "argument")), node)


def _prefixed(lo: Lowering, name: str, argument: Operand, node: Node) -> Operand:
    if name == "&":
        return pointers.address_of(lo, places.chosen(lo, argument))
    inner = node.named_children[-1]
    if isinstance(argument.type, Class) and (
        overloaded := class_operators.operator(lo, name, [argument], [inner], node)
    ):
        return overloaded
    if overloaded := class_operators.vector_operator(lo, name, [argument], [inner], node):
        return overloaded
    loaded = (
        places.load(lo, argument, lo.site(inner)) if name == "!" else class_operators.as_number(lo, argument, inner)
    )
    return pointers.dereference(lo, loaded) if name == "*" else operators.unary(lo, name, loaded, lo.site(node))


def _comma(lo: Lowering, node: Node) -> Operand:
    effect(lo, field(node, "left"))
    return expressions.operand(lo, field(node, "right"))


def _subscript(lo: Lowering, node: Node) -> Operand:
    children = node.named_children
    if len(children) != 2:
        raise Unreadable
    base_node, index_node = children
    if index_node.type == "subscript_argument_list":
        if index_node.named_child_count != 1:
            raise Unreadable
        index_node = index_node.named_children[0]
    base = expressions.operand(lo, base_node)
    if isinstance(base.type, Class):
        overloaded = class_operators.operator(
            lo, "[]", [base, expressions.operand(lo, index_node)], [base_node, index_node], node
        )
        if overloaded is None:
            raise Unreadable
        return overloaded
    index = class_operators.as_number(lo, expressions.operand(lo, index_node), index_node)
    if isinstance(base.type, Special) and (special := lo.language.subscript(lo, base, index, node)) is not None:
        return special
    return projections.element(lo, base, index, lo.site(base_node), lo.site(index_node))


def _field(lo: Lowering, node: Node) -> Operand:
    base_node, name_node = field(node, "argument"), field(node, "field")
    base, name = calls.receiver_of(lo, base_node), lo.word(name_node)
    type = base.type
    if (
        isinstance(type, Class)
        and not projections.has_field(type, name)
        and (static := type.scope.own(name)) is not None
    ):
        return names.as_operand(lo, names.resolved(lo, static), name_node)
    is_plain = projections.has_field(type, name) if isinstance(type, Record) else isinstance(type, Vector)
    if not is_plain and (special := lo.language.member(lo, base, name, node)) is not None:
        return special
    part = projections.member(lo, base, name, lo.site(base_node))
    if isinstance(base, Value) and isinstance(part, Value) and base.expr in lo.choices:
        lo.choices[part.expr] = lambda: projections.member(lo, places.chosen(lo, base), name, lo.site(base_node))
    return lo.meet(node, part)


def _cast(lo: Lowering, node: Node) -> Operand:
    descriptor, source = field(node, "type"), field(node, "value")
    return initializers.cast_to(lo, descriptor, expressions.operand(lo, source), node, source)


def _size_of(lo: Lowering, node: Node) -> Value:
    inner = node.named_children[-1]
    if child_of_type(node, "..."):
        pack = lo.scope.find(lo.word(inner))
        return integer(len(pack.items), U64) if isinstance(pack, Pack) else opaque(U64, "the size of a pack")
    type = typenames.type_of(lo, inner)
    size_type = U64 if lo.language.has_pointers else U32
    if not is_complete(type) or "string" in unparenthesized(inner).type:
        return opaque(size_type, "a type whose size is not known")
    return integer(type.size if node.type == "sizeof_expression" else type.alignment, size_type)


def _braced(lo: Lowering, node: Node) -> Operand:
    made = initializers.from_braces(lo, typenames.type_of(lo, field(node, "type")), field(node, "value"))
    return destructors.note_result(lo, made, node)


def _bare_braces(lo: Lowering, node: Node) -> Value:
    """Braces with no type to go by, as an argument. The callee lowers them again where it knows the type."""
    return fixed(Opaque((), "a list in braces"), BRACES)


def _this(lo: Lowering, node: Node) -> Operand:
    if lo.frame.this is None:
        raise Unreadable
    return pointers.address_of(lo, lo.frame.this) if lo.language.has_pointers else lo.frame.this


HANDLERS: dict[str, Callable[[Lowering, Node], Operand]] = {
    **dict.fromkeys(
        ("qualified_identifier", "template_function", "type_identifier"),
        names.operand,
    ),
    **dict.fromkeys(("number_literal", "true", "false"), expressions.number_or_flag),
    **dict.fromkeys(
        ("string_literal", "concatenated_string", "raw_string_literal"),
        lambda lo, node: opaque(Pointer(S8), "a string"),
    ),
    "identifier": _identifier,
    "char_literal": _character,
    "null": lambda lo, node: Value(ZERO, Pointer(VOID)),
    "parenthesized_expression": _parenthesized,
    "binary_expression": _binary,
    "conditional_expression": choices.conditional,
    "unary_expression": _unary,
    "pointer_expression": _unary,
    "update_expression": assignments.update,
    "assignment_expression": assignments.assignment,
    "comma_expression": _comma,
    "subscript_expression": _subscript,
    "field_expression": _field,
    "call_expression": calls.call,
    "cast_expression": _cast,
    "sizeof_expression": _size_of,
    "alignof_expression": _size_of,
    "compound_literal_expression": _braced,
    "initializer_list": _bare_braces,
    "lambda_expression": captures.closure,
    "compound_statement": statements.with_result,
    "this": _this,
    "fold_expression": folds.fold,
}
