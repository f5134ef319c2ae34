"""From a request to programs: reads the file, declares its names, and lowers entry points."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar, cast

from msgspec.structs import replace

from lanewise.findings import Finding
from lanewise.frontends.cfamily.kernels import accounting, chains, focus, headers, mentions, settable, switches
from lanewise.frontends.cfamily.kernels.starting import AtStart
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cfamily.values.operands import Value, integer
from lanewise.frontends.cfamily.walkers import expressions, inlining, namespaces, statements
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.describing import Descriptions
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.parsing.tokens import Tokens
from lanewise.frontends.translation import Entry, Request, Symbol, Translation
from lanewise.ir import build, inputs
from lanewise.ir.build import known
from lanewise.ir.nodes import Assume, Const
from lanewise.ir.program import Dialect, Program, Routine
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, U32
from lanewise.source.preprocessor import Expansion, preprocess
from lanewise.source.spans import SourceFile, Span
from lanewise.source.tokenizer import Fragment

T = TypeVar("T")
GUESSED_WORKGROUP = 32


def translate(request: Request, language: Language) -> Translation:
    unit = read(request, language)
    attempts = first = language.entries(unit)
    if any(problem.kind == "missing-include" for problem in unit.document.expansion.problems):
        unit, attempts = headers.with_found_headers(
            unit,
            attempts,
            lambda other: expand(other, language, other.file),
            lambda other, expansion: read(other, language.fresh(), expansion),
        )
    expansion = unit.document.expansion
    if any(each.sizing or each.unset for each in attempts):
        from lanewise.frontends.cfamily.kernels.guessing import with_guesses  # Few files need it.

        attempts = with_guesses(unit, attempts, lambda other: read(other, language.fresh(), expansion))
    if unit.found_headers:
        headers.mark(unit, attempts, first)
    return translation(unit, *accounting.account(unit, attempts))


def translation(unit: Unit, entries: list[Entry], findings: list[Finding]) -> Translation:
    expansion, tables = unit.document.expansion, unit.descriptions.tables
    has_all = unit.focus is None and all(map(tables.wants, tables.names))
    focus_path, at = unit.request.focus or ("", 0)
    made = Translation(
        language=unit.language.name,
        entries=entries,
        findings=findings + unit.descriptions.findings([each.span for each in entries], is_whole=has_all),
        sources=list(expansion.sources),
        expansion=expansion,
        settable=settable.of(unit, is_whole=has_all and not any(entry.reasons for entry in entries)),
        refusals=unit.descriptions.unanswered(has_all and all(each.program or each.borrowed for each in entries)),
        kernel_names=list(tables.names),
        matched=tables.matched,
        mentions_at=partial(mentions.at, unit),
        probed=partial(_probed, unit),
        symbols=partial(_symbols, unit, entries),
        has_focus=not any(span.file.path == focus_path and span.start <= at <= span.end for span in expansion.inactive),
    )
    return replace(made, amended=partial(_amended, unit, made))


def _amended(unit: Unit, old: Translation, edited: Request) -> Translation | None:
    from lanewise.frontends.cfamily.amending import Unfollowed, amended, edit_of  # Only an editor needs these.
    from lanewise.frontends.cfamily.relowering import relowered

    request = replace(unit.request, file=edited.file, files=edited.files, epoch=edited.epoch)
    expansion = expand(request, unit.language, request.file)
    edit = edit_of(unit, old.programs, expansion, _rewritten(request, unit.language, expansion))
    if edit is None:
        return None
    try:
        programs = amended(unit, old.programs, edit) or relowered(unit, old.programs, edit)
    except Unfollowed:
        return None
    if programs is None:
        return None
    entries = [replace(each, program=each.program and programs.pop(0)) for each in old.entries]
    return replace(old, entries=entries, sources=expansion.sources)


def _probed(unit: Unit, asking: Request, program: Program) -> Program | None:
    from lanewise.frontends.cfamily.amending import probed  # Only an editor needs it.

    return probed(unit, replace(unit.request, probe=asking.probe, probes_variable=asking.probes_variable), program)


def _symbols(unit: Unit, entries: list[Entry]) -> list[Symbol]:
    from lanewise.frontends.cfamily.symbols import declared_symbols  # Only an editor needs it.

    return declared_symbols(unit, {each.program.site.span for each in entries if each.program})


def expand(request: Request, language: Language, file: SourceFile) -> Expansion:
    """Probes, variants that differ only in their constants, and the stages of one edit read the same text."""
    settings, predefined = request.settings, language.predefined(request.settings)
    key = request.epoch, request.files, file, settings.defines, settings.include_dirs, settings.prelude, predefined
    match request.memory.get("expansion"):
        case (earlier, Expansion() as expansion) if request.epoch and earlier == key:
            return expansion
    expansion = preprocess(
        file,
        request.files,
        defines=settings.defines,
        include_dirs=settings.include_dirs,
        include_roots=language.include_roots(request),
        prelude=settings.prelude,
        predefined=predefined,
        built_in=language.built_in_header,
        keeps_defines=language.settings_override_source,
    )
    if file is request.file:
        request.memory["expansion"] = key, expansion
    return expansion


def _rewritten(request: Request, language: Language, expansion: Expansion) -> Tokens:
    """Once only, since that may add to the expansion's sources and problems."""
    match request.memory.get("rewritten"):
        case (earlier, kept) if earlier is expansion:
            return cast(Tokens, kept)
    source = language.rewrite(request, expansion, partial(expand, request, language))
    request.memory["rewritten"] = expansion, source
    return source


def read(request: Request, language: Language, expansion: Expansion | None = None) -> Unit:
    settings = request.settings
    is_draft = bool(request.focus)
    expansion = expansion or expand(request, language, request.file)
    request.go_on()
    source = _rewritten(request, language, expansion)
    descriptions = Descriptions(settings, expansion.sources, expansion.inactive)
    texts = [*descriptions.expressions(), *language.named_instances(descriptions.tables.patterns)]
    extras = [_expanded(text, expansion, request) for text in texts]
    match request.memory.get("document"):
        case (earlier, Document() as document) if earlier == (source, extras, is_draft):
            pass
        case _:
            parser, table = language.parser, language.respellings
            document = Document(expansion, source, parser, table, request.memory, extras, is_draft)
            request.memory["document"] = (source, extras, is_draft), document
    request.go_on()
    unit = Unit(request, document, language, descriptions)
    unit.extras = dict(zip(texts, document.extras(), strict=True))
    unit.globals.names |= {name: integer(value) for name, value in request.guesses.items()}
    for node in document.declarations():
        namespaces.declare(unit, node, unit.globals)
    if request.focus is not None:
        unit.focus = focus.names_reaching(unit, *request.focus)
    unit.probed = mentions.probed_nodes(document, request)
    return unit


def _expanded(condition: str, expansion: Expansion, request: Request) -> list[str]:
    if expansion.macros.keys().isdisjoint(tokens := Fragment(condition).tokens):
        return tokens
    constants = {name: macro.body for name, macro in expansion.macros.items() if macro.parameters is None}
    return preprocess(SourceFile(request.file.path, condition), request.files, defines=constants).tokens


def settled(unit: Unit, lower: Callable[[Lowering], T]) -> T:
    """Lowers again until no name that was bound to its first value turns out to be assigned."""
    while True:
        unit.request.go_on()
        doubts = len(unit.doubts)
        lo = Walker(unit)
        result = lower(lo)
        unit.statements += lo.statements
        if len(unit.doubts) == doubts:
            return result


def attempt(unit: Unit, function: Function, lower: Callable[[Lowering], Program | None]) -> Attempt:
    def begin(lo: Lowering) -> tuple[Lowering, Program | None]:
        lo.entry, lo.attempt_in = function, partial(attempt, function=function, lower=lower)
        lo.take_settings(function.name)
        if unit.focus is not None and function.name not in unit.focus:
            return lo, None
        # A template's name is known only once its arguments are.
        return lo, lower(lo) if function.template or unit.descriptions.tables.wants(function.name) else None

    lo, lowered = settled(unit, begin)
    if lowered is not None:
        switches.ask_for_values(lo, lowered)
        chains.ask_for_arms(lo, lowered)
    return Attempt(
        lo.name or function.name, name_site(unit, function).span, lowered, lo.problems, sizing=lo.sizing, unset=lo.unset
    )


def name_site(unit: Unit, function: Function) -> Site:
    return unit.document.site(declared_name(function.declarator) or function.node)


def program(
    lo: Lowering,
    function: Function,
    dialect: Dialect,
    *,
    scope: Scope | None = None,
    bind: Callable[[], None] = lambda: None,
    body: Callable[[], None] | None = None,
    size_site: Site | None = None,
) -> Program | None:
    """Lowers an entry point. `lo.workgroup_size` must be set first, and `bind` declares the parameters.

    `body` lowers something else in place of the function's own.
    """
    site = name_site(lo.unit, function)

    def start() -> None:
        bind()
        _describe(lo, lo.name or function.name, site)
        _assume(lo)

    lo.routines = {function.node.id: Routine(function.name, lo.site(function.node))} | lo.routines
    try:
        if body is None:
            inlining.run(lo, function, scope or function.scope, start)
        else:
            lo.scope = Scope(scope or function.scope)
            start()
            body()
    except (statements.TooLarge, Unreadable) as error:
        too_large = f"more than {statements.MAX_STATEMENTS:,} statements after inlining"
        what = error.what if isinstance(error, Unreadable) else too_large
        lo.problems.give_up(site.span, what, past_limit=isinstance(error, statements.TooLarge | PastLimit))
        return None
    sizes = [size for size in lo.workgroup_size or () if isinstance(size, Const)]
    numbers = [size.value for size in sizes if isinstance(size.value, int)]
    is_known = len(numbers) == 3
    x, y, z = numbers if is_known else (GUESSED_WORKGROUP, 1, 1)
    columns, rows, layers = [known(Value(size, U32)) for size in lo.grid_size or ()] or (None, None, None)
    if lo.keeps_steps:
        lo.unit.lowerings[lo.exit] = lo
    return Program(
        name=lo.name or function.name,
        site=site,
        body=lo.prologue + lo.out,
        exit=lo.exit,
        memory=lo.memory,
        dialect=dialect,
        workgroup_size=(x, y, z),
        subgroup_size=lo.subgroup_size,
        grid=(columns, rows, layers),
        launch=lo.launch,
        possible_subgroup_sizes=lo.possible_subgroup_sizes,
        routines=list(lo.routines.values()),
        dropped=list(dict.fromkeys(lo.dropped)),
        workgroup_size_site=size_site,
        workgroup_size_defaults=frozenset().union(*[size.defaults for size in sizes]),
        workgroup_size_known=is_known,
        defaults=lo.defaults,
    )


def _describe(lo: Lowering, name: str, kernel: Site) -> None:
    """What is declared wins over the source's own launch."""
    own = lo.launch
    lo.launch = lo.unit.descriptions.launch(own, AtStart(lo), name, kernel.span, partial(_kernel_names, lo.unit))
    if lo.launch.grid is not None and lo.launch.grid is not own.grid:
        lo.grid_size = tuple([build.convert(size, S64, U32) for size in lo.launch.grid])
    lo.out += map(Assume, inputs.inside_grid(lo.grid_size or ()))


def _kernel_names(unit: Unit) -> Iterator[Span]:
    for function in unit.functions:
        if not unit.language.entry_marks.isdisjoint(unit.document.head(function.node, function.body or function.node)):
            yield name_site(unit, function).span


def _assume(lo: Lowering) -> None:
    """The configuration's conditions. One that names nothing of this entry point is meant for another."""
    for text in lo.settings.assume:
        node, undefined = lo.unit.extras[text], lo.problems.undefined.copy()
        try:
            if node is None:
                raise Unreadable
            effects, condition = lo.apart(lambda: expressions.condition(lo, node))  # noqa: B023
        except Unreadable:
            lo.problems.refuse_assumption(text, lo.document.span(0, 1))
            continue
        if lo.problems.undefined == undefined:
            lo.out += [*effects, Assume(condition)]
        lo.problems.undefined = undefined
