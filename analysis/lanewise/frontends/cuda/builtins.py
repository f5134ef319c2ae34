"""CUDA's built-in variables, and the functions of its runtime and of the standard library."""

import re

from lanewise.frontends.cfamily import calls, expressions, initializers, intrinsics
from lanewise.frontends.cfamily.intrinsics import Intrinsic, uncomputed, value_at, values
from lanewise.frontends.cfamily.language import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import operators, places, pointers, projections, storage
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
from lanewise.frontends.cuda import copies, groups, types, wmma
from lanewise.ir import build
from lanewise.ir.arithmetic import bounds
from lanewise.ir.build import ONE
from lanewise.ir.nodes import FLOAT, Const, Leave, Space
from lanewise.ir.types import BOOL, F32, S32, S64, U32, U64, VOID, Array, Pointer, Scalar, Scope, Type, Unknown

_INTEGERS = {
    "warpSize": integer(groups.WARP),
    **{name: integer(bounds(type)[1], type) for name, type in (("INT_MAX", S32), ("UINT_MAX", U32), ("SIZE_MAX", U64))},
    **{f"{type.kind.upper()}{type.bits}_MAX": integer(bounds(type)[1], type) for type in (S32, U32, S64, U64)},
    **dict.fromkeys(("INT_MIN", "INT32_MIN"), integer(bounds(S32)[0])),
    **{name: integer(number) for name, number in (wmma.CONSTANTS | copies.SCOPES).items()},
    "CHAR_BIT": integer(8),
}
_FLOATS = re.compile(r"(FLT|DBL|CUDART|M)_[A-Z0-9_]+|INFINITY|NAN|HUGE_VALF?")
_OPTIONS = re.compile(r"(cuda|__NV_|memory_order_)[A-Za-z]\w*")
_MATH = words(
    """sqrt rsqrt cbrt rcbrt exp exp2 exp10 expm1 log log2 log10 log1p logb pow sin cos tan asin acos atan atan2 sinh
    cosh tanh asinh acosh atanh sinpi cospi erf erfc erfinv erfcx normcdf normcdfinv lgamma tgamma hypot rhypot norm3d
    fabs fmin fmax fmod fma fdim fdivide remainder copysign ldexp scalbn nextafter nan nearbyint rint round trunc ceil
    floor saturate rcp erfcinv norm4d rnorm3d rnorm4d j0 j1 jn y0 y1 yn cyl_bessel_i0 cyl_bessel_i1 scalbln ilogb
    lerp tanh_approx"""
)
_PURE = re.compile(
    rf"__\w+|h?2?({'|'.join(_MATH)})f?|tex\w*([123]D|Cubemap)\w*|cuda[A-Z]\w+|surf[123]D\w+|curand\w*|cu(C|Conj)\w*|make_cu\w+"
)
_CONVERSION = re.compile(r"__\w+?(?:2|_as_)((?:u?(?:int|short|ll|longlong)|float|double|half|bfloat16)2?)(?:_r[nzud])?")
_ATOMIC = re.compile(r"(gpuA|a)tomic(Add|Sub|Mul|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)(_block|_system|NoReturn)?")
_HALF_TEST = re.compile(r"__h(b?(eq|ne|lt|le|gt|ge)u?2?|isnan|isinf)")


def variable(lo: Lowering, name: Foreign) -> Operand | None:
    if (found := groups.launch_vector(lo, name.name) or _INTEGERS.get(name.name)) is not None:
        return found
    if (answer := types.trait_value(name)) is not None:
        return integer(answer)
    owner = wmma.built_in_type(name.owner) if isinstance(name.owner, Foreign) else name.owner
    if isinstance(owner, wmma.Fragment):
        return wmma.member(owner, name.name)
    if name.name.endswith("f") and name.name[:-1] in _MATH:  # Others, such as `round`, may be a missing variable.
        return fixed(ONE, BuiltInFunction(name.path))
    if _FLOATS.fullmatch(name.name):
        return opaque(F32, FLOAT)
    return opaque(S32, f"`{name.name}`") if _OPTIONS.fullmatch(name.name) or "pipeline_role" in name.path else None


def call(lo: Lowering, made: Call) -> Operand | None:
    if made.receiver is not None:
        return _method(lo, made, made.receiver)
    name = made.name
    if made.path.endswith("thread_block::sync"):
        return groups.barrier(lo, made.node, Scope.WORKGROUP)
    if not made.arguments and "numeric_limits" in made.path:
        return _limit(made)
    if made.arguments and groups.is_group(made.arguments[0].type) and name in groups.GROUP_FUNCTIONS:
        return groups.GROUP_FUNCTIONS[name](lo, made)
    if made.path in ("cuda::ceil_div", "cuda::round_up"):
        return _rounded_up(lo, made)
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](lo, made)
    if (type := types.PLAIN.get(name.removeprefix("make_"))) is not None:
        return initializers.construct(lo, type, made.arguments, made.nodes, made.node)
    if _ATOMIC.fullmatch(name):
        pointer, *operands = values(lo, made, 1)
        place = pointers.dereference(lo, pointer)
        places.refuse_private(lo, place, made.site, f"`{name}`")
        return intrinsics.atomic(lo, made, place, *operands)
    if name.startswith(("__mbarrier", "mbarrier_", "__pipeline_arrive_on", "cp_async_bulk")) or (
        name == "init" and len(made.arguments) == 2
    ):
        return copies.not_modelled(lo, made, "`mbarrier`", synchronizes=True)
    if _PURE.fullmatch(name):
        return _pure(lo, made)
    return _in_library(lo, made, made.path) if types.is_private_library(made.path) else None


def _in_library(lo: Lowering, made: Call, path: str) -> Operand:
    """It has no threads and no shared memory of its own, so it reaches only what it is given."""
    result = calls.unknown(lo, made, anything=False)
    return Value(result.expr, Unknown(path))


def _limit(made: Call) -> Value:
    arguments = made.owner.arguments if isinstance(made.owner, Foreign) else None
    type = arguments[0] if arguments and isinstance(arguments[0], Scalar) else F32
    if type.kind == "float" or made.name not in ("min", "lowest", "max"):
        return opaque(type, "a limit of a type")
    return integer(bounds(type)[made.name == "max"], type)


def _method(lo: Lowering, made: Call, receiver: Operand) -> Operand | None:
    type = receiver.type
    if type in (copies.PIPELINE, copies.BLOCK_PIPELINE):
        return copies.pipeline_method(lo, made, receiver)
    if isinstance(type, Special) and groups.is_group(type):
        return groups.method(lo, made, type)
    if isinstance(type, Special) and type in copies.SYNCHRONIZERS.values():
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
    result: Type | None = None
    if match := _CONVERSION.fullmatch(made.name):
        name = match[1].replace("ll", "longlong").replace("bfloat", "nv_bfloat")
        result = types.PLAIN[name]
    elif _HALF_TEST.fullmatch(made.name) and (made.name.startswith("__hb") or not made.name.endswith("2")):
        result = BOOL
    elif made.template and isinstance(made.template[0], Type):
        result = made.template[0]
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
    ends = [storage.pin(lo, argument) for argument in made.arguments[:2]]
    old = [places.load(lo, end, lo.site(node)) for end, node in zip(ends, made.nodes, strict=False)]
    old = [Value(storage.snapshot(lo, value.expr, value.type), value.type, value.region, value.target) for value in old]
    for end, value, node in zip(ends, reversed(old), made.nodes, strict=False):
        places.store(lo, end, value, lo.site(node))
    return NOTHING


def _first(lo: Lowering, made: Call) -> Operand:
    made.need(1)
    return made.arguments[0]


def _bit_number(operator: str, sign: str, start: int, type: Scalar) -> Intrinsic:
    """`start`, plus or minus the number of a bit."""

    def lower(lo: Lowering, made: Call) -> Value:
        bit = build.convert(build.unary(operator, type, value_at(lo, made, 0, type).expr), type, S32)
        return Value(build.binary(sign, S32, Const(start), bit), S32)

    return lower


def _reversed_bits(type: Scalar) -> Intrinsic:
    return lambda lo, made: Value(build.unary("reverse_bits", type, value_at(lo, made, 0, type).expr), type)


def _high_product(type: Scalar, wide: Scalar) -> Intrinsic:
    def lower(lo: Lowering, made: Call) -> Value:
        left, right = (build.convert(value_at(lo, made, at, type).expr, type, wide) for at in (0, 1))
        high = build.binary(">>", wide, build.binary("*", wide, left, right), Const(type.bits))
        return Value(build.convert(high, wide, type), type)

    return lower


def _writes_results(lo: Lowering, made: Call) -> Value:
    """`sincosf(x, &s, &c)`: what follows the first argument is written through."""
    angle, *results = values(lo, made, 2)
    angle = storage.reusable(lo, angle)
    for pointer, node in zip(results, made.nodes[1:], strict=True):
        place = pointers.dereference(lo, pointer)
        places.store(lo, place, opaque(place.type, FLOAT, angle), lo.site(node))
    return opaque(angle.type, FLOAT, angle)


def _not_computed(*, varying: bool) -> Intrinsic:
    """For the stand-ins: a value of the first argument's type."""

    def lower(lo: Lowering, made: Call) -> Value:
        given = values(lo, made, 1)
        if varying:
            return opaque(given[0].type, "the result of a library's function", *given, varying=True)
        storage.discard(lo, given[0])
        return opaque(given[0].type, "the result of a library's function")

    return lower


def _rounded_up(lo: Lowering, made: Call) -> Value:
    size, step = (storage.reusable(lo, value) for value in values(lo, made, 2)[:2])
    last = operators.binary(lo, "-", operators.binary(lo, "+", size, step, made.site), integer(1), made.site)
    count = operators.binary(lo, "/", last, step, made.site)
    return count if made.name == "ceil_div" else operators.binary(lo, "*", count, step, made.site)


def _make_pair(lo: Lowering, made: Call) -> Operand:
    made.need(2)
    type = types.pair(made.arguments[0].type, made.arguments[1].type)
    return initializers.construct(lo, type, made.arguments, made.nodes, made.node)


def _exit(lo: Lowering, made: Call) -> Value:
    lo.out.append(Leave(lo.exit))
    return NOTHING


def _extreme(operator: str) -> Intrinsic:
    def lower(lo: Lowering, made: Call) -> Operand:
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
    **groups.FUNCTIONS,
    **copies.FUNCTIONS,
    **{f"{prefix}{name}": _extreme(name) for name in ("min", "max") for prefix in ("", "u", "ll", "ull")},
    **{name.upper(): _extreme(name) for name in ("min", "max")},  # As <sys/param.h> defines them.
    **dict.fromkeys(("abs", "labs", "llabs"), intrinsics.unary("abs")),
    **dict.fromkeys(("__mul24", "__umul24"), intrinsics.binary("*")),
    **dict.fromkeys(("__popc", "__popcll", "__builtin_popcount"), intrinsics.unary("popcount", S32)),
    "__umulhi": _high_product(U32, U64),
    "__mulhi": _high_product(S32, S64),
    **{
        name + suffix: _writes_results
        for name in ("sincos", "__sincos", "sincospi", "modf", "frexp")
        for suffix in ("", "f")
    },
    "__brev": _reversed_bits(U32),
    "__brevll": _reversed_bits(U64),
    "__builtin_ctz": _bit_number("lowest_bit", "+", 0, U32),
    "__ffs": _bit_number("lowest_bit", "+", 1, U32),
    "__ffsll": _bit_number("lowest_bit", "+", 1, U64),
    **dict.fromkeys(("__clz", "__builtin_clz"), _bit_number("highest_bit", "-", 31, U32)),
    "__clzll": _bit_number("highest_bit", "-", 63, U64),
    "clamp": intrinsics.clamp,
    **{name + suffix: function for name, function in intrinsics.FLOAT_FUNCTIONS.items() for suffix in ("", "f")},
    **{f"f{name}{suffix}": intrinsics.on_floats(name) for name in ("min", "max", "abs") for suffix in ("", "f")},
    **dict.fromkeys(("isnan", "isinf", "isfinite", "signbit"), uncomputed(BOOL)),
    **dict.fromkeys(
        [f"{long}{name}{suffix}" for long in ("l", "ll") for name in ("rint", "round") for suffix in ("", "f")],
        uncomputed(S64),
    ),
    **dict.fromkeys(("clock", "clock64"), lambda lo, made: opaque(S64, "the clock", varying=True)),
    **{f"__ld{cache}": _load for cache in ("g", "ca", "cg", "cs", "lu", "cv")},
    **{f"__st{cache}": _store for cache in ("wb", "cg", "cs", "wt")},
    **{f"__cvta_generic_to_{space}": lambda lo, made: value_at(lo, made, 0, U64) for space in ("shared", "global")},
    "__nvvm_get_smem_pointer": lambda lo, made: value_at(lo, made, 0, U32),
    "__cvta_shared_to_generic": lambda lo, made: value_at(lo, made, 0, Pointer(VOID)),
    **dict.fromkeys(("move", "forward", "__builtin_expect", "__builtin_assume_aligned"), _first),
    "swap": _swap,
    "make_pair": _make_pair,
    "__unknown_value": _not_computed(varying=True),
    "__same_value": _not_computed(varying=False),
    **dict.fromkeys(("assert", "__builtin_assume", "__assume"), intrinsics.assume),
    **dict.fromkeys(
        ("printf", "__nanosleep", "cudaGridDependencySynchronize", "__builtin_prefetch"), intrinsics.ignore
    ),
    **dict.fromkeys(("exit", "abort", "__trap", "__builtin_unreachable"), _exit),
}
