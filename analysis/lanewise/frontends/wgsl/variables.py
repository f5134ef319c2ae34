"""What `var`, `let` and `override` declare, in each address space."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.findings import Missing
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Entity
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, places
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import AUTO, Local, Memory, Special, Value, fixed
from lanewise.frontends.cfamily.walkers import expressions, host_inputs, initializers, variables
from lanewise.frontends.glsl.blocks import stored
from lanewise.frontends.wgsl import numbers, types
from lanewise.ir import build
from lanewise.ir.layout import Packing, innermost, repack
from lanewise.ir.nodes import Opaque
from lanewise.ir.operations import MatrixDeclared
from lanewise.ir.types import BOOL, Matrix, Record, Scalar, Type

_ZEROES = "zero_initialize_workgroup_memory"  # wgpu's option, which native hosts often turn off.
_FROM_HOST = frozenset({"uniform", "immediate", "push_constant"})


def variable(lo: Lowering, declared: Declared) -> Entity | None:
    """None for a `const`, which is as in C++."""
    written = declared.qualifiers
    if "constexpr" in written:
        return None
    if "override" in written:
        return _override(lo, declared)
    if "storage" in written:
        return _buffer(lo, declared)
    if not _FROM_HOST.isdisjoint(written):
        return host_inputs.host_input(lo, declared.name, declared.type, declared.node)
    if "binding" in written:
        return fixed(Opaque((), f"`{declared.name}`"), declared.type)
    lengths = list(types.lengths(lo, _specifier(declared)))
    declared.dimensions = tuple(map(lo.site, lengths))
    declared.defaults = build.defaults_of(*[expressions.constant(lo, each).expr for each in lengths])
    if "shared" in written:
        return _workgroup(lo, declared)
    bound = variables.bind(lo, declared, _first_value(lo, declared))
    if isinstance(bound, Local):
        bound.variable.seems_varying = declared.is_global
    return bound


def _specifier(declared: Declared) -> Node:
    declaration = declared.node.parent
    while declaration is not None and declaration.type != "declaration":
        declaration = declaration.parent
    return field(declaration or declared.node, "type")


def _first_value(lo: Lowering, declared: Declared) -> Value:
    if declared.initializer is None:
        value = types.zero(lo, declared.type)
    else:
        value = numbers.concrete(initializers.initial_value(lo, declared.type, declared.initializer))
    if declared.type is not AUTO and isinstance(matrix := innermost(declared.type), Matrix):
        lo.operation(lo.site(_specifier(declared)), MatrixDeclared(matrix))
    return value


def _workgroup(lo: Lowering, declared: Declared) -> Memory:
    if _has_bool(declared.type):
        declared.type = repack(stored(declared.type, Packing.STD430, is_row_major=False), Packing.STD430)
    place = variables.shared(lo, declared)
    assert place.region is not None
    zeroed = host_inputs.setting(lo, BOOL, lo.site(declared.node), _ZEROES)
    place.region.initialized = zeroed is None or bool(zeroed.value)
    return place


def _has_bool(type: Type) -> bool:
    inner = innermost(type)
    return (
        any(_has_bool(each.type) for each in inner.fields)
        if isinstance(inner, Record)
        else numbers.element_in(inner) == BOOL
    )


def _buffer(lo: Lowering, declared: Declared) -> Memory:
    if lo.word(_specifier(declared)) == "binding_array" or isinstance(declared.type, Special):
        raise Unreadable("an array of buffers")
    region = host_inputs.buffer(lo, declared.name, declared.type, declared.node)
    binding = tuple([types.attribute(lo, declared.qualifiers, name) for name in ("group", "binding")])
    region.binding = None if None in binding else binding
    region.seems_varying = "read_write" in declared.qualifiers
    return places.whole(region, declared.type)


def _override(lo: Lowering, declared: Declared) -> Value:
    """The host names it, or gives its `@id`."""
    site, default = lo.site(declared.node), None
    if declared.initializer is not None:
        default = numbers.concrete(
            conversions.convert(lo, expressions.constant(lo, declared.initializer), declared.type, site)
        )
        declared = replace(declared, type=default.type)
    if not isinstance(declared.type, Scalar):
        raise Unreadable(f"the type of `{declared.name}`")
    number = types.attribute(lo, declared.qualifiers, "id")
    if (
        given := host_inputs.setting(lo, declared.type, site, declared.name, "" if number is None else str(number))
    ) is not None:
        return fixed(given, declared.type)
    if default is not None:
        return host_inputs.left_at_default(lo, declared, default.expr)
    clause = f"override `{declared.name}` has no default: give it with `--set {declared.name}=N`"
    lo.problems.needs[Missing("set", declared.name)] = site.span, clause
    return fixed(Opaque((), f"override `{declared.name}`", undefined=True), declared.type)
