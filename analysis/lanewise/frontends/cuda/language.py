"""CUDA as the shared lowering sees it."""

import re
from typing import ClassVar

import tree_sitter_cuda
from tree_sitter import Node

from lanewise.frontends.cfamily import conversions, inlining, places, variables
from lanewise.frontends.cfamily.language import Call, Declared, Language
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Function, TemplateArgument
from lanewise.frontends.cfamily.state import Lowering, Unit
from lanewise.frontends.cfamily.values import Operand, Special, Value, integer
from lanewise.frontends.cuda import builtins, copies, groups, host, kernels, ptx, types, wmma
from lanewise.frontends.cuda.builder import Builder
from lanewise.frontends.cuda.respellings import RESPELLINGS
from lanewise.frontends.parsing.document import parser_for
from lanewise.ir.nodes import Space
from lanewise.ir.program import Program
from lanewise.ir.types import F64, S32, U32, Array, Pointer, Scalar, Type, Vector


class Cuda(Language):
    name = "cuda"
    parser = parser_for(tree_sitter_cuda.language())
    respellings = RESPELLINGS
    macros: ClassVar = {
        "__CUDACC__": "1",
        "__NVCC__": "1",
        "__CUDA_ARCH_LIST__": "900",
        **dict.fromkeys(("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"), '""'),
        "__linux__": "1",
        "__x86_64__": "1",
        "__CUDA_ARCH__": "900",
        "__CUDACC_VER_MAJOR__": "13",
        "__CUDACC_VER_MINOR__": "0",
        "CUDA_VERSION": "13000",
        "CUDART_VERSION": "13000",
        "__cplusplus": "201703L",
    }
    built_in_headers = re.compile(
        r"(cuda|cuda_(runtime|fp\d+|bf16|pipeline|awbarrier|profiler|device|texture)\w*|mma|cooperative_groups(/\w+)?"
        r"|cu(blas|rand|fft|sparse|dnn|Complex)\w*|(device|vector|math|driver)_(types|functions|constants|launch\w+))\.h"
        r"|(cuda|cute|cutlass|torch|ATen|c10|thrust|cub)/[\w/.]+"
    )
    plain_float = F64
    has_pointers = promotes = has_host_code = True
    device_marks = frozenset({"__global__", "__shared__", "<<<"})
    expressions: ClassVar = {"gnu_asm_expression": ptx.lower, "kernel_call_syntax": host.launch}

    host: host.Host
    builder: Builder

    def programs(self, unit: Unit) -> list[Program]:
        found = kernels.find_kernels(unit)
        self.host = host.Host(unit, found)
        return kernels.programs(unit, kernels.instances(unit, found, self.host), self._build)

    def _build(self, instance: kernels.Instance, lo: Lowering) -> Program | None:
        self.builder = Builder(instance, lo)
        return self.builder.program()

    def vector(self, element: Scalar, count: int) -> Vector:
        return types.vector(element, count)

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return (
            types.built_in(name) or wmma.built_in_type(name) or groups.built_in_type(name) or copies.built_in_type(name)
        )

    def template_arguments(self, type: Type) -> tuple[TemplateArgument, ...]:
        if isinstance(type, types.IntegralConstant):
            return S32, integer(type.number)
        if isinstance(type, Special):
            return tuple([integer(item) for item in type.arguments if isinstance(item, int)])
        return wmma.template_arguments(type) if isinstance(type, wmma.Fragment) else ()

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return builtins.variable(lo, name)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        if lo.is_host and call.name in host.LAUNCHERS:
            return host.launch_by_call(lo, call)
        if lo.is_host:
            host.call_arguments(lo, self.host, call)
        return builtins.call(lo, call)

    def skips(self, lo: Lowering, statement: Node) -> bool:
        return lo.is_host and self.host.is_idle(lo, statement)

    def inlines(self, lo: Lowering, function: Function, call: Call) -> bool:
        return not lo.is_host or self.host.follows(lo, function, call)

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        written = declared.qualifiers
        if "__shared__" in written:
            is_dynamic = "extern" in written and not lo.is_host
            return self.builder.dynamic_shared(declared) if is_dynamic else variables.shared(lo, declared)
        if declared.type is types.DIM3 and declared.initializer is None and not declared.is_global:
            return variables.bind(lo, declared, types.dim3([]))
        if lo.is_host and isinstance(declared.type, Pointer) and _is_null(lo, declared.initializer):
            declared.initializer = None  # It is there to be allocated, perhaps by a macro that we lack.
        is_constant = declared.initializer is not None and ("const" in written or "constexpr" in written)
        return _global_variable(lo, declared) if declared.is_global and not is_constant else None

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, types.IntegralConstant):
            return integer(type.number, type)
        if type is not types.DIM3 or (arguments and arguments[0].type is type):
            return None
        parts = [part for value in arguments for part in conversions.components(lo, value, node)]
        return types.dim3([conversions.convert(lo, part, U32, node) for part in parts])

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        if isinstance(operand.type, wmma.Fragment):
            places.discard(lo, places.load(lo, operand, node))
            return wmma.member(operand.type, name)
        return builtins.variable(lo, Foreign(name, owner=operand.type)) if name == "value" else None


def _is_null(lo: Lowering, initializer: Node | None) -> bool:
    tokens = set() if initializer is None else set(lo.document.tokens(initializer))
    return bool(tokens) and tokens <= {"nullptr", "NULL", "0", "{", "}", "(", ")"}


def _global_variable(lo: Lowering, declared: Declared) -> Entity | None:
    """One with an initializer that nothing in the file changes is as good as a constant."""
    text, name = lo.document.text, re.escape(declared.name.encode())
    changed = (
        re.search(rb"(?:& |ToSymbol(?:Async)? \( )" + name + b" ", text) or declared.node.start_byte in lo.unit.assigned
    )
    if (
        declared.initializer is not None
        and not changed
        and declared.name not in inlining.assigned_names(lo, lo.document.root)
    ):
        declared.qualifiers["const"] = []
        return None
    if lo.is_host:
        return places.untracked(declared.type)
    is_constant = "__constant__" in declared.qualifiers
    if is_constant and not isinstance(declared.type, Array):
        return variables.host_input(lo, declared.name, declared.type, declared.node)
    space = Space.CONSTANT if is_constant else Space.GLOBAL
    return places.whole(variables.buffer(lo, declared.name, declared.type, declared.node, space), declared.type)
