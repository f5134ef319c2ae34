"""HIP's runtime, which is CUDA's under other names, and the macros of its headers."""

import re

from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda import launches
from lanewise.source.spans import SourceFile

_EXTENDED_LAUNCH = "hipExtLaunchKernelGGL"
_FIRST_ARGUMENT = 8  # After the kernel, its sizes, a stream, two events and flags.
LAUNCHERS = frozenset({_EXTENDED_LAUNCH, *[name.replace("cuda", "hip") for name in launches.LAUNCHERS]})
HIPCUB = SourceFile("<hipcub.h>", "namespace hipcub = cub;\n")

_COORDINATES = {"ThreadIdx": "threadIdx", "BlockIdx": "blockIdx", "BlockDim": "blockDim", "GridDim": "gridDim"}
_ORDERS = "RELAXED", "CONSUME", "ACQUIRE", "RELEASE", "ACQ_REL", "SEQ_CST"
_SCOPES = "SINGLETHREAD", "WAVEFRONT", "WORKGROUP", "AGENT", "SYSTEM"
MACROS = {
    **dict.fromkeys(("__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__clang__"), "1"),
    "HIP_VERSION_MAJOR": "7",
    "HIP_VERSION_MINOR": "0",
    "HIP_VERSION": "70000000",
    "hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...)": "kernel<<<grid, block, shared>>>(__VA_ARGS__)",
    "HIP_KERNEL_NAME(...)": "__VA_ARGS__",
    "HIP_SYMBOL(name)": "name",
    "HIP_DYNAMIC_SHARED(type, name)": "extern __shared__ type name[];",
    "__builtin_bit_cast(type, ...)": "__builtin_bit_cast<type>(__VA_ARGS__)",
    "__builtin_convertvector(vector, ...)": "__builtin_convertvector<__VA_ARGS__>(vector)",
    **{f"hip{name}_{axis}": f"{ours}.{axis}" for name, ours in _COORDINATES.items() for axis in "xyz"},
    **{f"__ATOMIC_{name}": str(number) for number, name in enumerate(_ORDERS)},
    **{f"__HIP_MEMORY_SCOPE_{name}": str(number) for number, name in enumerate(_SCOPES, 1)},
}


def in_cuda(name: str) -> str:
    """`cudaMalloc` for `hipMalloc`."""
    return re.sub(r"^hip(?=[A-Z])", "cuda", name).replace("hiprand", "curand")


def as_in_cuda(name: Foreign) -> Foreign:
    return name if (other := in_cuda(name.path)) == name.path else replace(name, path=other)


def launch(lo: Lowering, call: Call) -> Value | None:
    if call.name != _EXTENDED_LAUNCH or not lo.is_host:
        return None
    call.need(_FIRST_ARGUMENT)
    given = Call(call.name, call.node, call.site, call.arguments[_FIRST_ARGUMENT:], call.nodes[_FIRST_ARGUMENT:])
    return launches.launch_with(lo, call, (1, 2, 3), given)
