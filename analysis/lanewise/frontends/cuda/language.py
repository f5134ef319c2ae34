"""CUDA as the shared lowering sees it."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import ClassVar

import tree_sitter_cuda
from tree_sitter import Node

from lanewise.config.settings import Settings
from lanewise.frontends.cfamily import entry, evaluation
from lanewise.frontends.cfamily.library import traits
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Function, Scope, TemplateArgument
from lanewise.frontends.cfamily.values import conversions, places, storage
from lanewise.frontends.cfamily.values.operands import Local, Operand, Value, integer, opaque
from lanewise.frontends.cfamily.walkers import host_inputs, initializers, inlining, members, variables
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.cuda import (
    allocations,
    architectures,
    barriers,
    builtins,
    casts,
    clusters,
    copies,
    data,
    groups,
    host,
    kernels,
    launches,
    opt_in,
    passes,
    stand_ins,
    tensor_maps,
    types,
    wmma,
)
from lanewise.frontends.cuda.builder import Builder
from lanewise.frontends.cuda.ptx import inline
from lanewise.frontends.cuda.respellings import RESPELLINGS
from lanewise.frontends.instancing import budget, spellings
from lanewise.frontends.instancing.budget import Uses
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.parsing.document import Document, parser_for
from lanewise.ir.nodes import Const, Expr, Space
from lanewise.ir.pipelines import WARP
from lanewise.ir.program import Program
from lanewise.ir.types import F64, U32, Array, Pointer, Scalar, Type, Unknown, Vector
from lanewise.source.spans import SourceFile


class Cuda(Language):
    name = "cuda"
    parser = parser_for(tree_sitter_cuda.language())
    respellings = RESPELLINGS
    macros: ClassVar = {
        "__CUDACC__": "1",
        "__NVCC__": "1",
        **dict.fromkeys(("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"), '""'),
        "__linux__": "1",
        "__x86_64__": "1",
        "__CUDACC_VER_MAJOR__": "13",
        "__CUDACC_VER_MINOR__": "0",
        "CUDA_VERSION": "13000",
        "CUDART_VERSION": "13000",
        "__cplusplus": "201703L",
    }
    built_in_headers = re.compile(
        r"(cuda|cuda_(runtime|fp\d+|bf16|pipeline|awbarrier|profiler|device|texture)\w*|mma|cooperative_groups(/\w+)?"
        r"|cu(blas|rand|fft|sparse|dnn|Complex)\w*|(device|vector|math|driver)_(types|functions|constants|launch\w+))\.h"
        r"|cuda/[\w/]+|(cute|cutlass|torch|ATen|c10|THC|thrust|cub)/[\w/.]+"
    )
    opaque_headers = ("cute/",)
    plain_float = F64
    has_pointers = promotes = compares_wholly = has_host_code = can_be_compiled = True
    entry_marks = frozenset({"__global__"})
    shared_mark = "__shared__"
    device_marks = frozenset({"__global__", "__shared__", "<<<"})
    expressions: ClassVar = {"gnu_asm_expression": inline.lower, "kernel_call_syntax": launches.launch}

    # How the macros begin that only the device's pass over a file has.
    device_macros: ClassVar[tuple[str, ...]] = (architectures.ARCH.removesuffix("__"),)

    on_host = False
    host: host.Host
    builder: Builder | None = None

    def subgroup_sizes(self, settings: Settings) -> tuple[int, tuple[int, ...]]:
        return WARP, (WARP,)

    def predefined(self, settings: Settings) -> Mapping[str, str]:
        return self.macros | architectures.macros(settings, on_host=self.on_host)

    def built_in_header(self, name: str) -> Sequence[SourceFile] | None:
        return None if super().built_in_header(name) is None else stand_ins.standing_in_for(name)

    def named_instances(self, patterns: list[str]) -> list[str]:
        return spellings.instances_among(patterns)

    def entries(self, unit: Unit) -> list[Attempt]:
        found = kernels.find_kernels(unit)
        if unit.descriptions.tables.patterns:
            unit.descriptions.tables.respell(partial(spellings.ours, Walker(unit)))
        uses = self._uses_on_host(unit) if found else None
        uses = uses or self._walk(unit, found)
        return budget.attempts(unit, self.instances(unit, found, uses), uses, self._build)

    def instances(self, unit: Unit, found: list[Function], uses: Uses) -> list[Instance]:
        return kernels.instances(unit, found, uses)

    def lowered(self, instance: Instance, lo: Lowering) -> Program | None:
        self.builder = Builder(instance, lo)
        return self.builder.program()

    def _walk(self, unit: Unit, found: list[Function]) -> Uses:
        self.host = host.Host(unit, found)
        self.host.walk()
        opt_in.settle(unit, self.host.launches, self.host.requests)
        return Uses(self.host.launches, self.host.named, self.host.gaps)

    def _uses_on_host(self, unit: Unit) -> Uses | None:
        """None: the host's pass over the file reads as the device's does, or what it launches has no match here."""
        language = self.fresh()
        language.on_host = True
        if (other := passes.host_pass(unit, language, self.device_macros)) is None:
            return None
        return passes.Matcher(other, unit).carried(language._walk(other, kernels.find_kernels(other)))

    def _build(self, instance: Instance, lo: Lowering) -> Program | None:
        program = self.lowered(instance, lo)
        if program and program.launch.is_pipelined and (opened := kernels.with_open_sizes(instance)):
            program.launch.with_open_sizes = lambda: entry.settled(lo.unit, partial(self._build, opened))
        return program

    def survey(self, lo: Lowering) -> bool:
        """Lowering has asked for the parameters of kernels, so that leaves `__constant__` variables."""
        tokens = lo.document.source.tokens
        for start in (at for at, token in enumerate(tokens) if token == "__constant__"):
            lo.unit.asked.update(takewhile(lambda token: token not in (";", "=", "["), tokens[start + 2 : start + 32]))
        return True

    def vector(self, element: Scalar, count: int) -> Vector:
        return types.vector(element, count)

    def convert(self, operand: Expr, source: Scalar, target: Scalar) -> Expr:
        return data.convert(operand, source, target)

    def plain_type(self, name: str) -> Type | None:
        return types.built_in(Foreign(name))

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return (
            types.built_in(name)
            or wmma.built_in_type(name)
            or groups.built_in_type(name)
            or copies.built_in_type(name)
            or barriers.built_in_type(name)
            or tensor_maps.built_in_type(name)
        )

    def is_harmless(self, name: Foreign) -> bool:
        return types.is_private_library(name.path)

    def template_arguments(self, type: Type) -> tuple[TemplateArgument, ...]:
        return wmma.template_arguments(type) if isinstance(type, wmma.Fragment) else traits.arguments_of(type)

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return builtins.variable(lo, name)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        if lo.is_host and call.name in launches.LAUNCHERS:
            return launches.launch_by_call(lo, call)
        if lo.is_host and call.name == opt_in.FUNCTION:
            return opt_in.request(lo, call)
        if lo.is_host and call.name in allocations.FUNCTIONS and (status := allocations.allocate(lo, call)):
            return status
        if status := self.unseen_call(lo, call):
            return status
        if lo.is_host:
            host.call_arguments(lo, self.host, call)
        return builtins.call(lo, call)

    def unseen_call(self, lo: Lowering, call: Call) -> Value | None:
        return tensor_maps.host_call(lo, call) if lo.is_host else None

    def has_exact_overload(self, call: Call) -> bool:
        return builtins.has_exact_overload(call)

    def skips(self, lo: Lowering, statement: Node) -> bool:
        return lo.is_host and self.host.is_idle(lo, statement)

    def callable(self, lo: Lowering, overloads: tuple[Function, ...]) -> tuple[Function, ...]:
        return self.host.without_kernels(overloads) if lo.is_host else overloads

    def inlines(self, lo: Lowering, function: Function, scope: Scope, call: Call) -> bool:
        return not lo.is_host or self.host.follows(lo, function, scope, call)

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        written = declared.qualifiers
        if "__shared__" in written:
            if self.builder is not None and self.builder.lo is lo:
                return self.builder.declare_shared(declared)
            return variables.shared(lo, declared)
        if declared.type is types.DIM3 and declared.initializer is None and not declared.is_global:
            return variables.bind(lo, declared, types.dim3([]))
        if lo.is_host and isinstance(declared.type, Pointer) and _is_null(lo, declared.initializer):
            declared.initializer = None  # It is there to be allocated, perhaps by a macro that we lack.
        is_constant = declared.initializer is not None and ("const" in written or "constexpr" in written)
        is_static = declared.is_global or ("static" in written and not lo.is_host and not declared.is_reference)
        return _global_variable(lo, declared) if is_static and not is_constant else None

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, traits.IntegralConstant):
            return integer(type.number, type)
        if len(arguments) == 1 and (same := casts.raw(arguments[0], type)):
            return same
        if type is not types.DIM3 or (arguments and arguments[0].type is type):
            return None
        if len(arguments) == 1 and isinstance(arguments[0].type, Unknown):
            return opaque(type, "a size of a type that is not known", *arguments)  # It may be a `dim3` itself.
        parts = [part for value in arguments for part in conversions.components(lo, value, lo.site(node))]
        return types.dim3([conversions.convert(lo, part, U32, lo.site(node)) for part in parts])

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        if isinstance(operand.type, wmma.Fragment):
            if not isinstance(operand, Local) or name != "x":
                storage.discard(lo, places.load(lo, operand, lo.site(node)))
            return wmma.member(lo, operand.type, name, operand)
        return (
            builtins.variable(lo, Foreign(name, owner=operand.type))
            if name == "value"
            else clusters.attribute(lo, name)
        )


def _is_null(lo: Lowering, initializer: Node | None) -> bool:
    tokens = set() if initializer is None else set(lo.document.tokens(initializer))
    return bool(tokens) and tokens <= {"nullptr", "NULL", "0", "{", "}", "(", ")"}


def _names_with_address_taken(document: Document) -> set[str]:
    return set(re.findall(r"(?:& |ToSymbol(?:Async)? \( )(?=(\S+) )", document.text.decode()))


def _global_variable(lo: Lowering, declared: Declared) -> Entity | None:
    """One with an initializer that nothing in the file changes is as good as a constant."""
    text, name = lo.document.text, re.escape(declared.name.encode())
    changed = (
        declared.name in lo.document.once(_names_with_address_taken)
        or declared.node.start_byte in lo.unit.doubts.assigned
    )
    if (
        declared.initializer is not None
        and not changed
        and declared.name not in inlining.assigned_names(lo, lo.document.root)
    ):
        declared.qualifiers["const"] = []
        if "__constant__" not in declared.qualifiers and not lo.is_host:
            lo.doubts.writable.add(declared.node.start_byte)
        return None
    if lo.is_host:  # Maps are often encoded once, and kept.
        return (
            storage.temporary(lo, declared.type)
            if tensor_maps.is_map(declared.type)
            else storage.untracked(declared.type)
        )
    is_constant = "__constant__" in declared.qualifiers
    if is_constant and not isinstance(declared.type, Array):
        return host_inputs.host_input(lo, declared.name, declared.type, declared.node)
    space = Space.CONSTANT if is_constant else Space.GLOBAL
    region = host_inputs.buffer(lo, declared.name, declared.type, declared.node, space)
    is_set_by_host = re.search(rb"Symbol\w* \( [^;]*\b" + name + b" ", text)
    if (initializer := declared.initializer) is not None and not is_set_by_host:
        first = evaluation.settle(*lo.apart(lambda: initializers.initial_value(lo, declared.type, initializer)))
        if isinstance(first.expr, Const):
            region.type, region.contents = first.type, first.expr.value
    elif not declared.is_global and not members.needs_construction(declared.type):
        zeros = conversions.zero(declared.type)
        region.contents = zeros.value if isinstance(zeros, Const) else None
    return places.whole(region, declared.type)
