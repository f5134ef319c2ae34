"""From a request to programs: reads the file, declares its names, and lowers entry points."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tree_sitter import Node

from lanewise.findings import Finding, Missing
from lanewise.frontends.cfamily import expressions, inlining, namespaces, statements
from lanewise.frontends.cfamily.language import Language
from lanewise.frontends.cfamily.problems import SYNTAX_ERROR
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.state import Lowering, Unit
from lanewise.frontends.cfamily.syntax import PastLimit, Unreadable, declared_name
from lanewise.frontends.cfamily.values import Value, known
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.translation import Request, Translation
from lanewise.ir.nodes import Assume, Const, Expr, Unmodelled
from lanewise.ir.program import Dialect, Program, Routine
from lanewise.ir.sites import Site
from lanewise.ir.types import U32
from lanewise.source.preprocessor import Expansion, preprocess
from lanewise.source.spans import SourceFile

T = TypeVar("T")
GUESSED_WORKGROUP = 32


def translate(request: Request, language: Language) -> Translation:
    unit = read(request, language)
    programs = language.programs(unit)
    expansion = unit.document.expansion
    return Translation(
        language=language.name,
        programs=programs,
        findings=_findings(unit),
        sources=list(expansion.sources),
        expansion=expansion,
        missing_definitions=bool(unit.problems.undefined),
    )


def read(request: Request, language: Language) -> Unit:
    settings = request.settings
    headers = language.built_in_headers
    expand = partial(
        preprocess,
        files=request.files,
        defines=settings.defines,
        include_dirs=settings.include_dirs,
        prelude=settings.prelude,
        predefined=language.macros,
        is_built_in=lambda name: headers is not None and headers.fullmatch(name) is not None,
    )
    expansion = expand(request.file)
    source = language.rewrite(request, expansion, expand)
    conditions = [_expanded(text, expansion, request) for text in settings.assume]
    document = Document(expansion, source, language.parser, language.respellings, request.memory, conditions)
    unit = Unit(request, document, language)
    for node in document.declarations():
        namespaces.declare(unit, node, unit.globals)
    if request.probe is not None:
        for leaf in document.nodes_at(*request.probe):
            around: Node | None = leaf
            while around is not None and not around.type.endswith(("statement", "declaration", "list")):
                unit.probed.add(around.id)
                around = around.parent
    return unit


def _expanded(condition: str, expansion: Expansion, request: Request) -> list[str]:
    constants = {name: macro.body for name, macro in expansion.macros.items() if macro.parameters is None}
    return preprocess(SourceFile(request.file.path, condition), request.files, defines=constants).tokens


def settled(unit: Unit, lower: Callable[[Lowering], T]) -> T:
    """Lowers again until no name that was bound to its first value turns out to be assigned."""
    while True:
        doubts = len(unit.assigned) + len(unit.roaming)
        lo = Lowering(unit)
        result = lower(lo)
        unit.statements += lo.statements
        if len(unit.assigned) + len(unit.roaming) == doubts:
            unit.problems.absorb(lo.problems)
            return result


def program(
    lo: Lowering,
    function: Function,
    dialect: Dialect,
    *,
    name: str | None = None,
    scope: Scope | None = None,
    bind: Callable[[], None] = lambda: None,
    size_site: Site | None = None,
) -> Program:
    """Lowers an entry point. `lo.workgroup_size` must be set first, and `bind` declares the parameters."""
    site = lo.site(declared_name(function.declarator) or function.node)

    def start() -> None:
        bind()
        _assume(lo)

    lo.entry = function
    lo.routines = {function.node.id: Routine(function.name, lo.site(function.node))} | lo.routines
    try:
        inlining.run(lo, function, scope or function.scope, start)
    except (statements.TooLarge, Unreadable) as error:
        too_large = f"more than {statements.MAX_STATEMENTS:,} statements after inlining"
        what = error.what if isinstance(error, Unreadable) else too_large
        lo.problems.give_up(site.span, what, past_limit=isinstance(error, statements.TooLarge | PastLimit))
        lo.out = [Unmodelled(site=site, what=what, anything=True, reported=True)]
    sizes = [size for size in lo.workgroup_size or () if isinstance(size, Const)]
    numbers = [size.value for size in sizes if isinstance(size.value, int)]
    is_known = len(numbers) == 3
    x, y, z = numbers if is_known else (GUESSED_WORKGROUP, 1, 1)
    columns, rows, layers = [known(Value(size, U32)) for size in lo.grid_size or ()] or (None, None, None)
    return Program(
        name=name or function.name,
        site=site,
        body=lo.prologue + lo.out,
        exit=lo.exit,
        memory=lo.memory,
        dialect=dialect,
        workgroup_size=(x, y, z),
        subgroup_size=lo.subgroup_size,
        grid=(columns, rows, layers),
        possible_subgroup_sizes=lo.possible_subgroup_sizes,
        routines=list(lo.routines.values()),
        dropped=list(dict.fromkeys(lo.dropped)),
        workgroup_size_site=size_site,
        workgroup_size_defaults=frozenset().union(*[size.defaults for size in sizes]),
        workgroup_size_known=is_known,
        defaults=lo.defaults,
    )


def given_workgroup_size(lo: Lowering) -> tuple[Expr, ...] | None:
    given = lo.settings.workgroup_size
    return None if given is None else tuple([Const(size) for size in given])


def _assume(lo: Lowering) -> None:
    """The configuration's conditions. One that names nothing of this entry point is meant for another."""
    for text, node in zip(lo.settings.assume, lo.document.extras(), strict=True):
        undefined = lo.problems.undefined.copy()
        try:
            if node is None:
                raise Unreadable
            effects, condition = lo.apart(lambda: expressions.condition(lo, node))  # noqa: B023
        except Unreadable:
            clause = f"`{text}` under `assume` is not a condition that can be read: correct it"
            lo.problems.needs[Missing("assume", text)] = lo.document.span(0, 1), clause
            continue
        if lo.problems.undefined == undefined:
            lo.out += [*effects, Assume(condition)]
        lo.problems.undefined = undefined


def _findings(unit: Unit) -> list[Finding]:
    problems, expansion = unit.problems, unit.document.expansion
    includes = []
    for problem in expansion.problems:
        if problem.kind == "missing-include":
            if problem.header.startswith('"'):
                includes.append((problem.span, problem.header.strip('"')))
        elif problem.kind == "error":
            clause = f"the preprocessor stops here ({problem.message}): give the definitions that it asks for with -D"
            problems.needs[Missing("defines")] = problem.span, clause
        else:
            problems.give_up(
                problem.span, f"the preprocessor here ({problem.message})", past_limit=problem.kind == "limit"
            )
    faults = unit.document.faults(unit.language.device_marks)
    if any(problem.kind == "limit" for problem in expansion.problems):  # The text stops there, and all else follows.
        problems.unread, problems.undefined, problems.calls, problems.foreign = {}, {}, {}, {}
    else:
        problems.unread = dict.fromkeys(faults, SYNTAX_ERROR) | problems.unread
    return problems.findings(includes, expansion.switches_for)
