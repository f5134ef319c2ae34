"""Lowers the instructions of one kernel, given how it starts."""

from collections.abc import Callable, Mapping

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda import placement
from lanewise.frontends.cuda.ptx.flow import lower_lines
from lanewise.frontends.cuda.ptx.graph import Graph
from lanewise.frontends.ptx import variables
from lanewise.frontends.ptx.calls import flattened
from lanewise.frontends.ptx.lines import Lines
from lanewise.frontends.ptx.module import NAME, Declaration, Function, Module
from lanewise.frontends.ptx.parameters import Fields, Place
from lanewise.frontends.ptx.probes import Probed
from lanewise.frontends.ptx.registers import Registers
from lanewise.frontends.ptx.reordering import put_splits_after_waits, put_test_last
from lanewise.frontends.ptx.usage import Usage
from lanewise.ir.layout import array_of
from lanewise.ir.nodes import Declare, Region, Space, Stmt, Variable
from lanewise.ir.scoping import declare_variables
from lanewise.ir.sites import Site
from lanewise.ir.types import U8, U32

_PIPELINED = frozenset({"mbarrier", "wgmma", "mapa"})


class Body:
    def __init__(self, module: Module, kernel: Function, lines: Lines, probed: Probed | None = None) -> None:
        """Raises `Unstructured` and `PastLimit`."""
        self.function, self.lines = flattened(module, kernel), lines
        self._probed = probed
        self.graph = Graph(self.function.lines, self.function.labels)
        self.usage = Usage(self.graph, self.function.registers)
        self.fields = Fields(self.function, self.usage)
        self.site: Site = lines.site(kernel.span.start, kernel.span.end)  # Of the instruction that was lowered last.
        self.shared: list[placement.Shared] = []
        named = set(NAME.findall(" ".join([text for line in self.usage.lines for text in line.instruction.operands])))
        self.variables = {
            name: each for name, each in (module.variables | self.function.variables).items() if name in named
        }
        for block in self.graph.blocks:
            put_splits_after_waits(block, self.usage)
            put_test_last(block, self.usage)

    def declared_in(self, *spaces: str) -> dict[str, Declaration]:
        return {name: each for name, each in self.variables.items() if each.space in spaces}

    def lower(
        self,
        lo: KernelEmitter,
        arguments: Mapping[Place, Value],
        dynamic_bytes: int | None,
        describe: Callable[[Region], None] = lambda region: None,
    ) -> None:
        """`describe` may give a shared region its name and type in the source. Raises `Unreadable` and `PastLimit`."""
        regions = self._shared(lo, dynamic_bytes)
        for each in self.shared:
            describe(each.region)
        for name, declared in self.declared_in("global", "const").items():
            regions[name] = lo.memory.add(variables.buffer_region(declared, self.lines))
        locals = {}
        for name, declared in self.declared_in("local").items():
            word = U32 if declared.alignment % U32.size == declared.size % U32.size == 0 else U8
            type = array_of(word, declared.size // word.size)
            regions[name] = Region(name=name, space=Space.CONSTANT, type=type, size=type.size)
            locals[regions[name]] = Variable("local memory", type)
        lo.out += map(Declare, locals.values())
        lo.out += self._statements(lo, arguments, regions, locals)
        lo.context = None

    def _shared(self, lo: KernelEmitter, dynamic_bytes: int | None) -> dict[str, Region]:
        regions = variables.shared_regions(lo, self.declared_in("shared"), self.lines, dynamic_bytes)
        self.shared = variables.placed(regions.values())
        names = {line.instruction.name for line in self.usage.lines}
        lo.has_descriptors = "wgmma" in names
        if not _PIPELINED.isdisjoint(names) and len(self.shared) > 1:
            lo.memory.windows = placement.windows([each.region for each in self.shared], self.shared)
        for each in self.shared:
            lo.memory.add(each.region)
        return regions

    def _statements(
        self,
        lo: KernelEmitter,
        arguments: Mapping[Place, Value],
        regions: Mapping[str, Region],
        locals: Mapping[Region, Variable],
    ) -> list[Stmt]:
        """A register is first taken to point into one region for good. It is lowered again while any does not."""
        multi_region: set[str] = set()
        while True:
            registers = Registers(lo, self.lines, self.usage, self.fields, arguments, regions, locals, multi_region)
            registers.probed = self._probed
            try:
                body, _ = lo.apart(lambda: lower_lines(registers, self.graph, ends_lane=True))  # noqa: B023
            finally:
                self.site = registers.site
            if not any(name in registers.values and registers.values[name].region for name in registers.multi_region):
                break
            multi_region = registers.multi_region
        written = {each for name, each in registers.variables.items() if name not in self.usage.unset}
        declare_variables(body, written, set(registers.variables.values()))
        return body
