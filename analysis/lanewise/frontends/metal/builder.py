"""Lowers one instantiation of a kernel, with what the settings give it."""

from contextlib import suppress
from functools import partial
from math import prod

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import expressions, templates
from lanewise.frontends.instancing import spellings
from lanewise.frontends.instancing.budget import MAX_STATEMENTS
from lanewise.frontends.instancing.candidates import OPEN_SIDES
from lanewise.frontends.instancing.instances import Instance, Source
from lanewise.frontends.instancing.spellings import template_setting
from lanewise.frontends.metal import kernels, parameters, products
from lanewise.frontends.metal.respellings import SIZE_ATTRIBUTES
from lanewise.frontends.problems import listed
from lanewise.ir.build import ONE, known
from lanewise.ir.nodes import Const, Expr
from lanewise.ir.program import Dialect, Program
from lanewise.ir.splitting import split_records

_IN_NAMESPACE = b"using namespace metal ;"


def program(instance: Instance, lo: Lowering) -> Program | None:
    kernel = instance.kernel
    span = entry.name_site(lo.unit, kernel).span
    if instance.name:
        lo.name = instance.name
        lo.take_settings(instance.name)
    if instance.is_past_budget:
        limit = f"the limit for a file is {MAX_STATEMENTS:,} statements"
        lo.problems.unread[span] = f"every instantiation ({limit}: choose fewer kernels on the command line)"
        return None
    if (scope := _template_scope(lo, instance)) is None or not lo.unit.descriptions.tables.wants(
        lo.name or kernel.name
    ):
        return None
    lo.possible_subgroup_sizes = (lo.subgroup_size,)
    bound, required = (lo.within(scope, partial(_numbers, lo, instance, name)) for name in SIZE_ATTRIBUTES)
    lo.workgroup_size = lo.within(scope, partial(_workgroup, lo, instance, bound, required))
    if instance.is_uninferable and instance.source is Source.NOTHING:
        return None
    made = entry.program(lo, kernel, _dialect(lo), scope=scope, bind=partial(parameters.bind, lo, instance))
    if made is not None:
        made.body = split_records(made.body)
        made.lanes_limit = prod(bound) if bound else None
        made.lanes_needed = products.lanes_needed(made)
    return made


def _dialect(lo: Lowering) -> Dialect:
    """A fix names the namespace unless the file uses it."""
    full, narrow = (
        f"{each}_barrier(mem_flags::mem_threadgroup);"
        if _IN_NAMESPACE in lo.document.text
        else f"metal::{each}_barrier(metal::mem_flags::mem_threadgroup);"
        for each in ("threadgroup", "simdgroup")
    )
    return Dialect(
        workgroup_barrier=full,
        subgroup_barrier=narrow,
        subgroup_noun="SIMD-group",
        api="metal",
        shifts_keep_own=True,
        runs_in_step=True,
    )


def _template_scope(lo: Lowering, instance: Instance) -> Scope | None:
    """It also names an instantiation that has no host name."""
    kernel = instance.kernel
    if kernel.template is None:
        return kernel.scope
    names = templates.parameter_names(lo.document, kernel.template)
    scope = next(kernels.template_scopes(lo, instance), None)
    span = entry.name_site(lo.unit, kernel).span
    if scope is None and instance.written is not None:
        lo.problems.unread[lo.site(instance.written).span] = "the arguments of this instantiation"
    elif scope is None:
        given = {name: value for name in names if (value := template_setting(lo, name)) is not None}
        with suppress(Unreadable):
            scope = templates.bind(lo, kernel.template, kernel.scope, (), given)
        lacking = [] if scope else [name for name in names if name not in given] or names
        clause = f"nothing instantiates `{kernel.name}`: give {listed(lacking or names)} with --set"
        lo.problems.needs |= {Missing("set", name): (span, clause) for name in lacking}
    if scope is not None:
        instance.template_numbers = [
            number for each in scope.names.values() if isinstance(each, Value) and (number := known(each))
        ]
        if not instance.name:
            lo.take_settings(name := spellings.spelled(lo.unit, kernel, scope.names))
            lo.name = spellings.as_called(lo, name)
    return scope


def _numbers(lo: Lowering, instance: Instance, attribute: str) -> list[int]:
    """Its arguments, if they are all known."""
    with suppress(Unreadable):
        nodes = qualifiers(lo.document, instance.kernel.node).get(attribute, [])
        numbers = [known(expressions.constant(lo, node)) or 0 for node in nodes]
        return numbers if all(number > 0 for number in numbers) else []
    return []


def _workgroup(lo: Lowering, instance: Instance, bound: list[int], required: list[int]) -> tuple[Expr, ...]:
    """It also tells the instance where that came from."""
    instance.source = Source.STATED
    if stated := required or instance.trial:
        return (*map(Const, stated), ONE, ONE)[:3]
    if (given := None if instance.denied else extents.workgroup_size(lo)) is not None:
        tables = lo.unit.descriptions.tables.naming(lo.name or instance.kernel.name)
        is_for_file = lo.settings.numeric_workgroup_size and not any(each.workgroup_size for each in tables)
        instance.source = Source.FILE if is_for_file else Source.STATED
        return given
    if bound and not lo.settings.call and not instance.is_survey:
        instance.source = Source.BOUND
        return Const(bound[0]), ONE, ONE
    instance.source = Source.NOTHING
    return OPEN_SIDES
