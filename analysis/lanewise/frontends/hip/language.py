"""Where HIP differs from CUDA."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.config.settings import Settings
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call, Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.frontends.cuda import stand_ins
from lanewise.frontends.cuda.language import Cuda
from lanewise.frontends.hip import assembly, builtins, devices, products, rocwmma, runtime, types, vectors
from lanewise.frontends.hip.architectures import DEVICE_MACROS, Architecture
from lanewise.frontends.instancing.instances import Instance
from lanewise.hardware.amd import WAVES
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import Type
from lanewise.source.spans import SourceFile

DIALECT = Dialect(
    workgroup_barrier="__syncthreads();",
    subgroup_barrier="__builtin_amdgcn_wave_barrier();",
    subgroup_noun="wave",
    api="hip",
    shuffles_wrap=True,
    runs_in_step=True,
)


class Hip(Cuda):
    name = "hip"
    respellings: ClassVar = {**Cuda.respellings, "__attribute__": vectors.respell_attribute}
    macros: ClassVar = {name: value for name, value in Cuda.macros.items() if not re.search("CUDA|NVCC", name)}
    built_in_headers = re.compile(
        r"(hip|hipcub|hipblas|hipblaslt|hiprand|hipfft|hipsparse|rocwmma|rocblas|rocrand|rocprim|rccl)/[\w/.-]+"
        r"|(torch|ATen|c10|THH|thrust|cub)/[\w/.]+"
    )
    expressions: ClassVar = {**Cuda.expressions, "gnu_asm_expression": assembly.lower}
    device_macros = DEVICE_MACROS
    bears_misalignment = True
    can_be_compiled = False

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    def fresh(self) -> Self:
        return type(self)(self.architecture)

    def predefined(self, settings: Settings) -> Mapping[str, str]:
        return self.macros | runtime.MACROS | self.architecture.macros(on_host=self.on_host)

    def subgroup_sizes(self, settings: Settings) -> tuple[int, tuple[int, ...]]:
        wave = self.architecture.wave
        return wave, WAVES if self.architecture.is_wave_open else (wave,)

    def built_in_header(self, name: str) -> Sequence[SourceFile] | None:
        if name.startswith("rocwmma/"):
            return (rocwmma.header(),)
        if name.startswith("hipcub/"):
            return *stand_ins.standing_in_for("cub/"), runtime.HIPCUB
        return super().built_in_header(name)

    def lowered(self, instance: Instance, lo: Lowering) -> Program | None:
        if (program := super().lowered(instance, lo)) is not None:
            program.dialect, program.opted_in = DIALECT, None  # A launch need not ask for its shared memory.
        return program

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        if name.name == "fragment":
            return rocwmma.fragment(name, self.architecture)
        return types.built_in(name) or super().builtin_type(lo, name, node)

    def attributed(self, lo: Lowering, type: Type, node: Node) -> Type:
        return vectors.attributed(lo, type, node)

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        if name.path.endswith("string::npos"):
            return devices.NOT_FOUND
        return super().builtin_value(lo, runtime.as_in_cuda(name), node)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        own = (
            rocwmma.call(lo, call)
            or runtime.launch(lo, call)
            or devices.find_in_name(lo, call, self.architecture)
            or products.call(lo, call, self.architecture)
            or builtins.call(lo, call, self.architecture)
        )
        return own or super().builtin_call(lo, replace(call, name=runtime.in_cuda(call.name)))

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        return devices.name_variable(lo, declared) or super().variable(lo, declared)

    def skips(self, lo: Lowering, statement: Node) -> bool:
        return super().skips(lo, statement) and runtime.LAUNCHERS.isdisjoint(lo.document.tokens(statement))

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        return vectors.cast(type, arguments) or super().construct(lo, type, arguments, node)

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        return devices.property_of(operand, name, self.architecture) or super().member(lo, operand, name, node)
