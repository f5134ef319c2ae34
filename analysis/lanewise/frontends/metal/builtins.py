"""Finds what a name of the standard library stands for."""

import re

from tree_sitter import Node

from lanewise.frontends.cfamily.library import intrinsics, limits, traits
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values import pointers, storage
from lanewise.frontends.cfamily.values.operands import Operand, Special, Value, ValueArray, integer, opaque
from lanewise.frontends.cfamily.walkers import expressions, host_inputs
from lanewise.frontends.cfamily.walkers.expression_forms import HANDLERS
from lanewise.frontends.metal import groups, maths, matrices, products, tensors, types
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Builtin
from lanewise.ir.types import BF16, BOOL, F32, U32, U64, Matrix, Scalar

_CONSTANTS = {
    **limits.CONSTANTS,
    **{name: integer(number) for name, number in groups.CONSTANTS.items()},
    "dynamic_extent": integer((1 << 64) - 1, U64),
}
_OPTION = re.compile(r"\b(access|coord|address|(m(in|ag|ip)_)?filter|[rst]_address|compare_func|border_color)::")
_OF_COMPILER = "__metal_"  # Its own form of a function takes the mode of the arithmetic too.


def value(name: Foreign) -> Value | None:
    if name.name in _CONSTANTS:
        return _CONSTANTS[name.name]
    if name.name in products.CONSTANTS and name.owner is not None:
        return integer(products.CONSTANTS[name.name])
    if (answer := traits.value_named(name, types.FLOATS)) is not None:
        return integer(answer)
    if "numeric_limits" in name.path:
        return limits.numeric_limit(name.owner, name.name)
    return integer(0) if _OPTION.search(name.path) or name.name.startswith("__METAL_") else None


def call(lo: Lowering, made: Call) -> Operand | None:
    if made.receiver is not None:
        return _method(lo, made, made.receiver)
    if "numeric_limits" in made.path:
        return limits.numeric_limit(made.owner, made.name)
    if made.name.startswith(_OF_COMPILER):
        made.name = made.name.removeprefix(_OF_COMPILER)
        if made.nodes and lo.word(made.nodes[-1]).startswith("__METAL_"):
            made.arguments, made.nodes = made.arguments[:-1], made.nodes[:-1]
    function = _function(made.name)
    return function(lo, made) if function else None


def has_exact_overload(made: Call) -> bool:
    """Libraries add overloads for the types that the standard's lack."""
    elements = [scalar_of(each.type) for each in made.arguments]
    is_standard = all(each and each not in (BF16, BOOL) and each.bits < 64 for each in elements)
    return is_standard and _function(made.name) is not None


def subscript(lo: Lowering, node: Node) -> Operand:
    """A tensor takes several indices."""
    base, *rest = node.named_children
    indices = rest[0].named_children if len(rest) == 1 and rest[0].type == "subscript_argument_list" else rest
    named = lo.scope.find(lo.word(base)) if base.type == "identifier" else None
    if isinstance(named, Operand) and isinstance(named.type, tensors.Tensor):
        return tensors.element(lo, named, [expressions.value(lo, each) for each in indices], lo.site(node))
    return HANDLERS[node.type](lo, node)


def _function(name: str) -> Intrinsic | None:
    return _FUNCTIONS.get(name) or groups.function(name)


def _method(lo: Lowering, made: Call, receiver: Operand) -> Operand | None:
    match type := receiver.type:
        case products.Cooperative():
            return products.cooperative_method(lo, made, receiver, type)
        case Matrix() if made.name == "thread_elements":
            return matrices.thread_elements(lo, receiver, type, made.site)
        case tensors.Tensor() | tensors.Extents():
            return tensors.method(lo, made, receiver)
        case Special(arguments=(products.Multiplication() as product,)):
            return products.method(lo, made, product)
        case Special(types.TEXTURE.name):
            return _of_texture(lo, made, type)
        case ValueArray() if made.name in ("size", "data") and type.count is not None:
            return integer(type.count, U64) if made.name == "size" else pointers.decay(lo, receiver, type)
    return None


def _of_texture(lo: Lowering, made: Call, type: Special) -> Operand:
    """Its texels are data that we do not follow, and its sizes arguments."""
    if made.name.startswith("get_"):
        intrinsics.ignore(lo, made)
        name = "".join(lo.document.tokens(made.node)).partition(".")[0]
        return host_inputs.host_input(lo, f"{name}.{made.name.removeprefix('get_')}", U32, made.node)
    if made.name in ("write", "fence"):
        storage.halt(lo, "it does not follow textures", made.site)
        return intrinsics.ignore(lo, made)
    element = next((each for each in type.arguments if isinstance(each, Scalar)), F32)
    return opaque(types.vector(element, 4), "loaded data", *values(lo, made), varying=True)


def _is_defined(lo: Lowering, made: Call) -> Value:
    made.need(1)
    name = lo.word(made.nodes[0])
    return (
        integer(1, BOOL)
        if lo.given(name) is not None
        else host_inputs.host_input(lo, f"{name}.defined", BOOL, made.node)
    )


_FUNCTIONS: dict[str, Intrinsic] = {
    **maths.FUNCTIONS,
    **matrices.FUNCTIONS,
    "get_thread_index_in_simdgroup": lambda lo, made: Value(Builtin("lane"), U32),
    "tensor": tensors.deduced,
    "is_function_constant_defined": _is_defined,
    "make_uniform": lambda lo, made: values(lo, made, 1)[0],
    "__builtin_expect": lambda lo, made: values(lo, made, 1)[0],
    **dict.fromkeys(("assert", "__builtin_assume"), intrinsics.assume),
}
