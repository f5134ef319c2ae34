"""`return`: where the result is kept, and whether it is copied."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.scopes import Class, Closure
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import AUTO, FUNCTION_POINTER, Local, Operand, Value
from lanewise.frontends.cfamily.walkers import expression_forms, expressions, initializers
from lanewise.ir.nodes import Assign, Variable
from lanewise.ir.types import VOID


def leave(lo: Lowering, node: Node | None) -> Exit:
    """`return`."""
    frame = lo.frame
    is_last = lo.out is frame.exit.body and not any(exit.used for exit in (frame.exit, *frame.breaks))
    if node is not None and frame.returns is VOID:
        expression_forms.effect(lo, node)
    elif node is not None:
        result = _result(lo, node)
        if is_last:
            frame.result = storage.pin(lo, result)
        else:
            value = (
                pointers.address_of(lo, result) if frame.returns_reference else places.load(lo, result, lo.site(node))
            )
            value = value if value.target is None else Value(storage.escape(value), value.type)
            type = FUNCTION_POINTER if isinstance(value.type, Closure) else value.type
            frame.variable = frame.variable or Variable("", type)
            lo.out.append(
                Assign(frame.variable, conversions.convert(lo, value, frame.variable.type, lo.site(node)).expr)
            )
    if not is_last:
        lo.leave(frame.exit)
        frame.returned = None
    return frame.exit


def _result(lo: Lowering, node: Node) -> Operand:
    frame = lo.frame
    if frame.returns_reference:
        place = expressions.operand(lo, node)
        return place if frame.returns_constant else places.chosen(lo, place)
    named = lo.scope.find(lo.word(node)) if node.type == "identifier" else None
    is_own = isinstance(named, Local | Value) and isinstance(named.type, Class) and frame.returns in (AUTO, named.type)
    if is_own and isinstance(named, Local | Value) and _is_in_body(named, node):
        frame.returned = named  # Compilers build such a variable in the result's place.
        value = places.load(lo, named, lo.site(node))
    else:
        value = initializers.initial_value(lo, frame.returns, node)
    return replace(value, declaration=None) if isinstance(value.type, Class) else value


def _is_in_body(variable: Local | Value, use: Node) -> bool:
    """It is declared in the body of the function that uses it."""
    function: Node | None = use
    while function is not None and function.type not in ("function_definition", "lambda_expression"):
        function = function.parent
    return function is not None and field(function, "body").start_byte < (variable.declaration or 0) < use.start_byte
