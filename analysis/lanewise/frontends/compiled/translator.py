"""Reads a source and its PTX together, and gives each kernel to the one that has its body."""

import os
from collections.abc import Iterator
from copy import copy
from functools import cache, partial
from typing import Self

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.kernels import accounting
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Function
from lanewise.frontends.cfamily.values.errors import PastLimit
from lanewise.frontends.cfamily.values.operands import Operand, Value, opaque
from lanewise.frontends.compiled.builder import ByOffset, CompiledBuilder, Offsets
from lanewise.frontends.compiled.matching import Compiled, Symbol, kernel_of, paired
from lanewise.frontends.cuda import tensor_maps
from lanewise.frontends.cuda.language import Cuda
from lanewise.frontends.cuda.ptx.graph import Unstructured
from lanewise.frontends.instancing import budget
from lanewise.frontends.instancing.budget import Uses
from lanewise.frontends.instancing.instances import Instance
from lanewise.frontends.problems import Problems
from lanewise.frontends.ptx.body import Body
from lanewise.frontends.ptx.lines import Lines
from lanewise.frontends.ptx.names import kernel_names
from lanewise.frontends.ptx.parser import parse
from lanewise.frontends.ptx.signatures import signature_of
from lanewise.frontends.ptx.translator import Kernel, faults_of
from lanewise.frontends.translation import Entry, Request, Settable, Translation
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.nodes import Const
from lanewise.ir.program import Program
from lanewise.ir.types import S32
from lanewise.source.paths import folders_upwards


def translate(request: Request) -> Translation:
    language = _CompiledCuda(request)
    unit = entry.read(request, language)
    attempts = [each for each in language.entries(unit) if unit.descriptions.tables.admits(each.name)]
    entries, whole = _entries(unit, attempts, language.compiled_names)
    places, names = [each.span for each in attempts], set[str]()
    places += (each.place for each in language.undefined)
    for symbol in (each for each in language.undefined if unit.descriptions.tables.admits(each.name)):
        kernel = Kernel(language.module, symbol.function, symbol.name, language.lines, unit.descriptions)
        entries.append(kernel.entry(symbol.place, places))
        whole.absorb(kernel.lo.problems)
        names |= kernel.names
    made = entry.translation(unit, entries, [*faults_of(language.module), *whole.findings()])
    sources = {each.path: each for each in (*made.sources, language.module.file, *language.lines.sources())}
    return replace(
        made,
        sources=list(sources.values()),
        settable=Settable({*made.settable.names, *names}, made.settable.may_have),
        behind=language.lines.behind,
        symbols=lambda: entry.translate(request, Cuda()).symbols(),  # The bodies that were lowered are the PTX's.
    )


def _entries(unit: Unit, attempts: list[Attempt], compiled: set[str]) -> tuple[list[Entry], Problems]:
    """What we could not read of the source does not matter to a kernel that the compiler has read."""
    written = [each for each in attempts if each.name not in compiled]
    own = iter(accounting.account(unit, written)[0] if written else ())
    entries, whole = [], Problems()
    for attempt in attempts:
        problems = attempt.problems
        if attempt.name in compiled:
            problems.undefined, problems.calls, problems.foreign, attempt.borrowed = {}, {}, {}, False
            entries.append(Entry(name=attempt.name, span=attempt.span, program=attempt.program))
            entries[-1].reasons = problems.reasons()
        else:
            entries.append(next(own))
        if not attempt.borrowed:
            whole.absorb(problems)
    return entries, whole


class _CompiledCuda(Cuda):
    def __init__(self, request: Request) -> None:
        super().__init__()
        self.module = parse(request.files.read(request.settings.ptx or ""))
        self.lines = Lines(self.module, request.files, follow=True)
        self.symbols = list(self._symbols(request))
        self.undefined: list[Symbol] = []  # Those that no source that we read defines.
        self.compiled_names: set[str] = set()
        self._body = cache(lambda function: Body(self.module, function, self.lines))
        self._sources: dict[Symbol, Program | None] = {}

    def fresh(self) -> Self:
        """For the host's pass."""
        return copy(self)

    def named_instances(self, patterns: list[str]) -> list[str]:
        arguments = dict.fromkeys(text for each in self.symbols for text in each.signature.arguments if text)
        return [*super().named_instances(patterns), *arguments]

    def instances(self, unit: Unit, found: list[Function], uses: Uses) -> list[Instance]:
        written, made = super().instances(unit, found, uses), list[Instance]()
        owners = {each: kernel_of(unit, each, found) for each in self.symbols}
        self.undefined = [each for each, kernel in owners.items() if kernel is None]
        for kernel in dict.fromkeys(each.kernel for each in written):
            symbols = [each for each, owner in owners.items() if owner is kernel]
            if not symbols and kernel.template and entry.name_site(unit, kernel).span.file is not unit.request.file:
                continue  # A header's template that this build does not use.
            own = [each for each in written if each.kernel is kernel]
            made += paired(unit, kernel, symbols, own, [each for each in uses.launches if each.kernel is kernel])
            if symbols and kernel.template:  # The host code that we did not follow has no other instantiations.
                uses.gaps.pop(kernel.name, None)
        self.compiled_names = {each.name for each in made if isinstance(each, Compiled)}
        return budget.among_others(made)

    def subscript(self, lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
        if not isinstance(operand.type, ByOffset) or not isinstance(operand, Value):
            return None
        (record,) = operand.type.arguments
        assert isinstance(record, Offsets)
        for number, field in enumerate(record.fields):
            if field.offset == known(index):
                part = Value(build.extract(operand.expr, Const(number), pure=True), field.type)
                return tensor_maps.as_place(lo, part) or part
        lo.problems.undefined[f"{operand.type.name}[{known(index)}]"] = lo.site(node)
        return opaque(S32, "a field that the kernel does not read")

    def lowered(self, instance: Instance, lo: Lowering) -> Program | None:
        if not isinstance(instance, Compiled):
            return super().lowered(instance, lo)
        lo.name, function = instance.name, instance.symbol.function
        if not function.is_whole or not lo.unit.descriptions.tables.wants(lo.name):
            return None
        try:
            body = self._body(function)
        except Unstructured as error:
            lo.problems.give_up(self.lines.span(error.line.start, error.line.end), str(error))
        except PastLimit as error:
            lo.problems.give_up(instance.symbol.place, error.what, past_limit=True)
        else:
            return CompiledBuilder(instance, lo, body, partial(self._as_written, lo.unit, instance)).program()
        return None

    def _as_written(self, unit: Unit, instance: Compiled) -> Program | None:
        if instance.symbol not in self._sources:
            plain, spent = Instance(instance.kernel, instance.scope, instance.launch), unit.statements
            self._sources[instance.symbol] = entry.attempt(unit, plain.kernel, partial(self.lowered, plain)).program
            unit.statements = spent
        return self._sources[instance.symbol]

    def _symbols(self, request: Request) -> Iterator[Symbol]:
        """Without the kernels of the toolkit's own libraries."""
        entries = self.module.entries
        for function, name in zip(entries, kernel_names([each.name for each in entries]), strict=True):
            path = self.module.files.get(function.position.file, "") if function.position else ""
            folders = folders_upwards(os.path.dirname(os.path.abspath(path)))
            if not any(request.files.exists(os.path.join(each, "cuda_runtime.h")) for each in folders):
                place = self.lines.span(function.span.start, function.span.end)
                yield Symbol(function, signature_of(function.name), name, place)
