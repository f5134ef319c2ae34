"""Binds a kernel's parameters: built-in inputs, buffers, constants and threadgroup memory."""

from itertools import pairwise

from msgspec.structs import replace

from lanewise.findings import Missing
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.values import conversions, pointers, storage
from lanewise.frontends.cfamily.values.operands import Operand, Value, opaque
from lanewise.frontends.cfamily.walkers import host_inputs, typenames, variables
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.metal import attributes, tensors
from lanewise.frontends.relations import replaced
from lanewise.ir import build, inputs
from lanewise.ir.build import ZERO, known
from lanewise.ir.layout import array_of
from lanewise.ir.nodes import Builtin, Const, Expr, Make, Space
from lanewise.ir.types import U32, Array, Pointer, Record, Vector

QUAD = Const(4)
_MOST_CONSTANT_BYTES = 4096  # What `setBytes` takes.


def bind(lo: Lowering, instance: Instance) -> None:
    """Lengths and built-ins come last, since the settings may make them follow the other arguments."""
    given: list[tuple[Declared, Value]] = []
    shared, built_in = list[Declared](), list[tuple[Declared, attributes.Attributes]]()
    for node in instance.kernel.parameters:
        declared, marks = typenames.describe(lo, node), attributes.around(lo.document, node)
        if isinstance(declared.type, Array) and not declared.is_reference and "constant" in declared.qualifiers:
            declared.type = Pointer(declared.type.element)
        if "threadgroup" in declared.qualifiers:
            shared.append(declared)
        elif marks.keys() - {"buffer", "texture", "sampler", "function_constant", "maybe_unused"}:
            built_in.append((declared, marks))
        else:
            given.append((declared, _from_host(lo, instance, declared)))
    related = host_inputs.related(lo)
    for declared, value in given:
        expr = replaced(value.expr, related)
        value = replace(value, expr=expr) if build.is_plain(expr) else Value(expr, value.type)
        lo.scope.names[declared.name] = _bound(lo, declared, value)
    for declared in shared:
        lo.scope.names[declared.name] = _threadgroup(lo, instance, declared, is_alone=len(shared) == 1)
    for declared, marks in built_in:
        value, place = _input(lo, declared, marks), declared.node.start_byte
        # As a variable, a vector would seem to use all its axes, which would mislead the search for a workgroup.
        is_kept = isinstance(value.expr, Make) and place not in lo.doubts.assigned
        lo.scope.names[declared.name] = (
            replace(value, declaration=place) if is_kept else variables.bind(lo, declared, value)
        )


def _from_host(lo: Lowering, instance: Instance, declared: Declared) -> Value:
    """What a `constant` reference names is an argument like any other, and so is a lone structure."""
    name, type, is_constant = declared.name, declared.type, "constant" in declared.qualifiers
    if isinstance(type, tensors.Tensor):
        return tensors.from_host(lo, name, type, declared.node)
    if declared.is_reference and not (is_constant and type.size <= _MOST_CONSTANT_BYTES):
        type = Pointer(type)
    elif is_constant and isinstance(type, Pointer) and _points_to_one(lo, instance, name, type):
        type = type.target
    value = host_inputs.unrelated_input(lo, name, type, declared.node)
    if value.region is not None and is_constant:
        value.region.space = Space.CONSTANT
    return value


def _points_to_one(lo: Lowering, instance: Instance, name: str, type: Pointer) -> bool:
    """The kernel never moves the pointer, nor gives it a subscript."""
    body = lo.document.tokens(instance.kernel.body or instance.kernel.node)
    following = {after for word, after in pairwise(body) if word == name}
    is_small = isinstance(type.target, Record) and type.target.size <= _MOST_CONSTANT_BYTES
    return is_small and following <= {"->", ",", ")", ";"} and f" {name} [ ".encode() not in lo.document.text


def _bound(lo: Lowering, declared: Declared, value: Value) -> Operand:
    if declared.is_reference and value.type != declared.type:
        return pointers.dereference(lo, value)
    if isinstance(declared.type, Pointer) and not isinstance(value.type, Pointer):
        declared.qualifiers["const"] = []
        value = pointers.address_of(lo, storage.temporary(lo, value.type, value.expr))
    return variables.bind(lo, declared, value)


def _threadgroup(lo: Lowering, instance: Instance, declared: Declared, *, is_alone: bool) -> Operand:
    """The host gives each its length."""
    type, key = declared.type, f"{declared.name}.length"
    given = host_inputs.setting(lo, U32, lo.site(declared.node), key)
    size = known(Value(given, U32)) if given else extents.dynamic_shared_bytes(lo) if is_alone else None
    if declared.is_reference:
        return variables.shared(lo, declared, size=size)
    if size is None:
        missing = Missing("dynamic-shared-bytes") if is_alone else Missing("set", key)
        clause = f"overruns of `{declared.name}` go unchecked without its size: set `{missing.name or missing.key}`"
        missing = replace(missing, kernel=instance.table(lo.name or instance.kernel.name))
        lo.problems.needs.setdefault(missing, (lo.site(declared.node).span, clause))
    element = type.target if isinstance(type, Pointer) else type.element if isinstance(type, Array) else type
    place = variables.shared(lo, replace(declared, type=array_of(element, None), dimensions=()), size=size)
    assert place.region is not None
    place.region.dynamic = True
    return variables.bind(lo, declared, pointers.address_of(lo, replace(place, type=element)))


def _input(lo: Lowering, declared: Declared, marks: attributes.Attributes) -> Value:
    """A scalar or a shorter vector takes the first components."""
    found = next(filter(None, (_built_in(lo, name) for name in marks)), None)
    if found is None:
        return opaque(declared.type, f"`[[{next(iter(marks))}]]`", varying=True)
    type, site = declared.type, lo.site(declared.node)
    element = type.element if isinstance(type, Vector) else type
    parts = [conversions.convert(lo, Value(each, U32), element, site).expr for each in found]
    return Value(Make((*parts, ZERO, ZERO, ZERO)[: type.count]) if isinstance(type, Vector) else parts[0], type)


def _built_in(lo: Lowering, name: str) -> list[Expr]:
    sizes, index = list(lo.sizes), Builtin("local_index")
    groups: list[Expr] = [Builtin("group_count", axis) for axis in range(3)]
    match name.removeprefix("dispatch_"):
        case "thread_position_in_grid":
            return inputs.global_id(sizes)
        case "thread_position_in_threadgroup":
            return [Builtin("local_id", axis) for axis in range(3)]
        case "threadgroup_position_in_grid":
            return [Builtin("group_id", axis) for axis in range(3)]
        case "threads_per_threadgroup":
            return sizes
        case "threadgroups_per_grid":
            return groups
        case "threads_per_grid":
            return [build.binary("*", U32, *each) for each in zip(groups, sizes, strict=True)]
        case "thread_index_in_threadgroup":
            return [index]
        case "thread_index_in_simdgroup":
            return [Builtin("lane")]
        case "simdgroup_index_in_threadgroup":
            return [Builtin("subgroup")]
        case "threads_per_simdgroup" | "thread_execution_width":
            return [Const(lo.subgroup_size)]
        case "simdgroups_per_threadgroup":
            return [inputs.subgroup_count(sizes, lo.subgroup_size)]
        case "thread_index_in_quadgroup":
            return [build.binary("%", U32, index, QUAD)]
        case "quadgroup_index_in_threadgroup":
            return [build.binary("/", U32, index, QUAD)]
        case "quadgroups_per_threadgroup":
            return [inputs.subgroup_count(sizes, 4)]
    return []
