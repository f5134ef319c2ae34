"""Compute entry points: their sizes, their built-in values, and the limits that WebGPU sets them."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Class, Function
from lanewise.frontends.cfamily.syntax import field, qualifiers
from lanewise.frontends.cfamily.values import conversions
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.frontends.cfamily.walkers import expressions, host_inputs, typenames, variables
from lanewise.frontends.glsl import builtins
from lanewise.frontends.wgsl import types
from lanewise.ir import build
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.nodes import Const, Expr
from lanewise.ir.program import Dialect, Program, Quota, Quotas
from lanewise.ir.types import U32, Type

_AS_IN_GLSL = {
    "local_invocation_id": "gl_LocalInvocationID",
    "local_invocation_index": "gl_LocalInvocationIndex",
    "global_invocation_id": "gl_GlobalInvocationID",
    "workgroup_id": "gl_WorkGroupID",
    "num_workgroups": "gl_NumWorkGroups",
    "subgroup_invocation_id": "gl_SubgroupInvocationID",
    "subgroup_size": "gl_SubgroupSize",
    "subgroup_id": "gl_SubgroupID",
    "num_subgroups": "gl_NumSubgroups",
}
_DEFAULT_LIMITS = {
    "maxComputeWorkgroupStorageSize": 16384,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
}
_STORAGE_STEP = 16  # Bytes, that each variable is rounded up to.


def attempts(unit: Unit) -> list[Attempt]:
    found = (each for each in unit.functions if "compute" in qualifiers(unit.document, each.node))
    return [entry.attempt(unit, each, partial(_program, each)) for each in found]


def _program(function: Function, lo: Lowering) -> Program | None:
    written = qualifiers(lo.document, function.node)
    sides = written.get("workgroup_size", [])
    try:
        if not 1 <= len(sides) <= 3:
            raise Unreadable("an entry point without `@workgroup_size`")
        sizes = [conversions.convert(lo, expressions.size(lo, side), U32, lo.site(side)).expr for side in sides]
        if any(known(Value(size, U32)) == 0 for size in sizes):
            raise Unreadable("a workgroup with no lanes")
        if (size := types.attribute(lo, written, "subgroup_size")) in (4, 8, 16, 32, 64, 128):
            lo.subgroup_size, lo.possible_subgroup_sizes = size, (size,)
    except Unreadable as error:
        lo.problems.give_up(entry.name_site(lo.unit, function).span, error.what)
        return None
    lo.workgroup_size = (*sizes, ONE, ONE)[:3]
    dialect = Dialect(
        workgroup_barrier="workgroupBarrier();",
        api="webgpu",
        divides_by_zero=True,
        asks_subgroups_in_x="wgpu_cooperative_matrix" not in lo.document.expansion.tokens,
    )
    program = entry.program(lo, function, dialect, bind=partial(_bind, lo, function), size_site=lo.site(sides[0]))
    if program is not None:
        shared, lanes, x, y, z = (_quota(lo, function, name) for name in _DEFAULT_LIMITS)
        program.quotas = Quotas(shared, _STORAGE_STEP, lanes, (x, y, z))
    return program


def _quota(lo: Lowering, function: Function, name: str) -> Quota:
    given = host_inputs.setting(lo, U32, entry.name_site(lo.unit, function), name)
    requested = given and known(Value(given, U32))
    return Quota(name, max(requested or 0, _DEFAULT_LIMITS[name]), is_default=requested is None)


def _bind(lo: Lowering, function: Function) -> None:
    for node in function.parameters:
        declared = typenames.describe(lo, node)
        value = _input(lo, node, declared.type)
        is_named = value.declaration is not None  # It cannot change, so its parts need no variable to hold them.
        lo.scope.names[declared.name] = value if is_named else variables.bind(lo, declared, value)


def _input(lo: Lowering, declaration: Node, type: Type) -> Value:
    if isinstance(type, Class):
        members = zip(field(type.node, "body").named_children, type.fields, strict=False)
        return conversions.aggregate(type, [_input(lo, node, member.type) for node, member in members])
    name = "".join(map(lo.word, qualifiers(lo.document, declaration).get("builtin", ())))
    if name in _LINEAR:
        return Value(_LINEAR[name](lo), U32)
    return builtins.variable(lo, _AS_IN_GLSL.get(name, "")) or opaque(type, f"the input `{name}`", varying=True)


def _linear(name: str, sides: Callable[[Lowering], tuple[Expr, ...]], lo: Lowering) -> Expr:
    """The number of a point in the grid, where each workgroup has these sides."""
    index: Expr = ZERO
    for axis in (2, 1, 0):
        place, count = (_component(lo, each, axis) for each in (name, "num_workgroups"))
        extent = build.binary("*", U32, count, sides(lo)[axis])
        index = build.binary("+", U32, build.binary("*", U32, index, extent), place)
    return index


def _component(lo: Lowering, name: str, axis: int) -> Expr:
    vector = builtins.variable(lo, _AS_IN_GLSL[name])
    assert vector is not None
    return build.extract(vector.expr, Const(axis), pure=True)


_LINEAR = {
    "workgroup_index": partial(_linear, "workgroup_id", lambda lo: (ONE,) * 3),
    "global_invocation_index": partial(_linear, "global_invocation_id", lambda lo: lo.sizes),
}
