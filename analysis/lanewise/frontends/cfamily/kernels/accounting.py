"""Says which of a file's problems belong to which entry point, and finds the entry points that were never parsed."""

from collections.abc import Iterator, Sequence, Set
from functools import cache
from itertools import islice

from lanewise.findings import Finding, Missing
from lanewise.frontends.cfamily.kernels.switches import open_switches
from lanewise.frontends.cfamily.lowering import Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.problems import SYNTAX_ERROR, Clues, Problems, listed
from lanewise.frontends.translation import Entry
from lanewise.ir.program import Program
from lanewise.source import macro_uses
from lanewise.source.spans import Span
from lanewise.source.tokenizer import Fragment

_Range = tuple[int, int]  # Of tokens.
_MAX_HEAD_TOKENS = 2000


def account(unit: Unit, attempts: list[Attempt]) -> tuple[list[Entry], list[Finding]]:
    """The entries, and the findings of the file."""
    document, marks = unit.document, unit.language.device_marks
    expansion, faults = document.expansion, document.faults()
    missing = [each for each in expansion.problems if each.kind == "missing-include" and each.header.startswith('"')]
    clues = Clues(
        [(each.span, each.header.strip('"')) for each in missing],
        cache(expansion.switches_for),
        dict(_empty_macros(unit)),
    )
    everywhere, whole = _preprocessing(unit), Problems()
    everywhere.unread |= {use: SYNTAX_ERROR for use in clues.empty.values() if macro_uses.is_length(use)}
    lost = dict(_unparsed(unit, faults, {attempt.span for attempt in attempts}))
    for fault in faults:
        if marks is None or not marks.isdisjoint(document.source.tokens[slice(*fault)]):
            whole.unread[document.source.span(*fault)] = SYNTAX_ERROR
    whole.absorb(everywhere)
    whole.absorb(unit.problems)
    everywhere.past_limits |= unit.problems.past_limits
    entries = []
    for attempt in (*attempts, *lost.values(), *_left_out(unit, attempts)):
        if not unit.descriptions.tables.admits(attempt.name):
            continue
        problems = attempt.problems
        for fault in _bearing_on(unit, attempt.program, [each for each in faults if each not in lost]):
            problems.unread.setdefault(document.source.span(*fault), SYNTAX_ERROR)
        findings = problems.findings(clues) if attempt.borrowed else []
        if not attempt.borrowed:
            whole.absorb(problems)
        problems.absorb(everywhere)
        entries.append(
            Entry(
                name=attempt.name,
                span=attempt.span,
                program=attempt.program,
                reasons=problems.reasons(clues),
                missing_definitions=bool(problems.undefined),
                borrowed=attempt.borrowed,
                findings=findings,
            )
        )
    if any(problem.kind == "limit" for problem in expansion.problems):  # The text stops there, and all else follows.
        whole.unread, whole.undefined, whole.calls, whole.foreign = {}, {}, {}, {}
    return entries, whole.findings(clues)


def _empty_macros(unit: Unit) -> Iterator[tuple[str, Span]]:
    """Those that the settings define as nothing, each where it has to be a type or a value."""
    for name in (name for name, value in unit.request.settings.defines.items() if not value.strip()):
        uses = macro_uses.live_uses(name, unit.document.expansion)
        yield from islice(((name, use) for use in uses if macro_uses.is_type(use) or macro_uses.is_value(use)), 1)


def _preprocessing(unit: Unit) -> Problems:
    """Any entry point may have lost code to these."""
    problems = Problems()
    for problem in unit.document.expansion.problems:
        if problem.kind == "error":
            clause = f"the preprocessor stops here ({problem.message}): give the definitions that it asks for with -D"
            problems.needs[Missing("defines")] = problem.span, clause
        elif problem.kind != "missing-include":
            what = f"the preprocessor here ({problem.message})"
            problems.give_up(problem.span, what, past_limit=problem.kind == "limit")
    return problems


def _bearing_on(unit: Unit, program: Program | None, faults: list[_Range]) -> Iterator[_Range]:
    """The faults in its own functions, and those outside all functions that may have declared something for it."""
    if program is None or not faults:
        return
    document = unit.document
    own = [document.token_range(routine.site) for routine in program.routines]
    bodies = [document.token_range(function.body) for function in unit.functions if function.body]
    called = {routine.name for routine in program.routines[1:]}
    for fault in faults:
        if _lies_in(fault, own):
            yield fault
        elif not _lies_in(fault, bodies):
            # Among host code, a lost overload is all that no look-up of a name would have noticed.
            tokens = document.source.tokens[slice(*fault)]
            if not unit.language.has_host_code or not called.isdisjoint(tokens):
                yield fault


def _lies_in(fault: _Range, extents: list[_Range]) -> bool:
    return any(first <= fault[0] < end for first, end in extents)


def _unparsed(unit: Unit, faults: list[_Range], found: set[Span]) -> Iterator[tuple[_Range, Attempt]]:
    """Entry points whose heads do not parse."""
    source = unit.document.source
    for first, end in faults:
        for at in _entry_names(source.tokens, unit.language.entry_marks, first, end):
            if (span := source.span(at, at + 1)) not in found:
                found.add(span)
                problems = Problems()
                problems.unread[source.span(first, end)] = SYNTAX_ERROR
                yield (first, end), Attempt(source.tokens[at], span, None, problems)


def _left_out(unit: Unit, attempts: list[Attempt]) -> Iterator[Attempt]:
    """Entry points behind an undefined macro. Once the settings define anything, they have said what the build is."""
    marks = unit.language.entry_marks
    names = {attempt.name.partition("<")[0] for attempt in attempts}
    if unit.request.settings.entry_points or (unit.request.settings.defines and attempts):
        return
    for span, switches in open_switches(unit):
        if not any(mark in span.text for mark in marks):
            continue
        fragment = Fragment(span.text)
        for at in _entry_names(fragment.tokens, marks, 0, len(fragment.tokens)):
            if (name := fragment.tokens[at]) not in names:
                names.add(name)
                start, end = fragment.extent(at)
                place, problems = Span(span.file, span.start + start, span.start + end), Problems()
                clause = f"`{name}` is left out by `#if`: define what your build does of {listed(switches)}"
                problems.needs = {Missing("defines", switch): (place, clause) for switch in switches}
                yield Attempt(name, place, None, problems, borrowed=True)


def _entry_names(tokens: Sequence[str], marks: Set[str], first: int, end: int) -> Iterator[int]:
    """For each mark in this range that begins a definition: the name before its last list in parentheses."""
    for mark in (at for at in range(first, end) if tokens[at] in marks):
        name, depth = None, 0
        for at in range(mark, min(mark + _MAX_HEAD_TOKENS, len(tokens))):
            token = tokens[at]
            if token == "(" and depth <= 0 and tokens[at - 1].isidentifier():
                name = at - 1
            elif token in ("{", ";", "}"):
                yield from [name] if token == "{" and name is not None else []
                break
            depth += (token == "(") - (token == ")")
