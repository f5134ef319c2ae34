"""Reads a module, and lowers each of its kernels with what the settings give it."""

from collections.abc import Sequence
from math import prod

from lanewise.config.kernels import Extent
from lanewise.findings import Finding, Missing, Severity
from lanewise.frontends.binding import Unfit, assumptions, constant_extent, fixed_grid, refuse_extent
from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values.emitter import Doubts, Rules
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cuda import placement
from lanewise.frontends.cuda.ptx.graph import Unstructured
from lanewise.frontends.describing import Descriptions
from lanewise.frontends.problems import Problems
from lanewise.frontends.ptx.body import Body
from lanewise.frontends.ptx.lines import Lines
from lanewise.frontends.ptx.module import Function, Module
from lanewise.frontends.ptx.names import kernel_names
from lanewise.frontends.ptx.parser import parse
from lanewise.frontends.ptx.probes import Probed, probed_by
from lanewise.frontends.ptx.starting import AtStart
from lanewise.frontends.translation import Entry, Request, Settable, Symbol, Translation
from lanewise.ir import build, inputs
from lanewise.ir.nodes import Assume, Const
from lanewise.ir.pipelines import MAX_CLUSTER, WARP
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import S64, U32
from lanewise.source.spans import Span

DIALECT = Dialect(subgroup_noun="warp", api="cuda", shuffles_wrap=True, is_optimised=True)


class _Ptx(Rules):
    has_pointers = True


def translate(request: Request) -> Translation:
    module = parse(request.file)
    lines = Lines(module, request.files, request.settings.follow_debug_lines)
    descriptions, whole = Descriptions(request.settings, [module.file]), Problems()
    entries, settable = [], set[str]()
    for function, name in zip(module.entries, kernel_names([each.name for each in module.entries]), strict=True):
        if descriptions.tables.admits(name):
            kernel = Kernel(module, function, name, lines, descriptions, probed_by(request))
            entries.append(kernel.entry(function.span, [each.span for each in module.entries]))
            whole.absorb(kernel.lo.problems)
            settable |= kernel.names
    has_all = len(entries) == len(module.entries)
    faults = faults_of(module)
    return Translation(
        language="ptx",
        entries=entries,
        findings=faults + whole.findings() + descriptions.findings([each.span for each in module.entries]),
        sources=[module.file, *lines.sources()],
        settable=Settable(settable, lambda name: bool(faults) or not all(each.program for each in entries)),
        refusals=descriptions.unanswered(has_all and all(each.program for each in entries)),
        kernel_names=list(descriptions.tables.names),
        matched=descriptions.tables.matched,
        behind=lines.behind,
        symbols=lambda: _symbols(request),
    )


def _symbols(request: Request) -> list[Symbol]:
    from lanewise.frontends.ptx.navigation import index_of  # Only an editor needs it.

    return index_of(request.file).symbols()


def faults_of(module: Module) -> list[Finding]:
    return [Finding("invalid-ptx", Severity.ERROR, f"{module.fault[1]}.", module.fault[0])] if module.fault else []


def cluster_of(function: Function) -> tuple[int, int, int] | None:
    cluster = _sides(function.directives.get("reqnctapercluster"))
    return cluster if cluster and 0 < prod(cluster) <= MAX_CLUSTER else None


def lanes_limit_of(function: Function) -> int | None:
    bound = function.directives.get("maxntid") or function.directives.get("reqntid")
    return prod(bound) if bound else None


class Kernel:
    def __init__(
        self,
        module: Module,
        function: Function,
        name: str,
        lines: Lines,
        descriptions: Descriptions,
        probed: Probed | None = None,
    ) -> None:
        self.probed = probed
        self.module, self.function, self.name, self.lines, self.descriptions = (
            module,
            function,
            name,
            lines,
            descriptions,
        )
        self.lo = KernelEmitter(_Ptx(), Doubts(), descriptions.tables.settings_of(name))
        self.site = lines.site(function.span.start, function.span.end)
        self.names: set[str] = set()  # That `set` can give.

    def entry(self, place: Span, places: Sequence[Span]) -> Entry:
        """It takes the comments above `place`, which is among the `places` of all the kernels."""
        problems, program, body = self.lo.problems, None, None
        if not self.function.is_whole:
            return Entry(name=self.name, span=self.site.span)
        try:
            program = self._program(body := Body(self.module, self.function, self.lines, self.probed), place, places)
        except Unstructured as error:
            problems.give_up(self.lines.span(error.line.start, error.line.end), str(error))
        except Unreadable as error:
            problems.give_up((body or self).site.span, error.what, past_limit=isinstance(error, PastLimit))
        return Entry(name=self.name, span=self.site.span, program=program, reasons=problems.reasons())

    def _program(self, body: Body, place: Span, places: Sequence[Span]) -> Program:
        lo = self.lo
        start = AtStart(lo, body, self.site)
        self.names = start.names
        lo.launch.cluster = cluster_of(self.function)
        block, is_inferred = self._block(start)
        x, y, z = block or (WARP, 1, 1)
        lo.workgroup_size = Const(x), Const(y), Const(z)
        lo.launch = self.descriptions.launch(lo.launch, start, self.name, place, lambda: places)
        lo.grid_size = tuple([build.convert(size, S64, U32) for size in lo.launch.grid]) if lo.launch.grid else None
        lo.out += map(Assume, inputs.inside_grid(lo.grid_size or ()))
        lo.out += assumptions(lo.settings.assume, lo.relations.inputs, self.site, lo.problems)
        for name, known in lo.relations.inputs.items():
            if isinstance(known.expr, Const) and isinstance(known.expr.value, int | float):
                lo.launch.passed[name] = known.expr.value
        body.lower(lo, start.arguments, self._dynamic_bytes(body, start))
        program = Program(
            name=self.name, site=self.site, body=lo.out, exit=lo.exit, memory=lo.memory, dialect=DIALECT,
            workgroup_size=(x, y, z), subgroup_size=WARP, possible_subgroup_sizes=(WARP,), grid=fixed_grid(lo.launch),
            launch=lo.launch, workgroup_size_known=block is not None, is_block_inferred=is_inferred,
            lanes_limit=lanes_limit_of(self.function),
        )  # fmt: skip
        placement.place(program, body.shared)
        return program

    def _block(self, start: AtStart) -> tuple[tuple[int, int, int] | None, bool]:
        """And whether it is only the largest that the kernel allows."""
        lo, directives = self.lo, self.function.directives
        if required := _sides(directives.get("reqntid")):
            return required, False
        given = [self._extent(start, "workgroup-size", side, 1) for side in lo.settings.workgroup_size or ()]
        if given:
            return _sides(tuple(filter(None, given))) if all(given) else None, False
        bound, missing = _sides(directives.get("maxntid")), Missing("workgroup-size", kernel=self.name)
        clause = f"nothing gives the block of `{self.name}`: give it with --workgroup-size"
        if bound:
            missing = Missing(
                "workgroup-size", suggestion=str(prod(bound)), note="from its `.maxntid`", kernel=self.name
            )
            clause = f"`{self.name}` was checked with a block of {prod(bound)}, the most that its `.maxntid` allows"
            clause += ": confirm it with --workgroup-size"
        lo.problems.needs[missing] = self.site.span, clause
        return bound, bound is not None

    def _dynamic_bytes(self, body: Body, start: AtStart) -> int | None:
        given, problems = self.lo.settings.dynamic_shared_bytes, self.lo.problems
        if all(each.count is not None for each in body.declared_in("shared").values()):
            return None
        if given is not None:
            return self._extent(start, "dynamic-shared-bytes", given, 0)
        clause = "overruns of dynamic shared memory go unchecked without its size: set `dynamic-shared-bytes`"
        problems.needs[Missing("dynamic-shared-bytes", kernel=self.name)] = self.site.span, clause
        return None

    def _extent(self, start: AtStart, key: str, extent: Extent, least: int) -> int | None:
        try:
            return build.known(build.Typed(constant_extent(extent, start.size, least), S64))
        except Unfit as unfit:
            refuse_extent(self.lo.problems, key, self.name, self.site.span, unfit)
            return None


def _sides(given: tuple[int, ...] | None) -> tuple[int, int, int] | None:
    if not given:
        return None
    x, y, z, *_ = *given, 1, 1
    return x, y, z
