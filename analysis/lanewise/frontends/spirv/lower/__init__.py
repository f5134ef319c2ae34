"""Lowers a module's entry points to the IR."""

from functools import partial
from typing import cast

from msgspec.structs import replace

from lanewise.findings import Missing, Related
from lanewise.frontends.binding import Unfit, constant_extent, fixed_grid, refuse_extent, size_over
from lanewise.frontends.problems import Problems
from lanewise.frontends.relations import refuse
from lanewise.frontends.spirv.declarations import INVALID, Number, workgroup_sides
from lanewise.frontends.spirv.grammar import Mode, Op, Storage, enumerant_name
from lanewise.frontends.spirv.lower.assumptions import AtStart, assumed
from lanewise.frontends.spirv.lower.flow import call
from lanewise.frontends.spirv.lower.state import Lowering, TooLarge, Unfollowable, Unit
from lanewise.frontends.spirv.module import Instruction, Module
from lanewise.frontends.translation import Entry
from lanewise.ir import build, inputs
from lanewise.ir.build import NO_DEFAULTS
from lanewise.ir.launch import Launch
from lanewise.ir.nodes import Assume, Const
from lanewise.ir.program import Dialect, Program
from lanewise.ir.scoping import declare_variables
from lanewise.ir.types import S64, U32
from lanewise.source.spans import Span

_STAGES_WITH_WORKGROUPS = ("GLCompute", "Task", "Mesh")


def lower(unit: Unit) -> list[Entry]:
    common, whole, entries = unit.problems, Problems(), []
    unread = [Related(each.span, each.message) for each in unit.module.problems[:1]]
    for entry in unit.module.all(Op.EntryPoint):
        if not unit.descriptions.tables.admits(str(entry.operands[2])):
            continue
        stage, program = enumerant_name("ExecutionModel", entry.operands[0]), None
        unit.problems = Problems()
        unit.problems.absorb(common)
        _take_settings(unit, entry)
        if stage == "Kernel":
            unit.problems.unread[unit.module.span(entry)] = "an OpenCL kernel"
        else:
            program = _program(unit, entry, stage)
        whole.absorb(unit.problems)
        span = program.site.span if program else unit.module.span(entry)
        reasons = unit.problems.reasons() + unread
        entries.append(Entry(name=str(entry.operands[2]), span=span, program=program, reasons=reasons))
    whole.absorb(common)
    unit.problems = whole
    return entries


def _take_settings(unit: Unit, entry: Instruction) -> None:
    """Those of one entry point. They may give the module's constants other values."""
    name = str(entry.operands[2])
    settings = unit.descriptions.tables.settings_of(name)
    if settings.workgroup_size and not settings.numeric_workgroup_size:
        constants = unit.declarations.under(settings.values, ()).named_constants()
        size = partial(size_over, constants, unit.lines.site(entry))
        try:
            x, y, z = [cast(int, constant_extent(side, size, 1).value) for side in settings.workgroup_size]
            settings = replace(settings, workgroup_size=(x, y, z))
        except Unfit as unfit:
            refuse_extent(unit.problems, "workgroup-size", name, unit.module.span(entry), unfit)
    unit.settings = settings
    unit.declarations = unit.declarations.under(settings.values, settings.numeric_workgroup_size or ())
    for instruction, key in unit.declarations.refused:
        refuse(unit.problems, key, settings.values[key], unit.lines.site(instruction))
    for instruction, operation in unit.declarations.unfolded:
        operation.site = operation.site or unit.lines.site(instruction)


def starts(module: Module) -> list[Span]:
    """Of the entry points' functions."""
    return [module.span(module[entry.operands[1]]) for entry in module.all(Op.EntryPoint)]


def _program(unit: Unit, entry: Instruction, stage: str) -> Program | None:
    module, lines, function = unit.module, unit.lines, entry.operands[1]
    fixed = module.mode(function, Mode.SubgroupSize)
    subgroup_size = fixed.operands[2] if fixed and 0 < fixed.operands[2] <= 128 else unit.settings.default_subgroup_size
    sides = _workgroup_size(unit, entry) if stage.startswith(_STAGES_WITH_WORKGROUPS) else []
    if sides is None and not module.problems:
        clause = "the entry point has no LocalSize: give its workgroup's size with --workgroup-size"
        unit.problems.needs[Missing("workgroup-size")] = module.span(entry), clause
    x, y, z = sides or [Number(subgroup_size), Number(1), Number(1)]
    lo = Lowering(unit, tuple([Const(side.value, side.defaults) for side in (x, y, z)]), subgroup_size)
    lo.begin(entry)
    try:
        call(lo, function, [], None)
        lo.begin(entry)
        name, start = str(entry.operands[2]), module.span(module[function])
        launch = unit.descriptions.launch(Launch(), AtStart(lo), name, start, lambda: starts(module))
        inside = inputs.inside_grid([build.convert(size, S64, U32) for size in launch.grid or ()])
        body = [*lo.prologue, *map(Assume, inside), *assumed(lo), *lo.out]
        declare_variables(body, lo.temporaries)
    except (Unfollowable, *INVALID) as problem:
        what = str(problem) if isinstance(problem, Unfollowable) else "this instruction, which spirv-val may explain"
        if not module.problems and lo.instruction not in unit.faulty:
            unit.problems.give_up(module.span(lo.instruction), what, past_limit=isinstance(problem, TooLarge))
        return None
    _ask_for_switches(lo)
    mode = module.mode(function, Mode.LocalSize, Mode.LocalSizeId)
    return Program(
        name=name,
        site=lines.site(module[function]),
        body=body,
        exit=lo.exit,
        memory=lo.memory,
        dialect=Dialect(),
        workgroup_size=(x.value, y.value, z.value),
        subgroup_size=subgroup_size,
        grid=fixed_grid(launch),
        launch=launch,
        workgroup_size_site=lines.site(mode) if mode and not lines.original(module[function].start) else None,
        workgroup_size_defaults=NO_DEFAULTS.union(x.defaults, y.defaults, z.defaults),
        workgroup_size_known=sides is not None,
        defaults={name: (lines.site(at), value) for name, (at, value) in unit.declarations.defaults.items()},
    )


def _ask_for_switches(lo: Lowering) -> None:
    """A default of 0 may have turned off all the shared memory that the module declares."""
    unit, defaults = lo.unit, lo.unit.declarations.defaults
    if lo.memory.shared or not any(each.operands[0] == Storage.Workgroup for each in unit.module.all(Op.Variable)):
        return
    for name, site in lo.decided.items():
        if name in defaults and defaults[name][1] == 0:
            clause = f"`{name}` defaults to 0, which turns off all shared memory: give its value with --set"
            unit.problems.needs[Missing("set", name)] = site.span, clause


def _workgroup_size(unit: Unit, entry: Instruction) -> list[Number] | None:
    sides = workgroup_sides(unit.module, entry) or unit.settings.numeric_workgroup_size or ()
    numbers = [Number(side) if isinstance(side, int) else unit.declarations.number(side) for side in sides]
    known = [number for number in numbers if number is not None and number.value >= 0]
    return known if len(known) == len(numbers) == 3 else None
