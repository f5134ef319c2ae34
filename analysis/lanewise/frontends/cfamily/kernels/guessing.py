"""Stands values in for the macros and parameters that a kernel cannot be run without, where nothing gives them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from lanewise.findings import Missing
from lanewise.frontends.cfamily.lowering import Unit
from lanewise.frontends.cfamily.records import Attempt, Guessable
from lanewise.frontends.problems import listed
from lanewise.frontends.translation import Request
from lanewise.ir.program import Program
from lanewise.memory.fit import fit_of
from lanewise.source.spans import Span

VALUES = (32, 256, 16, 8)
MAX_NAMES = 4  # More are likely to be tied to each other in ways that one number for all would break.
MAX_SHARED_BYTES, MAX_LANES = 32 * 1024, 1024  # What nearly every device has.
MAX_STATEMENTS = 20_000  # Lowered for one file.
MAX_DEFINITION_TOKENS = 64


class _Wants(Struct):
    """What one kernel lacks."""

    attempt: Attempt
    macros: list[str]
    parameters: dict[str, Guessable]

    @property
    def numbers(self) -> int:
        return sum(kind == "number" for kind in self.parameters.values())

    def settings(self, number: int) -> dict[str, str]:
        texts: dict[Guessable, str] = {"number": str(number), "flag": "true", "type": "float"}
        return {name: texts[kind] for name, kind in self.parameters.items()}


def with_guesses(unit: Unit, attempts: list[Attempt], read: Callable[[Request], Unit]) -> list[Attempt]:
    """A kernel takes the first value at which it runs within its arrays. If there is none, it stays as it was."""
    wants = {each.attempt.span: each for each in _wants(unit, attempts[::-1])}
    waiting, found, spent = list(wants.values()), dict[Span, list[Attempt]](), 0
    for value in VALUES:
        if not waiting or spent > MAX_STATEMENTS:
            break
        other = read(_request(unit.request, waiting, value))
        other.asked, other.trial_steps = unit.asked, unit.trial_steps
        made = [each for each in other.language.entries(other) if other.descriptions.tables.wants(each.name)]
        spent, unit.trial_steps = spent + other.statements, other.trial_steps
        for want in waiting:
            own = [each for each in made if each.span == want.attempt.span]
            if own and all(_suits(each, want) for each in own):
                found[want.attempt.span] = [_marked(each, want, value) for each in own]
        waiting = [each for each in waiting if each.attempt.span not in found and (each.macros or each.numbers)]
    kept = [each for each in attempts if each.span not in found or each is wants[each.span].attempt]
    return [heir for each in kept for heir in found.get(each.span, [each])]


def _wants(unit: Unit, attempts: list[Attempt]) -> Iterator[_Wants]:
    """No parameter is guessed for a kernel that runs with other values, or that a file only includes."""
    running = {each.span for each in attempts if each.program and each.program.workgroup_size_known}
    for attempt in () if unit.request.settings.call else attempts:
        is_idle = attempt.program is not None and not attempt.program.memory.shared
        is_left = is_idle or attempt.borrowed or attempt.span in running
        want = _Wants(attempt, _lacking(unit, attempt), {} if is_left else attempt.unset)
        if (want.macros or want.parameters) and want.numbers <= MAX_NAMES:
            yield want


def _request(request: Request, wants: list[_Wants], value: int) -> Request:
    wanted = tuple([each.attempt.name.partition("<")[0] for each in wants])
    return replace(
        request,
        settings=replace(request.settings, selections=(*request.settings.selections, wanted)),
        guesses={name: value for each in wants for name in each.macros},
        guessed_settings={name: text for each in wants for name, text in each.settings(value).items()},
    )


def _lacking(unit: Unit, attempt: Attempt) -> list[str]:
    """Its undefined names, if they are all sizes and keep its shared memory from being checked."""
    program, problems = attempt.program, attempt.problems
    if program is None or not attempt.sizing or not _is_held_up(program):
        return []
    if any(each.header.startswith('"') for each in unit.document.expansion.problems):
        return []  # The true values are likely to be in that header.
    sizing = _behind(unit.document.source.tokens, attempt.sizing)
    names = [str(name) for name in (*problems.undefined, *problems.foreign) if name in sizing]
    if len(names) > MAX_NAMES or problems.undefined.keys() - names:
        return []
    return [] if any(map(unit.document.expansion.switches_for, names)) else names  # An `#if` has the true values.


def _is_held_up(program: Program) -> bool:
    return program.lacks_shared_length or (bool(program.memory.shared) and not program.workgroup_size_known)


def _behind(tokens: list[str], words: Iterable[str]) -> set[str]:
    """With the words that the constants among these are defined by."""
    found, more = set[str](), {word for word in words if word.isidentifier()}
    while more:
        found |= more
        more = {word for word in _definitions(tokens, more) if word.isidentifier()} - found
    return found


def _definitions(tokens: list[str], names: set[str]) -> Iterator[str]:
    for at in (at for at, token in enumerate(tokens) if token in names and tokens[at + 1 : at + 2] == ["="]):
        yield from takewhile(lambda token: token not in ";,", tokens[at + 2 : at + MAX_DEFINITION_TOKENS])


def _suits(attempt: Attempt, want: _Wants) -> bool:
    program = attempt.program
    if program is None or _is_held_up(program) or not 1 < program.lanes <= MAX_LANES:
        return False
    sizes = [each.size for each in program.memory.shared if each.size is not None and not each.dynamic]
    if not program.memory.shared or not all(sizes) or sum(sizes) > MAX_SHARED_BYTES:
        return False
    if want.macros and attempt.problems.undefined:
        return False
    fit = fit_of(program)
    # To give several parameters one number may itself be what makes a race.
    return not fit.misfits and not (want.numbers > 1 and fit.hazards)


def _marked(attempt: Attempt, want: _Wants, value: int) -> Attempt:
    """The names are still asked for."""
    assert attempt.program is not None
    given = {name if name.isidentifier() else f"constant {name}": text for name, text in want.settings(value).items()}
    attempt.program.guessed = dict.fromkeys(want.macros, str(value)) | given
    uses = want.attempt.problems.foreign | want.attempt.problems.undefined
    attempt.problems.undefined |= {name: uses[name] for name in want.macros}
    taken = listed([f"{name} = {text}" for name, text in attempt.program.guessed.items()])
    clause = f"`{attempt.name}` was checked with {taken}, inferred only because that fits the arrays"
    clause += f": give {listed(list(want.parameters))} with --set" if want.parameters else ""
    asked = [Missing("defines", name, note="It is used as a size.") for name in want.macros]
    asked += [Missing("set", name) for name in want.parameters]
    attempt.problems.needs = dict.fromkeys(asked, (attempt.span, clause)) | attempt.problems.needs
    return attempt
