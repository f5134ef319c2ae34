"""Cooperative matrices: `dx::linalg::Matrix` at wave and group scope, and `vk::khr::CooperativeMatrix`."""

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign, TemplateArgument
from lanewise.frontends.cfamily.values import matrices, places, pointers, projections
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Operand, Value, integer, opaque
from lanewise.frontends.hlsl import handles, tiles, types
from lanewise.frontends.hlsl.tiles import Addressing, Kind
from lanewise.ir import build, weights
from lanewise.ir.functions import AcrossLanes, Filled, Maths, Recast
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import HOLDER, Alignment, Const, Space
from lanewise.ir.operations import ForbiddenLayout, HeldAs, MatrixOp
from lanewise.ir.types import S32, U32, Matrix, Pointer, Scalar, Scope, Type, Unknown, Use

COMPONENTS: dict[object, Scalar] = dict(handles.COMPONENTS.values())
COMPONENT_NUMBERS: dict[object, int] = {type: number for number, type in handles.COMPONENTS.values()}
USES: dict[int | None, Use] = dict(enumerate(Use))
VULKAN_SCOPES: dict[int | None, Scope] = {2: Scope.WORKGROUP, 3: Scope.SUBGROUP}
ANY_USE_CHANGE = frozenset((one, other) for one in Use for other in Use)
UNKNOWN_MATRIX = Unknown("cooperative matrix")

_VULKAN_USES = {"CooperativeMatrixA": 0, "CooperativeMatrixB": 1, "CooperativeMatrixAccumulator": 2}
_VULKAN_ENUMERATIONS = ("Scope", "CooperativeMatrixUse", "CooperativeMatrixLayout", "MemoryAccessMask")
_VULKAN_CONSTANTS = {
    "ScopeWorkgroup": 2,
    "ScopeSubgroup": 3,
    **{f"CooperativeMatrixUseMatrix{name}KHR": number for number, name in enumerate(("A", "B", "Accumulator"))},
    "CooperativeMatrixLayoutRowMajorKHR": 0,
    "CooperativeMatrixLayoutColumnMajorKHR": 1,
    "CooperativeMatrixLayoutRowBlockedInterleavedARM": 4202,
    "CooperativeMatrixLayoutColumnBlockedInterleavedARM": 4203,
}
_KINDS: dict[str, Kind] = {"Load": "load", "Store": "store", "InterlockedAccumulate": "atomic"}


def matrix_type(lo: Lowering, name: Foreign) -> Type | None:
    if name.name == "__builtin_LinAlgMatrix":
        return UNKNOWN_MATRIX
    if name.arguments is None:
        return S32 if name.name in _VULKAN_ENUMERATIONS else None
    given = types.padded(name.arguments, 5)
    if name.name == "WorkgroupSpirvPointer" and isinstance(given[0], Type):
        return Pointer(given[0])
    if name.name == "CooperativeMatrix" or name.name in _VULKAN_USES:
        return vulkan_matrix([*given[:4], given[4] or integer(_VULKAN_USES.get(name.name, -1))])
    component, rows, columns, use, scope = map(types.number, given)
    if name.name != "Matrix" or scope == Scope.LANE:
        return None
    if component not in COMPONENTS or rows is None or columns is None or use not in USES or scope not in (1, 2):
        return UNKNOWN_MATRIX
    return Matrix(COMPONENTS[component], Scope(scope), rows, columns, USES[use], "linalg")


def vulkan_matrix(given: list[TemplateArgument | None], *, flexible: bool = False) -> Type:
    """Of a component type, a scope, rows, columns and a use."""
    component, (scope, rows, columns, use) = given[0], map(types.number, given[1:])
    if not isinstance(component, Scalar) or scope not in VULKAN_SCOPES or not rows or not columns or use not in USES:
        return UNKNOWN_MATRIX
    defaults = build.defaults_of(*[each.expr for each in given if isinstance(each, Value)])
    return Matrix(component, VULKAN_SCOPES[scope], rows, columns, USES[use], flexible=flexible, defaults=defaults)


def template_arguments(matrix: Matrix) -> tuple[TemplateArgument, ...]:
    use = list(Use).index(matrix.use or Use.ACCUMULATOR)
    if matrix.family == "linalg":
        return tuple(
            map(integer, (COMPONENT_NUMBERS[matrix.component], matrix.rows, matrix.columns, use, matrix.scope.value))
        )
    scope = 2 if matrix.scope is Scope.WORKGROUP else 3
    return matrix.component, *map(integer, (scope, matrix.rows, matrix.columns, use))


def enumerator(name: Foreign) -> Value | None:
    if name.name in _VULKAN_CONSTANTS:
        return integer(_VULKAN_CONSTANTS[name.name])
    return opaque(S32, "a memory operand") if name.name.startswith("MemoryAccess") else None


def call(lo: Lowering, call: Call) -> Operand | None:
    owner = tiles.owner_type(lo, call)
    if isinstance(owner, Matrix) or owner == UNKNOWN_MATRIX:
        return _method(lo, call, owner)
    if call.name.startswith("__builtin_LinAlg_"):
        raise Unreadable(f"`{call.name}`, which is private to the compiler's header")
    if call.name == "GetGroupSharedAddress" and call.arguments:
        return pointers.address_of(lo, call.arguments[0])
    if call.name == "AccumulatorLayout":
        return opaque(S32, "the device's layout of accumulators")
    if call.name in ("cooperativeMatrixMultiplyAdd", "cooperativeMatrixSaturatingMultiplyAdd"):
        operands = values(lo, call, 3)[:3]
        return matrices.multiply_add(lo, call.site, operands, operands[2].type, saturating="Saturating" in call.name)
    if call.name == "Multiply" and call.arguments and not isinstance(call.arguments[0].type, handles.Handle):
        return _multiply(lo, call)
    return None


def _method(lo: Lowering, call: Call, matrix: Type) -> Operand | None:
    name = call.name.removeprefix("Coherent")
    if name in _KINDS:
        is_vulkan = matrix.family != "linalg" if isinstance(matrix, Matrix) else len(call.arguments) < 4
        return (_vulkan_move if is_vulkan else _move)(lo, call, _KINDS[name], matrix)
    if name in ("Length", "GetLength"):
        return tiles.length(matrix)
    if not isinstance(matrix, Matrix):
        if name in ("Get", "Set", "GetCoordinate"):
            return tiles.share(lo, call, lo.language.vector(U32, 2) if name == "GetCoordinate" else Unknown(""))
        return opaque(matrix, HOLDER, *values(lo, call))
    if name in ("Get", "Set", "GetCoordinate"):
        return _element(lo, call, matrix)
    if name == "Splat":
        return _splat(lo, call, matrix)
    if name == "MultiplyAccumulate":
        factors = values(lo, call, 2)[:2]
        return tiles.change(
            lo, call, lambda: matrices.multiply_add(lo, call.site, [*factors, tiles.itself(lo, call)], matrix)
        )
    if name == "Accumulate" and call.arguments and isinstance(call.arguments[0].type, Matrix):
        addend = _converted(lo, call, value_at(lo, call, 0), matrix)
        return tiles.change(
            lo, call, lambda: matrices.computed(Maths("+", matrix.component), matrix, tiles.itself(lo, call), addend)
        )
    if name == "negate":
        return matrices.componentwise(lo, call.site, tiles.itself(lo, call), operator="negate")
    return _cast(lo, call, matrix) if name in ("Cast", "cast") else None


def _element(lo: Lowering, call: Call, matrix: Matrix) -> Value:
    """`Set` takes the index first in Direct3D, and the value first in Vulkan."""
    at = int(call.name == "Set" and matrix.family != "linalg")
    index = value_at(lo, call, at, U32)
    if call.name == "GetCoordinate":
        return matrices.coordinate(matrix, index, lo.language.vector(U32, 2))
    place = projections.element(lo, call.receiver or tiles.itself(lo, call), index, call.site, call.site)
    if call.name == "Get":
        return Value(build.hidden(places.load(lo, place, call.site).expr, place.type, HOLDER, varying=True), place.type)
    places.store(lo, place, value_at(lo, call, 1 - at, matrix.component), call.site)
    return NOTHING


def _splat(lo: Lowering, call: Call, matrix: Matrix) -> Value:
    value, operation = value_at(lo, call, 0), MatrixOp("fill", (), matrix)
    if matrix.family != "linalg":
        return matrices.perform(lo, call.site, operation, value, function=Filled())
    matrices.perform(lo, call.site, operation)
    first = Value(build.computed(AcrossLanes("first", matrix.component), value.type, value.expr), value.type)
    return matrices.computed(Filled(), matrix, value if isinstance(value.expr, Const) else first)


def _component(matrix: Type) -> Type:
    return matrix.component if isinstance(matrix, Matrix) else Unknown("")


def _cast(lo: Lowering, call: Call, matrix: Matrix) -> Value:
    component, use, transposes = types.padded(call.template, 3)
    component = COMPONENTS.get(types.number(component), component)
    if not isinstance(component, Scalar):
        return matrices.contents(UNKNOWN_MATRIX)
    result = replace(matrix, component=component, use=USES.get(types.number(use), matrix.use))
    if transposed := bool(types.number(transposes)):
        result = replace(result, rows=matrix.columns, columns=matrix.rows)
    return _converted(lo, call, tiles.itself(lo, call), result, transposed=transposed)


def _converted(lo: Lowering, call: Call, value: Value, result: Matrix, *, transposed: bool = False) -> Value:
    source = value.type
    assert isinstance(source, Matrix)
    operation = MatrixOp("convert", (source,), result, use_changes=ANY_USE_CHANGE)
    operation = MatrixOp("transpose", (source,), result) if transposed else operation
    if source.family == "linalg":
        value = Value(weights.nearest(value, source.component, result.component), source)
    return matrices.perform(lo, call.site, operation, value, function=Recast(source, transposed))


def _multiply(lo: Lowering, call: Call) -> Value:
    a, b, *_ = values(lo, call, 2)
    if not isinstance(a.type, Matrix) or not isinstance(b.type, Matrix):
        return opaque(UNKNOWN_MATRIX, HOLDER, a, b)
    component = COMPONENTS.get(types.number(types.padded(call.template, 1)[0]), a.type.component)
    result = replace(a.type, component=component, columns=b.type.columns, use=Use.ACCUMULATOR)
    return matrices.multiply_add(lo, call.site, [a, b], result)


def _move(lo: Lowering, call: Call, kind: Kind, matrix: Type) -> Value | None:
    """A buffer is addressed in bytes, and shared memory in the matrix's components."""
    call.need(4)
    layout, start = constant_at(lo, call, 3), tiles.first_element(lo, call.arguments[0], call.nodes[0])
    if layout not in (0, 1, None):
        found = f"`{handles.LAYOUTS[layout]}`" if layout in range(len(handles.LAYOUTS)) else str(layout)
        lo.operation(lo.site(call.nodes[3]), ForbiddenLayout(found, "`RowMajor` or `ColMajor` at wave and group scope"))
    if start is None:
        return None
    is_shared = start.region is not None and start.region.space is Space.SHARED
    element = scalar_of(start.type)
    # Integers may hold any component.
    if is_shared and isinstance(matrix, Matrix) and element and element.kind == "float" and element != matrix.component:
        lo.operation(lo.site(call.nodes[0]), HeldAs(matrix, element))
    unit = _component(matrix).size * 8 if is_shared else 8
    # The proposal asks for both 64 and 128 bytes of an accumulation in a buffer.
    alignment = Alignment(64 if kind == "atomic" and not is_shared else 128, "Direct3D")
    return tiles.move(lo, call, kind, matrix, start, layout, Addressing(unit, alignment, Alignment(16, "Direct3D")))


def _vulkan_move(lo: Lowering, call: Call, kind: Kind, matrix: Type) -> Value | None:
    """The offset and the stride count the memory's own elements. Memory operands may come before the layout."""
    call.need(2)
    layouts = [argument for argument in call.template or () if isinstance(argument, Value)]
    layout = types.number(layouts[-1]) if layouts else None
    start = tiles.first_element(lo, call.arguments[0], call.nodes[0])
    if start is None:
        return None
    return tiles.move(lo, call, kind, matrix, start, layout, tiles.vulkan(matrix, layout, start.type.size * 8))
