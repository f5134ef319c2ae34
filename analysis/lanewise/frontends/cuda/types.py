"""The types that CUDA's headers and the standard library declare."""

import re

from lanewise.frontends.cfamily.library import traits
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values.operands import Special, Value
from lanewise.ir import build, types
from lanewise.ir.build import ONE
from lanewise.ir.layout import lay_out
from lanewise.ir.types import BF16, E4M3, E5M2, F16, S32, S64, U32, U64, VOID, Field, Record, Scalar, Type, Vector

DIM3 = Record("dim3", tuple([Field(axis, U32, 4 * number) for number, axis in enumerate("xyz")]), 12, 4)

_LAUNCH_FIELDS: dict[str, Type] = {
    "gridDim": DIM3,
    "blockDim": DIM3,
    "dynamicSmemBytes": U64,
    "stream": U64,
    "attrs": types.Pointer(VOID),
    "numAttrs": U32,
}
LAUNCH_CONFIGURATION = Record("cudaLaunchConfig_t", *lay_out((name, type, 1) for name, type in _LAUNCH_FIELDS.items()))

_INTEGERS = (types.S8, types.S16, S32, S64, types.U8, types.U16, U32, U64)
_COMPONENTS = {
    **dict(zip(("char", "short", "int", "long", "uchar", "ushort", "uint", "ulong"), _INTEGERS, strict=True)),
    "longlong": S64,
    "ulonglong": U64,
    "float": types.F32,
    "double": types.F64,
}
_SMALL_FLOATS = {
    **dict.fromkeys(("half", "__half", "nv_half", "__nv_half"), F16),
    **dict.fromkeys(("nv_bfloat16", "__nv_bfloat16"), BF16),
}
_WITH_RAW_FORM = "__half", "__nv_half", "__nv_bfloat16"
_HANDLE = re.compile(r"curand(State|Direction)\w*|cuda\w+_t|cuda(Extent|PitchedPtr|\w+Handle)|CU(tex|surf)\w+")
# Bits, of a whole group where several are packed.
_NARROW_FLOATS = {"fp8_e8m0": 8, "fp6_e2m3": 8, "fp6_e3m2": 8, "fp4_e2m1": 8, "fp4x2_e2m1": 8, "fp4x4_e2m1": 16}
_PRIVATE_LIBRARY = re.compile(r"((cuda::)?std|thrust|glm|Eigen|c10)::")
_SYNCHRONIZING = re.compile(r"atomic|barrier|latch|semaphore|mutex|is_\w+|conditional|enable_if")


def vector(element: Scalar, count: int) -> Vector:
    size = element.size * count
    return Vector(element, count, size, element.size if count == 3 else min(size, 16))


def _record(name: str, **fields: Type) -> Record:
    """Aligned to its size."""
    members = [(field, type, 1) for field, type in fields.items()]
    return Record(name, *lay_out(members, alignment=sum(type.size for type in fields.values())))


def is_private_library(path: str) -> bool:
    """A name from a library of arithmetic and containers, which knows nothing of threads or shared memory."""
    return _PRIVATE_LIBRARY.match(path) is not None and _SYNCHRONIZING.search(path) is None


PLAIN: dict[str, Type] = {
    **_COMPONENTS,
    **_SMALL_FLOATS,
    **{f"{name}{count}": vector(type, count) for name, type in _COMPONENTS.items() for count in (1, 2, 3, 4)},
    **{f"{name}2": vector(type, 2) for name, type in _SMALL_FLOATS.items()},
    **{f"{type.kind}{type.bits}_t": type for type in _INTEGERS},
    **{f"__nv_fp8_{type.name}": type for type in (E4M3, E5M2)},
    **{f"__nv_fp8x{count}_{type.name}": vector(type, count) for type in (E4M3, E5M2) for count in (2, 4)},
    **dict.fromkeys(("size_t", "uintptr_t", "cudaTextureObject_t", "cudaSurfaceObject_t"), U64),
    **dict.fromkeys(("ptrdiff_t", "intptr_t", "ssize_t", "clock_t"), S64),
    **dict.fromkeys(("byte", "__nv_fp8_storage_t"), types.U8),
    **dict.fromkeys(("cuComplex", "cuFloatComplex", "cufftComplex"), vector(types.F32, 2)),
    "cuDoubleComplex": vector(types.F64, 2),
    "Half": F16,  # PyTorch's, whose headers are seldom at hand.
    "BFloat16": BF16,
    "Float8_e4m3fn": E4M3,
    "Float8_e5m2": E5M2,
    **{f"Float8_{name}": Scalar(name, "float", 8) for name in ("e4m3fnuz", "e5m2fnuz")},
    **{f"__nv_{name}_storage_t": types.U8 for name in ("fp4", "fp4x2", "fp6")},
    **{f"__nv_{name}_storage_t": types.U16 for name in ("fp8x2", "fp4x4", "fp6x2")},
    **{f"__nv_{name}_storage_t": U32 for name in ("fp8x4", "fp6x4")},
    **{f"__nv_{name}": Scalar(name.replace("fp8_", ""), "float", bits) for name, bits in _NARROW_FLOATS.items()},
    **dict.fromkeys(("__nv_fp8_interpretation_t", "__nv_saturation_t"), S32),
    **{f"{name}_raw": _record(f"{name}_raw", x=types.U16) for name in _WITH_RAW_FORM},
    **{f"{name}2_raw": _record(f"{name}2_raw", x=types.U16, y=types.U16) for name in _WITH_RAW_FORM},
    **{f"u_int{bits}_t": Scalar(f"u{bits}", "uint", bits) for bits in (8, 16, 32, 64)},
    "bool": types.BOOL,
    "dim3": DIM3,
    "cudaLaunchConfig_t": LAUNCH_CONFIGURATION,
    **traits.FLAGS,
}


def built_in(name: Foreign) -> Type | None:
    if name.arguments is None and name.name in PLAIN:
        return PLAIN[name.name]
    if _HANDLE.fullmatch(name.name):
        return Special(name.name)
    return traits.type_named(name)


def dim3(sizes: list[Value]) -> Value:
    """From up to three U32."""
    return Value(build.make([*[size.expr for size in sizes], ONE, ONE, ONE][:3]), DIM3)
