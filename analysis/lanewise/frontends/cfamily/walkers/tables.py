"""Tables of literal numbers. One may be most of a shader, and is the same in every variant that reads the same text."""

from itertools import pairwise

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import initializers, typenames
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Const
from lanewise.ir.types import Array, Scalar, Type, Vector


def initial_value(lo: Lowering, type: Type, node: Node) -> Value:
    """Of a constant. That of such a table is worked out once."""
    if not isinstance(type, Array) or not isinstance(innermost(type), Scalar | Vector) or lo.unit.probed:
        return initializers.initial_value(lo, type, node)
    key = node.id, type
    if not isinstance(value := lo.document.worked_out.get(key), Value):
        value = initializers.initial_value(lo, type, node)
        if isinstance(value.expr, Const) and _names_only_built_in_types(lo, node):
            lo.document.worked_out[key] = value
    return value


def _names_only_built_in_types(lo: Lowering, node: Node) -> bool:
    return all(
        following in ("(", "[")
        and lo.scope.find(word) is None
        and isinstance(typenames.built_in_type(lo, Foreign(word), node), Scalar | Vector)
        for word, following in set(pairwise([*lo.document.tokens(node), ""]))
        if word.isidentifier()
    )
