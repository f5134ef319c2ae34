"""What to say about a place: what is wrong, the name or the value there, and the access that it is part of."""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from lanewise.engine import Probed
from lanewise.frontends.translation import Symbol
from lanewise.ir.types import Array, Matrix, Scalar, Type, Vector
from lanewise.queries.assemblies import assembly_of
from lanewise.queries.assemblies.answers import Assembly
from lanewise.queries.builtins import builtins
from lanewise.queries.descriptors import descriptor_at
from lanewise.queries.instructions import instructions
from lanewise.queries.navigation import Meaning, Name, meanings, name_at
from lanewise.queries.origins import Tracer
from lanewise.queries.subjects import Subject, innermost, on_line, shared_arrays, shown_subjects, with_findings
from lanewise.queries.variables import variable_at
from lanewise.queries.view import Checked, View
from lanewise.queries.workspace import Workspace
from lanewise.simulate.lanes import Known, spread
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import Executed
from lanewise.source.macros import Macro
from lanewise.source.spans import Span
from lanewise.views.document import Document, code
from lanewise.views.matrices import explain_matrix
from lanewise.views.values import explain_values, summarise_values

MAX_QUOTED = 200  # Characters of source.
MAX_MEANINGS = 3
LATER_EXECUTIONS = 2
MACRO_ORIGINS = {"settings": "From lanewise.toml or the compile command.", "predefined": "Defined by the compiler."}


class Hover(Struct, frozen=True):
    span: Span
    parts: list[Document | str]  # A string is Markdown.
    is_probed: bool = False  # It is about an integer's value.
    is_index: bool = False  # One that no loaded data goes into.


def hover_at(
    workspace: Workspace, view: View, tracer: Tracer, offset: int, *, has_markers: bool = False
) -> Hover | None:
    """`has_markers`: the editor puts the findings at the offset on top by itself."""
    everything = shown_subjects(view, tracer)
    everything += instructions(view.kernels, tracer, lambda span: view.shows(span) and span.start <= offset < span.end)
    nearest = [each.span for each in innermost(everything, offset)]
    judged = with_findings(on_line(everything, view.file.position(offset)[0]), view)
    around = [each for each in judged if each.span in nearest]
    marked = [f for each in around for f in each.findings if has_markers and f.span.start <= offset < f.span.end]
    tables = [replace(subject.told(marked), place="") for subject in around]
    hover = _with_tables(workspace, view, offset, tracer, around, [*tables])
    faulty = [table for subject, table in zip(around, tables, strict=True) if subject.findings or table.alarming]
    return hover and replace(hover, parts=[*faulty, *(part for part in hover.parts if part not in faulty)])


def _with_tables(
    workspace: Workspace, view: View, offset: int, tracer: Tracer, around: list[Subject], tables: list[Document | str]
) -> Hover | None:
    if descriptor := descriptor_at(view, offset, tracer):
        return Hover(descriptor.span, [replace(descriptor.explain(), place="")])
    if assembly := assembly_of(view.language):
        own = _in_assembly(workspace, view, tracer, assembly, offset)
    else:
        name = name_at(view, offset)
        own = (name and _named(view, name, offset, tracer, bool(around))) or _value(
            workspace, view, tracer, name, offset
        )
    # A tile's or an `ldmatrix`'s own table tells what its variable holds.
    is_told = any(each.origins for each in tables if isinstance(each, Document))
    if not is_told and not (own and own.is_index) and (held := variable_at(view, offset, tracer)):
        told = own.parts if own and not own.is_probed else []
        return Hover(held.span, [replace(held.explain(), place=""), *told, *tables])
    if own:
        return Hover(own.span, [*map(_in_brief, own.parts), *tables]) if tables else own
    return Hover(around[0].span, tables) if around else None


def _in_brief(part: Document | str) -> Document | str:
    """Leaves the room to the tables of the access."""
    if isinstance(part, str):
        return part
    return replace(part, blocks=[block for block in part.blocks if isinstance(block, str)])


def _in_assembly(workspace: Workspace, view: View, tracer: Tracer, assembly: Assembly, offset: int) -> Hover | None:
    if assembly.describe:
        found = assembly.describe(view.file, offset, view.checked[0].given if view.checked else {})
        return found and Hover(found[0], [found[1]])
    named = assembly.variable(view.file, offset)
    return named and _value(workspace, view, tracer, Name(named[0], is_member=False), named[0].start)


def _named(view: View, name: Name, offset: int, tracer: Tracer, has_table: bool) -> Hover | None:
    """None for a name whose value in each lane says more."""
    parts: list[Document | str] = []
    builtin = builtins(view.language, view.file).get(name.span.text)
    if builtin and builtin.kind == "function" and has_table:
        return Hover(name.span, [])
    for checked in view.checked[:1]:
        for meaning in meanings(checked, name)[:MAX_MEANINGS]:
            parts += _describe(checked, meaning, tracer, has_table)
    if builtin and not parts:
        if builtin.kind == "type":
            parts += _matrix_declared_after(view, offset)
        parts.append(builtin.page)
    return Hover(name.span, parts) if parts else None


def _describe(checked: Checked, meaning: Meaning, tracer: Tracer, has_table: bool) -> Iterator[Document]:
    if isinstance(meaning, Macro):
        yield _macro(meaning)
    elif meaning.value is not None:
        origin = meaning.origin or f"declared at {_place(meaning.span)}"
        title = f"{code(meaning.name)} = {code(meaning.value)}"
        yield Document(title, [f"{origin[0].upper()}{origin[1:]}.", *_caveat(checked)])
    elif meaning.kind == "shared":
        yield from _shared(checked, meaning, tracer, has_table)
    elif not has_table and (matrix := _matrix(meaning.type)):
        yield explain_matrix(matrix, next(iter(checked.kernels), None))


def _macro(macro: Macro) -> Document:
    parameters = "" if macro.parameters is None else f"({', '.join(macro.parameters)})"
    title = code(macro.name + parameters) + (f" = {_quoted(macro.body)}" if macro.body else " is defined")
    return Document(title, [MACRO_ORIGINS.get(macro.origin) or f"Defined at {_place(macro.span)}."])


def _shared(checked: Checked, symbol: Symbol, tracer: Tracer, has_table: bool) -> Iterator[Document]:
    arrays = (each for each in shared_arrays(checked.kernels, tracer) if each.span.file is symbol.span.file)
    for array in innermost(arrays, symbol.span.start)[:1]:
        document = array.explain()
        again = document.origins.blocks[1:] if has_table and document.origins else []  # The access tells the rest.
        yield replace(document, place="", blocks=[block for block in document.blocks if block not in again])


def _matrix_declared_after(view: View, offset: int) -> Iterator[Document]:
    """The type that is written at `offset`, by way of the name that its declaration goes on to."""
    end = view.file.text.find(";", offset)
    for checked in view.checked[:1]:
        following = (s for s in checked.symbols if s.span.file is view.file and offset < s.span.start < end)
        symbol = min(following, key=lambda symbol: symbol.span.start, default=None)
        if symbol and (matrix := _matrix(symbol.type)):
            yield explain_matrix(matrix, next(iter(checked.kernels), None))


def _matrix(type: Type | None) -> Matrix | None:
    while isinstance(type, Array):
        type = type.element
    return type if isinstance(type, Matrix) else None


def _value(workspace: Workspace, view: View, tracer: Tracer, name: Name | None, offset: int) -> Hover | None:
    """This takes an analysis of its own, so it is not tried where there can be no integer."""
    if not name and view.file.text[offset : offset + 1] in " \t\r\n,;{}0123456789":
        return None
    for checked in view.checked:
        declared = meanings(checked, name) if name and not name.is_member else []
        if not checked.analysis or (declared and not any(map(_may_be_integer, declared))):
            continue
        place = checked.as_read(view.file).path, name.span.start if name and offset < name.span.end else offset
        if place not in checked.values:
            if tracer.declines():
                return None
            workspace.before_analysis()
            probed = workspace.engine.probe(checked.analysis, *place, workspace.cancelled)
            is_index = probed is not None and not _follows_data(probed.executions[0])
            checked.values[place] = (probed.span, _explain_probe(checked, probed), is_index) if probed else None
        if found := checked.values[place]:
            return Hover(found[0], [found[1]], is_probed=True, is_index=found[2])
    return None


def _may_be_integer(meaning: Meaning) -> bool:
    if isinstance(meaning, Macro):
        return True
    type = meaning.type.element if isinstance(meaning.type, Vector) else meaning.type
    return not isinstance(type, Array | Matrix) and not (isinstance(type, Scalar) and type.kind == "float")


def _explain_probe(checked: Checked, probed: Probed) -> Document:
    first = probed.executions[0]
    title, lanes = _quoted(probed.span.text), probed.program.lanes
    if first.values[0] is None:
        return Document(title, [_dependent(first, lanes), *_caveat(checked)])
    document = explain_values(title, _by_lane(first.values[0], first.mask, lanes))
    known = ((each.values[0], each.mask) for each in probed.executions if each.values[0] is not None)
    summaries = dict.fromkeys(summarise_values(_by_lane(value, mask, lanes)) for value, mask in known)
    if later := list(summaries)[1:]:
        listed = "; then ".join(later[:LATER_EXECUTIONS])
        document.blocks.append(f"Later: {listed}{'; and so on' if len(later) > LATER_EXECUTIONS else ''}.")
    document.blocks.extend(_caveat(checked))
    return document


def _follows_data(execution: Executed) -> bool:
    if execution.values[0] is not None:
        return False
    return execution.samples[0] is None or any(each.origin is Origin.DATA for each in execution.origins[0])


def _dependent(execution: Executed, lanes: int) -> str:
    inputs, sample = sorted(execution.origins[0], key=lambda source: source.name), execution.samples[0]
    data = [source for source in inputs if source.origin is Origin.DATA]
    origin = ", ".join(source.name for source in data[:1] or inputs) or "several values"
    if sample is None:
        return f"Not known: it depends on {origin}."
    if isinstance(sample, int):
        return f"uniform, from {code(origin)}"
    example = summarise_values(_by_lane(sample, execution.mask, lanes))
    return f"differs by lane, and follows from {code(origin)}. For example: {example}"


def _caveat(checked: Checked) -> list[str]:
    return ["Shown for the first variant that has it."] if len(checked.variants) > 1 else []


def _by_lane(value: Known, mask: Known, lanes: int) -> list[int | None]:
    pairs = zip(spread(value, lanes).tolist(), spread(mask, lanes).tolist(), strict=True)
    return [number if active else None for number, active in pairs]


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return code(text if len(text) <= MAX_QUOTED else text[:MAX_QUOTED] + "...")


def _place(span: Span) -> str:
    return code(f"{os.path.basename(span.file.path)}:{span.line}")
