"""Lowers one instantiation of a kernel, with what its launch and the settings give it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from math import prod

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared, Guessable
from lanewise.frontends.cfamily.scopes import Entity, Pack, Scope
from lanewise.frontends.cfamily.syntax import declared_name, field
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Memory, Value
from lanewise.frontends.cfamily.walkers import host_inputs, templates, typenames, variables
from lanewise.frontends.cfamily.walkers.names import pack_scopes
from lanewise.frontends.cuda import clusters, placement, tensor_maps
from lanewise.frontends.cuda.architectures import ARCH
from lanewise.frontends.instancing import spellings, symbolic
from lanewise.frontends.instancing.blocks import fixed_sides, is_empty, launch_bound, with_block
from lanewise.frontends.instancing.budget import MAX_STATEMENTS
from lanewise.frontends.instancing.candidates import OPEN_SIDES
from lanewise.frontends.instancing.instances import Instance, Source
from lanewise.frontends.instancing.launch import Launch
from lanewise.frontends.instancing.spellings import is_known, template_guess, template_setting
from lanewise.frontends.problems import listed
from lanewise.frontends.relations import replaced
from lanewise.ir import build
from lanewise.ir.build import ONE, known
from lanewise.ir.nodes import Argument, Assume, Binary, Builtin, Const, Convert, Expr, Make, Region
from lanewise.ir.pipelines import MAX_CLUSTER
from lanewise.ir.program import Dialect, Program
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, U32, U64, Array, Pointer, Record, Scalar, Type
from lanewise.ir.walk import walk
from lanewise.source.spans import Span

DIALECT = Dialect(
    workgroup_barrier="__syncthreads();",
    subgroup_barrier="__syncwarp();",
    subgroup_noun="warp",
    api="cuda",
    shuffles_wrap=True,
)
_BOUNDS = {"min": "<=", "max": ">=", "%": "<"}  # What an operation with a constant says of its result.
_INTEGER = re.compile(r"unsigned|signed|short|long|size_t|u?int(\d+_t)?")
_TEMPLATE_LIBRARIES = frozenset({"cute", "cutlass"})


class Builder:
    lower_body: Callable[[], None] | None = None  # In place of the source's.

    def __init__(self, instance: Instance, lo: Lowering) -> None:
        self.lo, self.instance, self.kernel, self.launch = lo, instance, instance.kernel, instance.launch
        self.name_span = entry.name_site(lo.unit, self.kernel).span
        self.is_changed = False  # The settings replace a template argument that the host's sizes may follow from.
        self.shared: dict[Region, placement.Shared] = {}
        self.start = lo.scope  # Will hold the kernel's parameters.
        self.values: list[tuple[str, Value]] = []  # Of those, by their names.

    def program(self) -> Program | None:
        lo, kernel = self.lo, self.kernel
        if (scope := self.template_scope()) is None:
            return None
        if not lo.unit.descriptions.tables.wants(lo.name or kernel.name):
            return None
        if self.instance.is_past_budget:
            limit = f"the limit for a file is {MAX_STATEMENTS:,} statements"
            lo.problems.unread[self.name_span] = f"every instantiation and launch ({limit}: choose some with --set)"
            return None
        bound = lo.within(scope, self.lanes_limit)
        lo.memory.windows, lo.has_descriptors = self.instance.windows, b"wgmma" in lo.document.text
        cluster = lo.within(scope, self.cluster)
        lo.launch.cluster = cluster if cluster and prod(cluster) <= MAX_CLUSTER else None
        lo.workgroup_size = lo.within(scope, partial(self._block, bound))
        if self.instance.is_uninferable and self.instance.source is Source.NOTHING:
            return None
        if self.launch and self.instance.trial:
            self.launch = with_block(self.launch, self.instance.trial)
            if self.launch is None:
                return None
        size_site = self.launch.site.block if self.launch and isinstance(self.launch.block, Const) else None
        program = entry.program(
            lo, kernel, DIALECT, scope=scope, bind=self.bind, body=self.lower_body, size_site=size_site
        )
        if program is None:
            return None
        program.lanes_limit = bound
        program.block_may_be_foreign = self.instance.has_other_blocks and ARCH in lo.site(kernel.node).span.text
        program.opted_in = (
            self.launch.opted_in if self.launch and not self.is_changed and not lo.settings.call else None
        )
        if cluster and self.launch and self.launch.is_portable and not lo.settings.call:
            program.portable_cluster = prod(cluster)
        placement.place(program, self.shared.values())
        if program.launch.is_pipelined and not program.memory.windows and len(program.memory.shared) > 1:
            self.instance.windows = placement.windows(program.memory.shared, self.shared.values())
            lo.unit.doubts.placed.add(self.instance)
        return program

    def lanes_limit(self) -> int | None:
        return launch_bound(self.lo, self.kernel)

    def cluster(self) -> tuple[int, int, int] | None:
        return clusters.size_of(self.lo, self.kernel, self.launch and self.launch.cluster)

    def template_scope(self) -> Scope | None:
        """The launch's template arguments, under those that the settings give. It also names the instantiation."""
        lo, parameters, launched = self.lo, self.kernel.template, self.instance.scope
        if parameters is None:
            return launched
        names, bound = templates.parameter_names(lo.document, parameters), dict[str, Entity]()
        for name, node in zip(names, parameters.named_children, strict=True):
            found = launched.names.get(name) if launched is not self.kernel.scope else None
            found = found if is_known(found) else None
            given = template_setting(lo, name)
            self.is_changed |= bool(given and found) and templates.identity(given) != templates.identity(found)
            guess = None if templates.default_of(node) else template_guess(lo, name)
            if (chosen := given or found or guess) is not None:
                bound[name] = chosen
        scope = None
        with suppress(Unreadable):
            scope = templates.bind(lo, parameters, self.kernel.scope, (), bound)
        if names and (scope is not None or bound):
            arguments = bound if scope is None else scope.names
            name = spellings.spelled(lo.unit, self.kernel, arguments)
            lo.take_settings(name)
            self.instance.template_numbers = spellings.numbers_among(arguments)
            lo.name = lo.within(self.kernel.scope, partial(spellings.as_called, lo, name))
        if scope is None:
            items = zip(names, parameters.named_children, strict=True)
            lacking = {name: node for name, node in items if name not in bound and not templates.default_of(node)}
            self._ask_for(list(lacking) or names)
            kinds = {name: kind for name, node in lacking.items() if (kind := _guessable(lo, node))}
            lo.unset = kinds if len(kinds) == len(lacking) and lo.problems.needs and self._names_shared() else {}
        return scope

    def _ask_for(self, parameters: list[str]) -> None:
        lo, name = self.lo, self.kernel.name
        if self._is_built_on_library():
            remedy = "this build does not instantiate it" if lo.settings.ptx else "check it with --compile"
            lo.problems.unread[self.name_span] = f"`{name}`, which is built on CuTe or CUTLASS ({remedy})"
            return
        clause = f"no launch gives `{name}` its template arguments: give {listed(parameters)} with --set"
        may_compile = lo.language.can_be_compiled and not lo.settings.ptx and not lo.settings.call
        if self.instance.scope is not self.kernel.scope and may_compile:
            clause += ", or check what your compiler instantiates with --compile"
        for parameter in parameters:
            lo.problems.needs[Missing("set", parameter)] = self.name_span, clause

    def _names_shared(self) -> bool:
        """It declares shared memory, or calls a function that does."""
        lo = self.lo
        tokens = set(lo.document.tokens(self.kernel.node))
        return any("__shared__" in lo.document.tokens(each.node) for each in lo.unit.functions if each.name in tokens)

    def _is_built_on_library(self) -> bool:
        """Its own text names the library, or makes one of CuTe's tensors."""
        tokens = set(self.lo.document.tokens(self.kernel.node))
        has_tensors = "make_tensor" in tokens and self.kernel.scope.find("make_tensor") is None
        return has_tensors or not _TEMPLATE_LIBRARIES.isdisjoint(tokens)

    def _block(self, bound: int | None) -> tuple[Expr, ...]:
        """It also tells the instance where that came from."""
        lo, instance, launch = self.lo, self.instance, self.launch
        block = symbolic.constant(launch.block) if launch and not is_empty(launch.block) else None
        instance.source = Source.STATED
        is_fixed = isinstance(block, tuple) and not lo.settings.call
        given = None if is_fixed or instance.denied else extents.workgroup_size(lo)
        if instance.trial is not None:
            return tuple(map(Const, instance.trial))
        is_own = any(each.workgroup_size for each in lo.unit.descriptions.tables.naming(lo.name or self.kernel.name))
        if (given or (launch and launch.is_block_given)) and lo.settings.numeric_workgroup_size and not is_own:
            instance.source = Source.FILE
        if given is not None:
            return given
        if isinstance(block, tuple):
            instance.source = Source.BOUND if launch and launch.is_inferred else instance.source
            return tuple(map(Const, block))
        sides = fixed_sides(launch)
        if bound and not lo.settings.call and not instance.is_survey and not any(sides):
            instance.source = Source.BOUND
            return Const(bound), ONE, ONE
        instance.source = Source.NOTHING
        return tuple([Const(side) if side else other for side, other in zip(sides, OPEN_SIDES, strict=True)])

    def parameters(self) -> list[Declared]:
        return [each for node in self.kernel.parameters for each in declared_parameters(self.lo, node)]

    def bind(self) -> None:
        lo, parameters = self.lo, self.parameters()
        values = [host_inputs.unrelated_input(lo, each.name, each.type, each.node) for each in parameters]
        if self.launch is not None:
            self._apply_launch(self.launch, values)
        related = host_inputs.related(lo)
        for parameter, value in zip(parameters, values, strict=True):
            value = _with(value, related)
            self.values.append((parameter.name, value))
            lo.scope.names[parameter.name] = tensor_maps.as_place(lo, value) or variables.bind(lo, parameter, value)
            if isinstance(value.type, Scalar) and isinstance(number := symbolic.constant(value.expr), int | float):
                lo.launch.passed[parameter.name] = float(number) if value.type.kind == "float" else number
        self.start = lo.scope
        for node in (each for each in self.kernel.parameters if each.type.startswith("variadic")):
            name = lo.word(declared_name(node.child_by_field_name("declarator")) or node)
            lo.scope.names[name] = Pack(
                tuple([lo.scope.names[each.name] for each in parameters if each.name.startswith(f"{name}[")])
            )

    def _apply_launch(self, launch: Launch, values: list[Value]) -> None:
        """Restates what the host computes in terms of the kernel's own arguments."""
        own: dict[str, Expr] = {}
        leaves = [
            leaf
            for value, given in zip(values, launch.arguments, strict=False)
            for leaf in _leaves(value.expr, value.type, given)
        ]
        numbers = [
            (ours, type, given)
            for ours, type, given in leaves
            if isinstance(type, Scalar) and ours not in self.lo.relations.waiting
        ]
        pairs = [(ours, type, given) for ours, type, given in numbers if type.kind != "float"]
        for ours, type, given in pairs:
            if isinstance(source := given.operand if isinstance(given, Convert) else given, Argument):
                own.setdefault(source.name, build.convert(ours, type, source.type))

        taken = (each.name for each in walk([value.expr for value in values]) if isinstance(each, Argument))
        own = tensor_maps.open_symbols(launch.maps.values(), launch.grid, taken) | own
        restated = partial(symbolic.restated, values=own)
        is_overridden, bounds = False, []
        derived: dict[Expr, Expr] = {
            ours: Const(build.converted(given.value, type))
            for ours, type, given in numbers
            if type.kind == "float" and isinstance(given, Const) and not isinstance(ours, Const)
        }
        for ours, type, given in pairs:
            value = restated(given)
            if isinstance(ours, Const):
                is_overridden |= isinstance(given, Const) and given.value != ours.value
            elif isinstance(value, Const):
                derived[ours] = Const(build.converted(value.value, type))
            elif isinstance(value, Binary):
                derived[ours] = build.convert(value, value.type, type)
            elif isinstance(value, Argument | Convert) and symbolic.symbol_of(value) != symbolic.symbol_of(ours):
                derived[ours] = build.convert(value, value.type if isinstance(value, Argument) else value.target, type)
            elif isinstance(given, Binary) and given.operator in _BOUNDS:
                limits = [
                    side for side in (given.left, given.right)[given.operator == "%" :] if isinstance(side, Const)
                ]
                bounds += [Binary(_BOUNDS[given.operator], type, ours, limit) for limit in limits]
        is_call = self.lo.settings.call is not None  # Then the pointers and the conditions are the caller's own.
        self.lo.out += map(Assume, () if is_call else bounds)
        for pointer, given in zip(values, () if is_call else launch.arguments, strict=False):
            if pointer.region is not None and pointer.region.nullable and known(Value(given, pointer.type)) == 0:
                derived[pointer.expr] = given
        self.lo.relations.replace(derived)
        values[:] = [_with(value, derived) for value in values]
        if is_overridden or self.is_changed:
            return
        grid = [restated(build.extract(launch.grid, Const(axis), pure=True)) for axis in range(3)]
        self.lo.grid_size = tuple([size or Builtin("group_count", axis) for axis, size in enumerate(grid)])
        x, y, z = [size and build.convert(size, U32, S64) for size in grid]
        self.lo.launch.grid = (x, y, z) if x and y and z else None
        for ours, _, given in (leaf for leaf in leaves if isinstance(leaf[1], Pointer)):
            if encoded := launch.maps.get(symbolic.symbol_of(given) or ""):
                tensor_maps.bind(self.lo, ours, encoded, restated)
            if not is_call:
                self._note_allocation(launch, ours, encoded.address if encoded else given, restated)
        if is_call:
            return
        facts = [fact for fact in map(restated, launch.facts) if fact is not None and not isinstance(fact, Const)]
        self.lo.out += map(Assume, facts)

    def _note_allocation(
        self, launch: Launch, ours: Expr, given: Expr, restated: Callable[[Expr], Expr | None]
    ) -> None:
        address, symbol = symbolic.constant(ours), symbolic.symbol_of(given) or ""
        region = self.lo.memory.find(address) if isinstance(address, int) else None
        if region is not None and symbol in launch.allocations:
            region.binding = (symbol,)
            if (size := restated(launch.allocations[symbol])) is not None:
                self.lo.launch.allocations[region] = build.convert(size, U64, S64)

    def declare_shared(self, declared: Declared) -> Memory:
        place = self._dynamic(declared) if "extern" in declared.qualifiers else variables.shared(self.lo, declared)
        assert place.region is not None
        self.shared.setdefault(place.region, placement.declared(self.lo, declared, place.region))
        return place

    def _dynamic(self, declared: Declared) -> Memory:
        """Every `extern __shared__` array begins at the same address."""
        size, written = self.dynamic_size(declared.name, self.lo.site(declared.node).span)
        declared.dimensions = () if written is None else (written, *declared.dimensions)
        place = variables.shared(self.lo, declared, "dynamic", size=size)
        assert place.region is not None
        place.region.dynamic, place.region.size = True, size
        return place

    def dynamic_size(self, array: str, place: Span) -> tuple[int | None, Site | None]:
        """Also where the launch gives it."""
        lo = self.lo
        is_replaced = self.is_changed or (lo.settings.call and lo.settings.dynamic_shared_bytes is not None)
        launch = None if is_replaced else self.launch
        size = None if launch is None else known(Value(launch.shared, U32))
        written = launch.site.shared if launch is not None and size is not None else None
        size = lo.within(self.start, partial(extents.dynamic_shared_bytes, lo)) if size is None else size
        if size is None:
            clause = f"overruns of `{array}` go unchecked without its size: set `dynamic-shared-bytes`"
            missing = Missing("dynamic-shared-bytes", kernel=self.instance.table(lo.name or self.kernel.name))
            lo.problems.needs.setdefault(missing, (place, clause))
        return size, written


def declared_parameters(lo: Lowering, parameter: Node) -> Iterator[Declared]:
    for each in _declared(lo, parameter):
        each.type = Pointer(each.type.element) if isinstance(each.type, Array) else each.type
        yield each


def _guessable(lo: Lowering, parameter: Node) -> Guessable | None:
    """A template's. An enumeration has no usual value."""
    if parameter.type == "type_parameter_declaration":
        return "type"
    *type, _ = [word for word in lo.document.tokens(parameter) if word not in ("const", "std", "::")]
    return "flag" if type == ["bool"] else "number" if type and all(map(_INTEGER.fullmatch, type)) else None


def _declared(lo: Lowering, parameter: Node) -> Iterator[Declared]:
    """A pack is one parameter for each of its types."""
    if not parameter.type.startswith("variadic"):
        yield typenames.describe(lo, parameter)
        return
    for number, scope in enumerate(pack_scopes(lo, field(parameter, "type"))):
        declared = lo.within(scope, partial(typenames.describe, lo, parameter))
        declared.name += f"[{number}]"
        yield declared


def _leaves(ours: Expr, type: Type, given: Expr) -> Iterator[tuple[Expr, Scalar | Pointer, Expr]]:
    """Each number and pointer in an argument, with what the host passes for it."""
    if isinstance(type, (Scalar, Pointer)):
        yield ours, type, given
    elif isinstance(type, Record) and isinstance(ours, Make):
        for number, (item, part) in enumerate(zip(ours.items, type.fields, strict=True)):
            yield from _leaves(item, part.type, build.extract(given, Const(number), pure=True))


def _with(value: Value, derived: dict[Expr, Expr]) -> Value:
    expr = replaced(value.expr, derived)
    return replace(value, expr=expr) if build.is_plain(expr) else Value(expr, value.type)
