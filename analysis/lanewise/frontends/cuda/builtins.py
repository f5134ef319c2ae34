"""CUDA's built-in variables, and the functions of its runtime and of the standard library."""

import re

from lanewise.frontends.cfamily.library import between_lanes, intrinsics, limits, traits
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, uncomputed, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, operators, places, pointers, projections, storage
from lanewise.frontends.cfamily.values.operands import (
    NOTHING,
    BuiltInFunction,
    Operand,
    Special,
    Value,
    fixed,
    integer,
    opaque,
)
from lanewise.frontends.cfamily.walkers import calls, expressions, initializers
from lanewise.frontends.cuda import (
    barriers,
    casts,
    clusters,
    copies,
    floats,
    groups,
    integers,
    stages,
    tensor_maps,
    types,
    warps,
    wmma,
)
from lanewise.ir.build import ONE
from lanewise.ir.nodes import CLOCK, FLOAT, Leave, Space
from lanewise.ir.types import F32, S32, S64, U32, U64, VOID, Array, Pointer, Scalar, Scope, Type, Unknown

_CONSTANTS = {
    **limits.CONSTANTS,
    **{
        name: integer(number)
        for name, number in (wmma.CONSTANTS | copies.SCOPES | casts.CONSTANTS | tensor_maps.CONSTANTS).items()
    },
}
_FLOATS = re.compile(r"(FLT|DBL|CUDART|M)_[A-Z0-9_]+")
_OPTIONS = re.compile(r"(cuda|__NV_|memory_order_)[A-Za-z]\w*")
_MATH = {
    *floats.FUNCTIONS,
    *words(
        """logb erfinv erfcx normcdfinv lgamma tgamma norm3d remainder nan erfcinv norm4d rnorm3d rnorm4d j0 j1 jn y0 y1
        yn cyl_bessel_i0 cyl_bessel_i1 scalbln ilogb lerp"""
    ),
}
_PURE = re.compile(
    rf"__\w+|h?2?({'|'.join(_MATH)})f?|tex\w*([123]D|Cubemap)\w*|cuda[A-Z]\w+|surf[123]D\w+|curand\w*|cu(C|Conj)\w*|make_cu\w+"
)
_OF_LIBRARY = "the result of a library's function"
_ATOMIC = re.compile(r"(gpuA|a)tomic(Add|Sub|Mul|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)(_block|_system|NoReturn)?")


def variable(lo: Lowering, name: Foreign) -> Operand | None:
    if name.name == "warpSize":
        return integer(lo.subgroup_size)
    if (
        found := warps.launch_vector(lo, name.name)
        or _CONSTANTS.get(name.name)
        or barriers.tag(name)
        or stages.role(name)
    ) is not None:
        return found
    if (answer := traits.value_named(name)) is not None:
        return integer(answer)
    owner = wmma.built_in_type(name.owner) if isinstance(name.owner, Foreign) else name.owner
    if isinstance(owner, wmma.Fragment):
        return wmma.member(lo, owner, name.name)
    if name.name.endswith("f") and name.name[:-1] in _MATH:  # Others, such as `round`, may be a missing variable.
        return fixed(ONE, BuiltInFunction(name.path))
    if _FLOATS.fullmatch(name.name):
        return opaque(F32, FLOAT)
    return opaque(S32, f"`{name.name}`") if _OPTIONS.fullmatch(name.name) else None


def call(lo: Lowering, made: Call) -> Operand | None:
    if made.receiver is not None:
        return _method(lo, made, made.receiver)
    name = made.name
    if made.path.endswith("thread_block::sync"):
        return warps.barrier(lo, made.site, Scope.WORKGROUP)
    if not made.arguments and "numeric_limits" in made.path:
        return limits.numeric_limit(made.owner, name)
    if made.arguments and groups.is_group(made.arguments[0].type) and name in groups.GROUP_FUNCTIONS:
        return groups.GROUP_FUNCTIONS[name](lo, made)
    if made.path in ("cuda::ceil_div", "cuda::round_up"):
        return _rounded_up(lo, made)
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](lo, made)
    if function := floats.function(name) or casts.function(name) or integers.function(name):
        return function(lo, made)
    if (type := types.PLAIN.get(name.removeprefix("make_"))) is not None:
        return initializers.construct(lo, type, made.arguments, made.nodes, made.node)
    if _ATOMIC.fullmatch(name):
        return atomic(lo, made)
    if not lo.is_host and (result := barriers.function(lo, made)):
        return result
    if name.startswith(("__mbarrier", "mbarrier_", "cp_async_bulk")) or (name == "init" and len(made.arguments) == 2):
        return copies.not_modelled(lo, made, f"this form of `{name}`", synchronizes=True)
    if _PURE.fullmatch(name):
        return _pure(lo, made)
    return _in_library(lo, made, made.path) if types.is_private_library(made.path) else None


def atomic(lo: Lowering, made: Call) -> Value:
    pointer, *operands = values(lo, made, 1)
    place = pointers.dereference(lo, pointer)
    places.refuse_private(lo, place, made.site, f"`{made.name}`")
    return between_lanes.atomic(lo, made, place, *operands)


def has_exact_overload(made: Call) -> bool:
    is_maths = made.name in ("min", "max", "abs") or made.name in floats.FUNCTIONS
    return is_maths and all(isinstance(each.type, Scalar) and each.type.bits >= 32 for each in made.arguments)


def _in_library(lo: Lowering, made: Call, path: str) -> Operand:
    """It has no threads and no shared memory of its own, so it reaches only what it is given."""
    result = calls.unknown(lo, made, anything=False)
    return Value(result.expr, Unknown(path))


def _method(lo: Lowering, made: Call, receiver: Operand) -> Operand | None:
    type = receiver.type
    if type is stages.PIPELINE:
        return stages.method(lo, made, receiver)
    if type == copies.PIPELINE:
        return copies.pipeline_method(lo, made, receiver)
    if isinstance(type, Special) and groups.is_group(type):
        return groups.method(lo, made, type)
    if type == barriers.BARRIER and (result := barriers.method(lo, made, receiver)):
        return result
    if isinstance(type, Special) and type in (copies.SHARED_PIPELINE, barriers.BARRIER):
        return copies.not_modelled(lo, made, f"a block's `{type.name}`", synchronizes=True)
    if isinstance(type, Special) and type.name in groups.FUNCTORS and made.name == "operator()":
        return intrinsics.binary(groups.FUNCTORS[type.name])(lo, made)
    if isinstance(type, Array) and made.name in ("size", "data") and type.count is not None:
        return integer(type.count, U64) if made.name == "size" else pointers.decay(lo, receiver, type)
    # The pointer that a tensor library hands out lets a kernel's template arguments be deduced.
    if lo.is_host and made.name.endswith("data_ptr") and made.template and isinstance(made.template[0], Type):
        return opaque(Pointer(made.template[0]), "a pointer", varying=True)
    return (
        _in_library(lo, made, type.name) if isinstance(type, Unknown) and types.is_private_library(type.name) else None
    )


def _pure(lo: Lowering, made: Call) -> Operand:
    """Arithmetic that we do not compute, and textures."""
    result = made.template[0] if made.template and isinstance(made.template[0], Type) else None
    if any(isinstance(argument.type, (Pointer, Array)) for argument in made.arguments):
        return calls.unknown(lo, made, anything=False)
    if made.name.startswith(("tex", "surf", "curand")):
        return opaque(result or F32, "loaded data", *values(lo, made), varying=True)
    return uncomputed(result)(lo, made)


def _in_global(lo: Lowering, made: Call) -> Operand:
    place = pointers.dereference(lo, value_at(lo, made, 0))
    return places.demanding(lo, place, Space.GLOBAL, made.site, f"`{made.name}`")


def _load(lo: Lowering, made: Call) -> Value:
    return places.load(lo, _in_global(lo, made), made.site)


def _store(lo: Lowering, made: Call) -> Value:
    place = _in_global(lo, made)
    places.store(lo, place, value_at(lo, made, 1, place.type), made.site)
    return NOTHING


def _swap(lo: Lowering, made: Call) -> Value:
    made.need(2)
    ends = [storage.pin(lo, places.chosen(lo, argument)) for argument in made.arguments[:2]]
    old = [places.contents(lo, end, lo.site(node)) for end, node in zip(ends, made.nodes, strict=False)]
    old = [Value(storage.snapshot(lo, value.expr, value.type), value.type, value.region, value.target) for value in old]
    for end, value, node in zip(ends, reversed(old), made.nodes, strict=False):
        places.store(lo, end, value, lo.site(node))
    return NOTHING


def _magnitude(lo: Lowering, made: Call) -> Operand:
    if made.arguments and isinstance(type := made.arguments[0].type, Scalar):
        made.arguments[0] = value_at(lo, made, 0, conversions.promoted(type))
    return intrinsics.unary("abs")(lo, made)


def _first(lo: Lowering, made: Call) -> Operand:
    made.need(1)
    return made.arguments[0]


def _unknown_value(lo: Lowering, made: Call) -> Value:
    """For the stand-ins: a value of the first argument's type."""
    given = values(lo, made, 1)
    return opaque(given[0].type, _OF_LIBRARY, *given, varying=True)


def _obscured(lo: Lowering, made: Call) -> Value:
    """For the stand-ins: the first argument. The quick run sees only that it follows from the others, or is uniform."""
    value, *sources = values(lo, made, 1)
    return storage.obscured(lo, value, _OF_LIBRARY, *sources, varying=bool(sources))


def _rounded_up(lo: Lowering, made: Call) -> Value:
    size, step = (storage.reusable(lo, value) for value in values(lo, made, 2)[:2])
    last = operators.binary(lo, "-", operators.binary(lo, "+", size, step, made.site), integer(1), made.site)
    count = operators.binary(lo, "/", last, step, made.site)
    return count if made.name == "ceil_div" else operators.binary(lo, "*", count, step, made.site)


def _make_pair(lo: Lowering, made: Call) -> Operand:
    made.need(2)
    type = traits.pair(made.arguments[0].type, made.arguments[1].type)
    return initializers.construct(lo, type, made.arguments, made.nodes, made.node)


def _exit(lo: Lowering, made: Call) -> Value:
    storage.halt(lo, f"it calls `{made.name}`", made.site)
    lo.out.append(Leave(lo.exit))
    return NOTHING


def _extreme(operator: str, type: Scalar | None = None) -> Intrinsic:
    def lower(lo: Lowering, made: Call) -> Operand:
        common = made.template[0] if made.template and isinstance(made.template[0], Scalar) else type
        if common is not None and (type is not None or len(made.arguments) > 1):
            made.arguments = [value_at(lo, made, number, common) for number in range(len(made.arguments))]
        if len(made.nodes) == 1 and made.nodes[0].type == "initializer_list":
            made.arguments, made.nodes = expressions.arguments(lo, made.nodes[0])
        elif len(made.nodes) == 1 and isinstance(listed := made.arguments[0].type, Array) and listed.count:
            indices = (integer(number, S32) for number in range(listed.count))
            made.arguments = [projections.element(lo, made.arguments[0], at, made.site, made.site) for at in indices]
            made.nodes = made.nodes * listed.count
        if len(made.nodes) == 1:
            return value_at(lo, made, 0)
        return intrinsics.binary(operator)(lo, made)

    return lower


_FUNCTIONS: dict[str, Intrinsic] = {
    **wmma.FUNCTIONS,
    **warps.FUNCTIONS,
    **groups.FUNCTIONS,
    **copies.FUNCTIONS,
    **clusters.FUNCTIONS,
    **{
        prefix + name: _extreme(name, type)
        for name in ("min", "max")
        for prefix, type in (("", None), ("u", U32), ("ll", S64), ("ull", U64))
    },
    **{name.upper(): _extreme(name) for name in ("min", "max")},  # As <sys/param.h> defines them.
    **dict.fromkeys(("abs", "labs", "llabs"), _magnitude),
    "clamp": intrinsics.clamp,
    **dict.fromkeys(("clock", "clock64"), lambda lo, made: opaque(S64, CLOCK, varying=True)),
    **{f"__ld{cache}": _load for cache in ("g", "ca", "cg", "cs", "lu", "cv")},
    **{f"__st{cache}": _store for cache in ("wb", "cg", "cs", "wt")},
    **{f"__cvta_generic_to_{space}": lambda lo, made: value_at(lo, made, 0, U64) for space in ("shared", "global")},
    "__nvvm_get_smem_pointer": lambda lo, made: value_at(lo, made, 0, U32),
    "__cvta_shared_to_generic": lambda lo, made: value_at(lo, made, 0, Pointer(VOID)),
    **dict.fromkeys(("move", "forward", "__builtin_expect", "__builtin_assume_aligned"), _first),
    "swap": _swap,
    "make_pair": _make_pair,
    "__unknown_value": _unknown_value,
    "__obscured": _obscured,
    **dict.fromkeys(("assert", "__builtin_assume", "__assume"), intrinsics.assume),
    **dict.fromkeys(
        ("printf", "__nanosleep", "cudaGridDependencySynchronize", "__builtin_prefetch"), intrinsics.ignore
    ),
    **dict.fromkeys(("exit", "abort", "__trap", "__builtin_unreachable"), _exit),
}
