"""Reads, validates and lowers one module."""

import re
from functools import partial

from lanewise.findings import Finding, Related
from lanewise.frontends.spirv import navigation
from lanewise.frontends.spirv.declarations import Declarations
from lanewise.frontends.spirv.grammar import Op
from lanewise.frontends.spirv.lines import Lines
from lanewise.frontends.spirv.lower import lower, starts
from lanewise.frontends.spirv.lower.state import Unit
from lanewise.frontends.spirv.module import RESULT, Module, sentence
from lanewise.frontends.spirv.reading import from_bytes, from_text
from lanewise.frontends.spirv.spelling import check_spelling
from lanewise.frontends.spirv.validate import validate
from lanewise.frontends.spirv.validate.check import Fault
from lanewise.frontends.translation import Request, Settable, Translation


def translate(request: Request) -> Translation:
    module = _read(request)
    names = [str(entry.operands[2]) for entry in module.all(Op.EntryPoint)]
    # A module is validated with the constants of the first entry point that is wanted.
    first = request.settings.for_kernel(next(filter(request.settings.wants, names), ""))
    declarations = Declarations(module, first.values, first.numeric_workgroup_size or ())
    lines = Lines(declarations, request.files, request.settings.follow_debug_lines)
    faults = validate(declarations)
    findings = [*module.problems, *(_finding(module, lines, fault) for fault in faults), *check_spelling(module)]
    unit = Unit(declarations, lines, request.settings, {fault.instruction for fault in faults})
    if (
        request.probe
        and request.probe[0] == module.file.path
        and (found := navigation.word_at(module, request.probe[1]))
    ):
        unit.probed, unit.probes_variable = module[found[1].text], request.probes_variable
    entries, tables = lower(unit), unit.descriptions.tables
    has_all = len(entries) == len(names)
    return Translation(
        language="spirv",
        entries=entries,
        findings=findings + unit.problems.findings() + unit.descriptions.findings(starts(module)),
        sources=[module.file, *lines.sources()],
        settable=Settable(declarations.asked, partial(_may_have, module)),
        refusals=unit.descriptions.unanswered(has_all and all(entry.program for entry in entries)),
        kernel_names=list(tables.names),
        matched=tables.matched,
        symbols=partial(navigation.symbols, request.file, request.settings.values),
    )


def _may_have(module: Module, name: str) -> bool:
    """A block that no entry point reads has members all the same."""
    return bool(module.problems) or not {*module.member_names.values()}.isdisjoint(re.findall(r"\w+", name)[-2:])


def _read(request: Request) -> Module:
    file = request.file
    # The store gives a binary no text. A .spv file that has some is assembly or corrupt: its first word tells.
    is_binary = not file.text or (file.path.endswith(".spv") and not file.text.lstrip().startswith((";", "Op", "%")))
    if is_binary and file.path not in request.files.overlay:
        data = request.files.read_bytes(file.path)
        if data or file.path.endswith(".spv"):
            return from_bytes(file.path, data)
    return from_text(file)


def _finding(module: Module, lines: Lines, fault: Fault) -> Finding:
    """In assembly the operand is what the user edits. Of a binary, only the source is."""
    span, original = module.span(fault.instruction, fault.place), lines.original(fault.instruction.start)
    related = []
    if original and module.binary:
        related.append(Related(span, f"compiled to `{module.span(fault.instruction).text}`"))
        span = original
    elif original:
        related.append(Related(original, "compiled from this line"))
    if fault.other is not None:
        declares = fault.other.result
        place = module.span(fault.other, RESULT if declares else None)
        related.append(Related(place, f"`{declares}` is defined here" if declares else "this instruction"))
    return Finding(
        "invalid-spirv", fault.severity, sentence(fault.message), span, tuple(related), cause=(span.key, fault.message)
    )
