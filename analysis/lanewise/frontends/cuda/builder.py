"""Lowers one instantiation of a kernel, with what its launch and the settings give it."""

import re
from collections.abc import Iterator
from math import prod

from msgspec.structs import replace

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry, expressions, folding, templates, typenames, variables
from lanewise.frontends.cfamily.evaluation import arguments_in, substitute
from lanewise.frontends.cfamily.language import Declared
from lanewise.frontends.cfamily.problems import listed
from lanewise.frontends.cfamily.scopes import Entity, Scope
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values import ONE, Memory, Value, known
from lanewise.frontends.cuda.host import Launch, template_setting
from lanewise.frontends.cuda.kernels import Instance
from lanewise.ir.nodes import Argument, Assume, Binary, Builtin, Const, Convert, Expr, Make, Opaque
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import U32, Array, Pointer, Record, Scalar, Type, Unknown

DIALECT = Dialect(
    workgroup_barrier="__syncthreads();", subgroup_barrier="__syncwarp();", subgroup_noun="warp", api="cuda"
)
_BOUNDS = {"min": "<=", "max": ">=", "%": "<"}  # What an operation with a constant says of its result.
_TEMPLATE_LIBRARY = re.compile(r".(cute|cutlass)/")


class Builder:
    def __init__(self, instance: Instance, lo: Lowering) -> None:
        self.lo, self.kernel, self.launch = lo, instance.kernel, instance.launch
        self.name_span = lo.site(declared_name(self.kernel.declarator) or self.kernel.node).span
        self.is_changed = False  # The settings replace a template argument that the host's sizes may follow from.
        self.scope = self._template_scope(instance.scope)

    def program(self) -> Program | None:
        lo, kernel = self.lo, self.kernel
        if self.scope is None:
            return None
        lo.subgroup_size, lo.possible_subgroup_sizes = 32, (32,)
        lo.workgroup_size = lo.within(self.scope, self._block)
        name = kernel.name
        if kernel.template is not None and kernel.template.named_child_count:
            name += f"<{', '.join(map(templates.spelled, templates.bound_arguments(lo, kernel.template, self.scope)))}>"
        size_site = self.launch.site.block if self.launch and isinstance(self.launch.block, Const) else None
        program = entry.program(lo, kernel, DIALECT, name=name, scope=self.scope, bind=self._bind, size_site=size_site)
        program.lanes_limit = lo.within(self.scope, self._launch_bound)
        return program

    def _launch_bound(self) -> int | None:
        bounds = typenames.qualifiers(self.lo.document, self.kernel.node).get("__launch_bounds__")
        return known(expressions.constant(self.lo, bounds[0])) or None if bounds else None

    def _template_scope(self, launched: Scope) -> Scope | None:
        """The launch's template arguments, under those that the settings give."""
        lo, parameters = self.lo, self.kernel.template
        if parameters is None:
            return launched
        bound: dict[str, Entity] = {}
        for name in templates.parameter_names(lo.document, parameters):
            found = launched.names.get(name) if self.launch else None
            if (isinstance(found, Value) and isinstance(found.expr, Opaque)) or type(found) is Unknown:
                found = None
            given = template_setting(lo, name)
            self.is_changed |= bool(given and found) and templates.identity(given) != templates.identity(found)
            if (chosen := given or found) is not None:
                bound[name] = chosen
        scope = templates.bind(lo, parameters, self.kernel.scope, (), bound)
        if scope is None and any(_TEMPLATE_LIBRARY.match(include.header) for include in lo.document.expansion.includes):
            lo.problems.unread[self.name_span] = f"`{self.kernel.name}`, which is built on CuTe or CUTLASS"
        elif scope is None:
            items = zip(templates.parameter_names(lo.document, parameters), parameters.named_children, strict=True)
            lacking = [name for name, node in items if name not in bound and templates.default_of(node) is None]
            clause = f"no launch gives `{self.kernel.name}` its template arguments: "
            clause += f"give {listed(lacking or list(bound))} with --set"
            for name in lacking or bound:
                lo.problems.needs[Missing("set", name)] = self.name_span, clause
        return scope

    def _block(self) -> tuple[Expr, ...]:
        lo = self.lo
        if self.launch and isinstance(block := self.launch.block, Const) and isinstance(block.value, tuple):
            return tuple(map(Const, block.value))
        if (given := entry.given_workgroup_size(lo)) is not None:
            return given
        threads = self._launch_bound()
        sides = self.launch.block.items if self.launch and isinstance(self.launch.block, Make) else ()
        numbers = [known(Value(side, U32)) for side in sides]
        if threads and numbers.count(None) == 1 and (others := prod(filter(None, numbers))) <= threads:
            return tuple([Const(number or threads // others) for number in numbers])
        if threads and b"threadIdx . y" not in (self.kernel.node.text or b""):
            return Const(threads), ONE, ONE
        reason = "its launch does not fix one" if self.launch else "nothing here launches it"
        clause = f"`{self.kernel.name}` needs a block size, and {reason}: give it with --workgroup-size"
        lo.problems.needs.setdefault(Missing("workgroup-size"), (self.name_span, clause))
        return (Opaque((), "the block's size"),) * 3

    def _bind(self) -> None:
        lo = self.lo
        parameters = [typenames.describe(lo, node) for node in self.kernel.parameters]
        for parameter in parameters:
            if isinstance(parameter.type, Array):
                parameter.type = Pointer(parameter.type.element)
        values = [variables.host_input(lo, parameter.name, parameter.type, parameter.node) for parameter in parameters]
        if self.launch is not None:
            self._apply_launch(self.launch, values)
        for parameter, value in zip(parameters, values, strict=True):
            lo.scope.names[parameter.name] = variables.bind(lo, parameter, value)

    def _apply_launch(self, launch: Launch, values: list[Value]) -> None:
        """Restates what the host computes in terms of the kernel's own arguments."""
        own: dict[object, Expr] = {}
        pairs = [
            pair
            for value, given in zip(values, launch.arguments, strict=False)
            for pair in _integers(value.expr, value.type, given)
        ]
        for ours, type, given in pairs:
            if isinstance(source := given.operand if isinstance(given, Convert) else given, Argument):
                own.setdefault(source.name, folding.convert(ours, type, source.type))

        def restated(expr: Expr) -> Expr | None:
            return substitute(expr, own) if arguments_in(expr) <= own.keys() else None

        is_overridden, bounds = False, []
        derived: dict[Expr, Expr] = {}
        for ours, type, given in pairs:
            value = restated(given)
            if isinstance(ours, Const):
                is_overridden |= isinstance(given, Const) and given.value != ours.value
            elif isinstance(value, Const):
                derived[ours] = Const(folding.converted(value.value, type))
            elif isinstance(value, Binary):
                derived[ours] = folding.convert(value, value.type, type)
            elif isinstance(given, Binary) and given.operator in _BOUNDS:
                limits = [
                    side for side in (given.left, given.right)[given.operator == "%" :] if isinstance(side, Const)
                ]
                bounds += [Binary(_BOUNDS[given.operator], type, ours, limit) for limit in limits]
        self.lo.out += map(Assume, bounds)
        for pointer, given in zip(values, launch.arguments, strict=False):
            if pointer.region is not None and pointer.region.nullable and known(Value(given, pointer.type)) == 0:
                derived[pointer.expr] = given
        values[:] = [_with(value, derived) for value in values]
        if is_overridden or self.is_changed:
            return
        grid = [restated(folding.extract(launch.grid, Const(axis), pure=True)) for axis in range(3)]
        self.lo.grid_size = tuple([size or Builtin("group_count", axis) for axis, size in enumerate(grid)])
        conditions = [Binary("<", U32, Builtin("group_id", axis), size) for axis, size in enumerate(grid) if size]
        facts = [fact for fact in map(restated, launch.facts) if fact is not None and not isinstance(fact, Const)]
        self.lo.out += map(Assume, [*facts, *conditions])

    def dynamic_shared(self, declared: Declared) -> Memory:
        """Every `extern __shared__` array begins at the same address."""
        lo, launch = self.lo, None if self.is_changed else self.launch
        size = None if launch is None else known(Value(launch.shared, U32))
        written = launch.site.shared if launch is not None and size is not None else None
        declared.dimensions = () if written is None else (written, *declared.dimensions)
        size = lo.settings.dynamic_shared_bytes if size is None else size
        if size is None:
            clause = f"overruns of `{declared.name}` go unchecked without its size: set `dynamic-shared-bytes`"
            lo.problems.needs.setdefault(Missing("dynamic-shared-bytes"), (lo.site(declared.node).span, clause))
        place = variables.shared(lo, declared, "dynamic", size=size)
        assert place.region is not None
        place.region.dynamic, place.region.size = True, size
        return place


def _integers(ours: Expr, type: Type, given: Expr) -> Iterator[tuple[Expr, Scalar, Expr]]:
    """Each integer in an argument, with what the host passes for it."""
    if isinstance(type, Scalar) and type.kind != "float":
        yield ours, type, given
    elif isinstance(type, Record) and isinstance(ours, Make):
        for number, (item, part) in enumerate(zip(ours.items, type.fields, strict=True)):
            yield from _integers(item, part.type, folding.extract(given, Const(number), pure=True))


def _with(value: Value, derived: dict[Expr, Expr]) -> Value:
    def replaced(expr: Expr) -> Expr:
        return Make(tuple(map(replaced, expr.items))) if isinstance(expr, Make) else derived.get(expr, expr)

    expr = replaced(value.expr)
    return replace(value, expr=expr) if folding.is_plain(expr) else Value(expr, value.type)
